// The field numbers are those of onnx.proto. Fields of other numbers or wire types are skipped, as
// protobuf asks.

#include "frontends/onnx/proto.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>

#include "frontends/onnx/refusal.h"
#include "support/text.h"

namespace reprise::onnx {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

/// Two bytes of a file can ask for a struct of two hundred, so these bound the parser's memory.
constexpr int64_t kMaxMessages = 4 * kMaxNodes;
constexpr int64_t kMaxItems = 32 * kMaxNodes;
constexpr int kMaxGraphDepth = 16;
constexpr int64_t kMaxTensorElements = int64_t{1} << 40;

constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }
constexpr uint32_t delimited(uint32_t field) {
  return protozero::tag_and_type(field, Wire::length_delimited);
}

std::string_view viewOf(pbf_reader& field) {
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

std::string_view domainOf(pbf_reader& field) {
  const std::string_view domain = viewOf(field);
  return domain == "ai.onnx" ? "" : domain;
}

AttributeProto::Kind attributeKind(int64_t type) {
  using Kind = AttributeProto::Kind;
  return type >= 0 && type <= static_cast<int>(Kind::kInts) ? static_cast<Kind>(type)
                                                            : Kind::kOther;
}

class Parser {
 public:
  ModelProto model(std::string_view encoding) {
    ModelProto model;
    bool has_graph = false;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(7)) {
        model.graph = graph(viewOf(f));
        has_graph = true;
      } else if (key == delimited(8)) {
        model.opset = ownOpset(viewOf(f)).value_or(model.opset);
      } else if (key == delimited(25)) {
        model.functions.push_back(function(viewOf(f)));
      }
    });
    if (!has_graph) refuse("it holds no graph; is it an ONNX model?");
    return model;
  }

  TensorProto tensor(std::string_view encoding) {
    TensorProto tensor{.encoding = encoding};
    std::vector<std::pair<uint32_t, std::string_view>> arrays;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (f.tag() == 1) integers(f, tensor.dims);
      if (key == varint(2)) tensor.data_type = f.get_int64();
      if (key == delimited(8)) tensor.name = viewOf(f);
      if (key == delimited(9)) tensor.bytes = viewOf(f);
      if (key == delimited(4) || key == delimited(10)) arrays.emplace_back(key, viewOf(f));
      if (key == delimited(13)) property(viewOf(f), tensor.external_data);
      if (key == varint(14)) tensor.is_external = f.get_int64() == 1;
    });
    // A packed list of floats or of doubles is such an array too.
    if (!tensor.bytes && arrays.size() == 1 &&
        tensor.data_type == (arrays[0].first == delimited(4) ? 1 : 11)) {
      tensor.bytes = arrays[0].second;
    }
    return tensor;
  }

  std::vector<double> elements(const TensorProto& tensor) {
    std::vector<double> elements;
    read(tensor.encoding, [&](pbf_reader& f, uint32_t key) {
      if (f.tag() == 5 || f.tag() == 7) integers(f, elements);
      if (key == fixed32(4)) elements.push_back(f.get_float());
      if (key == delimited(4)) append(f.get_packed_float(), elements);
      if (key == fixed64(10)) elements.push_back(f.get_double());
      if (key == delimited(10)) append(f.get_packed_double(), elements);
    });
    return elements;
  }

 private:
  /// Shows each field to `visit`, which may leave it unread.
  void read(std::string_view encoding, auto visit) {
    if (++messages_ > kMaxMessages) refuseSize();
    pbf_reader message(encoding.data(), encoding.size());
    while (message.next()) {
      countItem();
      pbf_reader field = message;
      message.skip();
      visit(field, field.tag_and_type());
    }
  }

  void countItem() {
    if (++items_ > kMaxItems) refuseSize();
  }

  [[noreturn]] static void refuseSize() {
    refuse("it is too large: a model may have %s nodes", formatCount(kMaxNodes));
  }

  template <typename Number>
  void append(const auto& packed, std::vector<Number>& list) {
    for (const auto number : packed) {
      countItem();
      list.push_back(static_cast<Number>(number));
    }
  }

  template <typename Number>
  void integers(pbf_reader field, std::vector<Number>& list) {
    if (field.wire_type() == Wire::varint) {
      list.push_back(static_cast<Number>(field.get_int64()));
    } else if (field.wire_type() == Wire::length_delimited) {
      append(field.get_packed_int64(), list);
    }
  }

  void property(std::string_view encoding, Properties& properties) {
    std::string_view name;
    std::string_view value;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(1)) name = viewOf(f);
      if (key == delimited(2)) value = viewOf(f);
    });
    properties[name] = value;
  }

  std::optional<int64_t> ownOpset(std::string_view encoding) {
    std::string_view domain;
    int64_t version = 0;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(1)) domain = domainOf(f);
      if (key == varint(2)) version = f.get_int64();
    });
    return domain.empty() ? std::optional(version) : std::nullopt;
  }

  AttributeProto attribute(std::string_view encoding) {
    AttributeProto a;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (f.tag() == 8) integers(f, a.integers);
      if (key == delimited(1)) a.name = viewOf(f);
      if (key == fixed32(2)) a.number = f.get_float();
      if (key == varint(3)) a.integer = f.get_int64();
      if (key == delimited(4)) a.text = viewOf(f);
      if (key == delimited(5)) a.tensor = std::make_shared<TensorProto>(tensor(viewOf(f)));
      if (key == delimited(6)) a.graph = std::make_shared<GraphProto>(graph(viewOf(f)));
      if (key == fixed32(7)) a.numbers.push_back(f.get_float());
      if (key == delimited(7)) append(f.get_packed_float(), a.numbers);
      if (key == varint(20)) a.kind = attributeKind(f.get_int64());
      if (key == delimited(21)) a.reference = viewOf(f);
    });
    return a;
  }

  NodeProto node(std::string_view encoding) {
    if (++nodes_ > kMaxNodes) refuseSize();
    NodeProto node;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(1)) node.inputs.push_back(viewOf(f));
      if (key == delimited(2)) node.outputs.push_back(viewOf(f));
      if (key == delimited(3)) node.name = viewOf(f);
      if (key == delimited(4)) node.op_type = viewOf(f);
      if (key == delimited(5)) node.attributes.push_back(attribute(viewOf(f)));
      if (key == delimited(7)) node.domain = domainOf(f);
      if (key == delimited(8)) node.overload = viewOf(f);
      if (key == delimited(9)) property(viewOf(f), node.metadata);
    });
    return node;
  }

  std::vector<ValueInfoProto::Dimension> shape(std::string_view encoding) {
    std::vector<ValueInfoProto::Dimension> dimensions;
    read(encoding, [&](pbf_reader& outer, uint32_t outer_key) {
      if (outer_key != delimited(1)) return;
      ValueInfoProto::Dimension& dimension = dimensions.emplace_back();
      read(viewOf(outer), [&](pbf_reader& f, uint32_t key) {
        if (key == varint(1)) dimension.extent = f.get_int64();
        if (key == delimited(2)) dimension.name = viewOf(f);
      });
    });
    return dimensions;
  }

  void type(std::string_view encoding, ValueInfoProto& info) {
    read(encoding, [&](pbf_reader& outer, uint32_t outer_key) {
      if (outer_key != delimited(1)) return;
      read(viewOf(outer), [&](pbf_reader& f, uint32_t key) {
        if (key == varint(1)) info.data_type = f.get_int64();
        if (key == delimited(2)) info.shape = shape(viewOf(f));
      });
    });
  }

  ValueInfoProto valueInfo(std::string_view encoding) {
    ValueInfoProto info;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(1)) info.name = viewOf(f);
      if (key == delimited(2)) type(viewOf(f), info);
      if (key == delimited(4)) property(viewOf(f), info.metadata);
    });
    return info;
  }

  GraphProto graph(std::string_view encoding) {
    if (++depth_ > kMaxGraphDepth) refuse("its graphs nest more than %d deep", kMaxGraphDepth);
    GraphProto graph;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(1)) graph.nodes.push_back(node(viewOf(f)));
      if (key == delimited(5)) graph.initializers.push_back(tensor(viewOf(f)));
      if (key == delimited(11)) graph.inputs.push_back(valueInfo(viewOf(f)));
      if (key == delimited(12)) graph.outputs.push_back(valueInfo(viewOf(f)));
      if (key == delimited(13)) graph.value_infos.push_back(valueInfo(viewOf(f)));
      if (key == delimited(15)) graph.has_sparse_initializers = true;
    });
    --depth_;
    return graph;
  }

  FunctionProto function(std::string_view encoding) {
    FunctionProto function;
    read(encoding, [&](pbf_reader& f, uint32_t key) {
      if (key == delimited(1)) function.name = viewOf(f);
      if (key == delimited(4)) function.inputs.push_back(viewOf(f));
      if (key == delimited(5)) function.outputs.push_back(viewOf(f));
      if (key == delimited(7)) function.nodes.push_back(node(viewOf(f)));
      if (key == delimited(10)) function.domain = domainOf(f);
      if (key == delimited(11)) function.defaults.push_back(attribute(viewOf(f)));
      if (key == delimited(13)) function.overload = viewOf(f);
    });
    return function;
  }

  int64_t messages_ = 0;
  int64_t items_ = 0;
  int64_t nodes_ = 0;
  int depth_ = 0;
};

