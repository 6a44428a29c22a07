// The layers that model families are written in. Nothing here knows a family's name.
#pragma once

#include <string>

#include "dialects/graph/builder.h"
#include "frontends/model_options.h"

namespace reprise {

enum class Activation : uint8_t { kGelu, kGeluTanh, kQuickGelu, kRelu, kSilu, kTanh };

struct LinearOptions {
  int64_t outputs = 0;
  double stddev = 0;
  bool has_bias = true;
  /// Whether the weight is [inputs, outputs], as in GPT-2. PyTorch's is [outputs, inputs].
  bool inputs_first = false;
};

struct AttentionOptions {
  int64_t batch = 0;
  int64_t head_size = 0;
  double scale = 1;
  bool causal = false;
  double dropout = 0;
};

/// Builds a module whose `train` entry is one model's forward pass.
///
/// Activations are [batch * positions, width]. Weights are named by the modules that are open, as
/// in PyTorch, and every op is tagged with the current layer and role.
class ModelBuilder {
 public:
  using Tensor = graph::Tensor;

  /// Restores the builder's module path, layer and role when it goes out of scope.
  class [[nodiscard]] Scope;

  /// Files may leave `base_prefix` off the names of weights that begin with it.
  ModelBuilder(mlir::MLIRContext& context, const ModelOptions& options, StringRef base_prefix);

  /// Opens a module, whose name prefixes those of the weights in it.
  Scope module(const llvm::Twine& name);
  /// Opens a module that checkpointing policies treat as one layer.
  Scope layer(const llvm::Twine& name, int64_t index);
  /// Says what the next ops are for. Roles are the same in every family: "attention.core".
  void role(StringRef role);

  graph::Builder& graph() { return builder_; }

  /// An input of i32. If the data lacks it, it is read from `fallback`.
  Tensor indexes(StringRef name, ArrayRef<int64_t> shape, StringRef fallback = "");
  Tensor normalParameter(const llvm::Twine& name, ArrayRef<int64_t> shape, double stddev);
  Tensor filledParameter(const llvm::Twine& name, ArrayRef<int64_t> shape, double fill);
  /// Lets files hold a parameter under a second name, as they may when it is tied.
  void alias(Tensor parameter, StringRef name);

  Tensor linear(StringRef name, Tensor x, const LinearOptions& options);
  Tensor layerNorm(StringRef name, Tensor x, double epsilon);
  Tensor activate(Activation activation, Tensor x);
  /// `rate` is the model's; the options may override it.
  Tensor dropout(Tensor x, double rate);
  /// The key and the value may have fewer heads than the query.
  Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options);
  /// The mean loss of predicting each position's next label. `labels` is [batch, positions].
  Tensor nextTokenLoss(Tensor x, Tensor output_weight, Tensor labels);

  /// Returns the module. The builder is of no use afterwards.
  mlir::OwningOpRef<ModuleOp> finish(Tensor loss);

 private:
  struct Place {
    std::string path;
    std::optional<int64_t> layer;
    std::string role;
  };

  void enter(Place place);
  graph::VariableOp declareParameter(const llvm::Twine& name, ArrayRef<int64_t> shape);
  /// Null if the rate is 0. Sites count every place that could have dropout, so that changing one
  /// rate leaves the other masks as they are.
  Tensor nextStream(double rate);

  ModelOptions options_;
  std::string base_prefix_;
  mlir::OwningOpRef<ModuleOp> module_;
  Operation* terminator_;
  graph::Builder builder_;
  Place place_;
  Tensor random_key_;
  uint32_t sites_ = 0;
};

class ModelBuilder::Scope {
 public:
  Scope(ModelBuilder& builder, Place inner) : builder_(builder), outer_(builder.place_) {
    builder.enter(std::move(inner));
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { builder_.enter(outer_); }

 private:
  ModelBuilder& builder_;
  Place outer_;
};

}  // namespace reprise
