// The parts of ONNX's protobuf messages that the importer reads. Text and tensors' bytes are views
// into the file, so parsing touches no weight and tells where each one lies.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/dtype.h"

namespace reprise::onnx {

using Properties = std::map<std::string_view, std::string_view>;

/// Empty if the key is absent.
std::string_view propertyOf(const Properties& properties, std::string_view key);

/// Takes a number of `TensorProto.DataType`, and refuses the types that programs cannot hold.
DType supportedType(int64_t data_type);

struct TensorProto {
  /// Refuses a shape that is negative or too large.
  int64_t elementCount() const;

  std::string_view name;
  std::vector<int64_t> dims;
  int64_t data_type = 0;
  /// The elements, if the message holds them as one little-endian array.
  std::optional<std::string_view> bytes;
  bool is_external = false;
  Properties external_data;
  /// The whole message.
  std::string_view encoding;
};

/// The elements of a tensor that lists them one by one, and so has no `bytes`.
std::vector<double> listedElements(const TensorProto& tensor);

struct GraphProto;

struct AttributeProto {
  enum class Kind : uint8_t { kOther, kFloat, kInt, kString, kTensor, kGraph, kFloats, kInts };

  std::string_view name;
  /// In a function: the attribute of its caller that this one stands for.
  std::string_view reference;
  Kind kind = Kind::kOther;
  float number = 0;
  int64_t integer = 0;
  std::string_view text;
  std::vector<float> numbers;
  std::vector<int64_t> integers;
  std::shared_ptr<const TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  /// Null if there is none.
  const AttributeProto* attribute(std::string_view attribute_name) const;

  std::string_view name;
  std::string_view op_type;
  /// Empty for ONNX's own.
  std::string_view domain;
  std::string_view overload;
  /// An optional one that is left out has an empty name.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
  Properties metadata;
};

struct ValueInfoProto {
  struct Dimension {
    std::optional<int64_t> extent;
    std::string_view name;
  };

  std::string_view name;
  /// 0 for anything but a tensor.
  int64_t data_type = 0;
  std::optional<std::vector<Dimension>> shape;
  Properties metadata;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<ValueInfoProto> value_infos;
  bool has_sparse_initializers = false;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  /// Of ONNX's own domain; 0 if the model names none.
  int64_t opset = 0;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  /// Holds the names that were made up after parsing.
  std::deque<std::string> new_names;
};

/// The most nodes of a model, once its functions are inlined.
inline constexpr int64_t kMaxNodes = 500'000;

/// The results refer into `encoding`. Both refuse what is malformed or too large.
ModelProto parseModel(std::string_view encoding);
TensorProto parseTensor(std::string_view encoding);

}  // namespace reprise::onnx