auto parse(auto run) {
  try {
    return run(Parser());
  } catch (const protozero::exception&) {
    refuse("it is cut short, damaged or no ONNX model; download or export it again");
  }
}

}  // namespace

std::string_view propertyOf(const Properties& properties, std::string_view key) {
  const auto found = properties.find(key);
  return found == properties.end() ? "" : found->second;
}

DType supportedType(int64_t data_type) {
  static const std::map<int64_t, DType> supported = {
      {1, DType::kF32},  {6, DType::kI32},  {7, DType::kI64},  {9, DType::kBool},
      {10, DType::kF16}, {11, DType::kF64}, {16, DType::kBF16}};
  static const std::map<int64_t, const char*> others = {{0, "no type of tensor"},
                                                        {2, "uint8"},
                                                        {3, "int8"},
                                                        {4, "uint16"},
                                                        {5, "int16"},
                                                        {8, "string"},
                                                        {12, "uint32"},
                                                        {13, "uint64"},
                                                        {14, "complex64"},
                                                        {15, "complex128"}};
  if (const auto type = supported.find(data_type); type != supported.end()) return type->second;
  const auto other = others.find(data_type);
  refuse("has elements of %s; only floats of 16 bits or more, int32, int64 and bool are supported",
         other != others.end() ? other->second : absl::StrFormat("type %d", data_type));
}

int64_t TensorProto::elementCount() const {
  const std::optional<int64_t> count = tensorBytes(dims, 1);
  if (!count || *count > kMaxTensorElements) refuse("has the shape %s", formatShape(dims));
  return *count;
}

const AttributeProto* NodeProto::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &AttributeProto::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::vector<double> listedElements(const TensorProto& tensor) {
  std::vector<double> elements = parse([&](Parser parser) { return parser.elements(tensor); });
  const DType dtype = supportedType(tensor.data_type);
  if (dtype != DType::kF16 && dtype != DType::kBF16) return elements;
  // These are listed by their bits.
  for (double& element : elements) {
    const auto bits = static_cast<uint16_t>(std::clamp(element, 0.0, 65535.0));
    float value = 0;
    decodeFloats(dtype, reinterpret_cast<const std::byte*>(&bits), {&value, 1});
    element = value;
  }
  return elements;
}

ModelProto parseModel(std::string_view encoding) {
  return parse([&](Parser parser) { return parser.model(encoding); });
}

TensorProto parseTensor(std::string_view encoding) {
  return parse([&](Parser parser) { return parser.tensor(encoding); });
}

}  // namespace reprise::onnx
