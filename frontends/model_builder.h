// The layers that model families are written in. Nothing here knows a family's name.
#pragma once

#include <string>

#include "llvm/ADT/StringMap.h"

#include "dialects/graph/builder.h"
#include "frontends/layers.h"
#include "frontends/lora.h"
#include "frontends/model.h"

namespace reprise {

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
  /// Either may be null. `graph.attention` says what they hide.
  graph::Tensor key_mask;
  graph::Tensor first_key;
};

/// Builds a module whose `train` entry is one model's forward pass.
///
/// Activations are [batch * positions, width]. Weights are named by the modules that are open, as
/// in PyTorch, and every op is tagged with the current layer and role. A name that is declared
/// again means the same variable, so a module may run twice, or in several entries.
class ModelBuilder {
 public:
  using Tensor = graph::Tensor;

  /// Restores the builder's module and layer when it goes out of scope.
  class [[nodiscard]] Scope;

  /// Files may leave `base_prefix` off the names of weights that begin with it.
  /// `usual_lora_targets` are adapted if the options name none.
  ModelBuilder(mlir::MLIRContext& context, const ModelOptions& options, StringRef base_prefix,
               const std::vector<std::string>& usual_lora_targets = {Lora::kAllLinear});

  /// Builds a new entry from here on. It has no dropout, and returns nothing.
  void beginEntry(StringRef name);

  /// Opens a module, whose name prefixes those of the weights in it.
  Scope module(const llvm::Twine& name);
  /// Opens a module that pretrained weights may lack, such as a new head. LoRA trains it whole.
  Scope freshModule(const llvm::Twine& name);
  /// Opens a module that checkpointing policies treat as one layer, the one numbered
  /// `earlier_layers + index`.
  Scope layer(const llvm::Twine& name, int64_t index, int64_t earlier_layers = 0);
  /// The full name of a weight of the open module.
  std::string qualify(const llvm::Twine& name) const { return (place_.path + name).str(); }
  /// Says what the next ops are for. Roles are the same in every family: "attention.core".
  void role(StringRef role);

  graph::Builder& graph() { return builder_; }

  /// A variable whose name no module prefixes.
  graph::VariableOp variable(graph::VariableKind kind, const llvm::Twine& name,
                             RankedTensorType type);
  Tensor constant(StringRef name, ArrayRef<int64_t> shape, ArrayRef<float> values);
  /// An input of i32 that the data may lack.
  Tensor indexes(StringRef name, ArrayRef<int64_t> shape, graph::InputDefault otherwise);
  /// An input of i32. If the data lacks it, it is read from `fallback`.
  Tensor indexes(StringRef name, ArrayRef<int64_t> shape, StringRef fallback = "");
  Tensor normalParameter(const llvm::Twine& name, ArrayRef<int64_t> shape, double stddev);
  Tensor filledParameter(const llvm::Twine& name, ArrayRef<int64_t> shape, double fill);
  /// The variable that a tensor was loaded from.
  graph::VariableOp variableOf(Value loaded) const;
  /// Lets files hold a parameter under a second name, as they may when it is tied.
  void alias(Tensor parameter, StringRef name);

  /// Picks rows of a table. As in PyTorch, picking `padding_row` gives that row no gradient.
  Tensor lookUp(Tensor table, Tensor indexes, std::optional<int64_t> padding_row);
  /// Has an adapter if it is one of LoRA's targets.
  Tensor linear(StringRef name, Tensor x, const LinearOptions& options);
  Tensor normalize(StringRef name, Tensor x, const Norm& norm);
  Tensor activate(Activation activation, Tensor x);
  /// `rate` is the model's; the options may override it.
  Tensor dropout(Tensor x, double rate);
  /// The key and the value may have fewer heads than the query.
  Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options);
  /// Each row's cross-entropy of x * weight' + bias, with the options' z-loss. The bias may be
  /// null.
  Tensor labelLosses(Tensor x, Tensor weight, Tensor labels, Tensor bias = {});
  /// Their mean over the `labels` of [rows] that are not ignored.
  Tensor labelLoss(Tensor x, Tensor weight, Tensor labels, Tensor bias = {});

  /// Says what the model predicts, with the rows first. `build` runs only if the options ask for
  /// that.
  void predict(function_ref<Tensor()> build);

  /// Makes `train` return the loss. The builder is of no use afterwards.
  absl::StatusOr<Model> finish(Tensor loss, schema::Objective objective = schema::Objective::Other);

 private:
  struct Place {
    std::string path;
    std::optional<int64_t> layer;
    std::string role;
    bool is_fresh = false;
  };

  void enter(Place place);
  graph::VariableOp declareParameter(const llvm::Twine& name, ArrayRef<int64_t> shape);
  /// Lets files hold the parameter under `name` without the base prefix.
  void addBareAlias(graph::VariableOp parameter, StringRef name) const;
  /// What the adapter of the open module adds to its outputs.
  Tensor adapt(Tensor x, int64_t outputs);
  Tensor drop(Tensor x, double rate);
  /// Null if the rate is 0 or the entry does not train. Sites count every place that could have
  /// dropout, so that changing one rate leaves the other masks as they are.
  Tensor nextStream(double rate);

  ModelOptions options_;
  std::string base_prefix_;
  Lora lora_;
  mlir::OwningOpRef<ModuleOp> module_;
  Operation* train_end_;
  graph::Builder builder_;
  llvm::StringMap<graph::VariableOp> variables_;
  bool is_training_ = true;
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
  ~Scope() {
    outer_.role = builder_.place_.role;
    builder_.enter(outer_);
  }

 private:
  ModelBuilder& builder_;
  Place outer_;
};

}  // namespace reprise
