#include "frontends/model_builder.h"

#include <cmath>

#include "dialects/graph/decompositions.h"
#include "frontends/entries.h"
#include "runtime/format/settings.h"
#include "support/status.h"

namespace reprise {
namespace {

using namespace graph;

void addAlias(VariableOp variable, StringRef name) {
  std::vector<std::string> names = variable.aliasNames();
  if (llvm::is_contained(names, name)) return;
  names.emplace_back(name);
  variable.setAliasesAttr(
      mlir::Builder(variable).getStrArrayAttr(llvm::to_vector_of<StringRef>(names)));
}

}  // namespace

ModelBuilder::ModelBuilder(mlir::MLIRContext& context, const ModelOptions& options,
                           StringRef base_prefix,
                           const std::vector<std::string>& usual_lora_targets)
    : options_(options),
      base_prefix_(base_prefix),
      lora_(options.lora, usual_lora_targets),
      module_(ModuleOp::create(mlir::UnknownLoc::get(&context))),
      train_end_(createEntry(*module_, format::kTrainEntry)),
      builder_(train_end_) {}

void ModelBuilder::beginEntry(StringRef name) {
  builder_.moveBefore(createEntry(*module_, name));
  is_training_ = false;
  enter({});
}

void ModelBuilder::enter(Place place) {
  place_ = std::move(place);
  builder_.setTag(Phase::Forward, place_.role, place_.layer);
}

ModelBuilder::Scope ModelBuilder::module(const llvm::Twine& name) {
  return {*this, {qualify(name + "."), place_.layer, place_.role, place_.is_fresh}};
}

ModelBuilder::Scope ModelBuilder::freshModule(const llvm::Twine& name) {
  return {*this, {qualify(name + "."), place_.layer, place_.role, /*is_fresh=*/true}};
}

ModelBuilder::Scope ModelBuilder::layer(const llvm::Twine& name, int64_t index,
                                        int64_t earlier_layers) {
  std::string path = qualify(name + "." + llvm::Twine(index) + ".");
  return {*this, {path, earlier_layers + index, place_.role, place_.is_fresh}};
}

void ModelBuilder::role(StringRef role) {
  enter({place_.path, place_.layer, role.str(), place_.is_fresh});
}

VariableOp ModelBuilder::variable(VariableKind kind, const llvm::Twine& name,
                                  RankedTensorType type) {
  auto [entry, is_new] = variables_.try_emplace(name.str());
  if (is_new) entry->second = builder_.declare(kind, entry->first(), type);
  return entry->second;
}

VariableOp ModelBuilder::variableOf(Value loaded) const {
  return variables_.at(loaded.getDefiningOp<LoadOp>().getVariable());
}

Tensor ModelBuilder::constant(StringRef name, ArrayRef<int64_t> shape, ArrayRef<float> values) {
  VariableOp table = variable(VariableKind::Constant, name, builder_.floats(shape));
  table.setValueAttr(builder_.ops().getDenseF32ArrayAttr(values));
  return builder_.load(table);
}

Tensor ModelBuilder::indexes(StringRef name, ArrayRef<int64_t> shape, InputDefault otherwise) {
  VariableOp input = variable(VariableKind::Input, name, builder_.integers(shape));
  input.setInputDefault(otherwise);
  return builder_.load(input);
}

Tensor ModelBuilder::indexes(StringRef name, ArrayRef<int64_t> shape, StringRef fallback) {
  VariableOp input = variable(VariableKind::Input, name, builder_.integers(shape));
  if (!fallback.empty()) addAlias(input, fallback);
  return builder_.load(input);
}

VariableOp ModelBuilder::declareParameter(const llvm::Twine& name, ArrayRef<int64_t> shape) {
  VariableOp parameter = variable(VariableKind::Parameter, qualify(name), builder_.floats(shape));
  parameter.setFresh(place_.is_fresh);
  parameter.setFrozen(lora_.isOn() && !place_.is_fresh);
  addBareAlias(parameter, parameter.getSymName());
  return parameter;
}

void ModelBuilder::addBareAlias(VariableOp parameter, StringRef name) const {
  if (!base_prefix_.empty() && name.consume_front(base_prefix_)) addAlias(parameter, name);
}

Tensor ModelBuilder::normalParameter(const llvm::Twine& name, ArrayRef<int64_t> shape,
                                     double stddev) {
  VariableOp parameter = declareParameter(name, shape);
  parameter.setStddevAttr(builder_.number(stddev));
  return builder_.load(parameter);
}

Tensor ModelBuilder::filledParameter(const llvm::Twine& name, ArrayRef<int64_t> shape,
                                     double fill) {
  VariableOp parameter = declareParameter(name, shape);
  parameter.setFillAttr(builder_.number(fill));
  return builder_.load(parameter);
}

void ModelBuilder::alias(Tensor parameter, StringRef name) {
  addAlias(variableOf(parameter), name);
  addBareAlias(variableOf(parameter), name);
}

Tensor ModelBuilder::lookUp(Tensor table, Tensor indexes, std::optional<int64_t> padding_row) {
  Tensor rows = gather(table, indexes);
  if (padding_row) Value(rows).getDefiningOp<GatherOp>().setPaddingRow(*padding_row);
  return rows;
}

Tensor ModelBuilder::linear(StringRef name, Tensor x, const LinearOptions& options) {
  auto scope = module(name);
  Shape shape = {options.outputs, x.shape().back()};
  if (options.inputs_first) std::ranges::reverse(shape);
  Tensor weight = normalParameter("weight", shape, options.stddev);
  Tensor y = matmul(x, options.inputs_first ? weight : transpose(weight));
  if (options.has_bias) y = y + filledParameter("bias", {options.outputs}, 0);
  bool is_adapted =
      !place_.is_fresh && lora_.adapt(StringRef(place_.path).drop_back(), options.inputs_first);
  return is_adapted ? y + adapt(x, options.outputs) : y;
}

Tensor ModelBuilder::adapt(Tensor x, int64_t outputs) {
  auto factor = [&](StringRef name, ArrayRef<int64_t> shape, double stddev) {
    auto scope = freshModule(name);
    return stddev > 0 ? normalParameter("weight", shape, stddev)
                      : filledParameter("weight", shape, 0);
  };
  int64_t inputs = x.shape().back();
  int64_t rank = options_.lora.rank;
  // The variance is that of PEFT's uniform numbers within 1 / sqrt(inputs).
  Tensor down = factor(Lora::kDown, {rank, inputs}, 1 / std::sqrt(3 * static_cast<double>(inputs)));
  Tensor up = factor(Lora::kUp, {outputs, rank}, 0);
  Tensor narrow = matmul(drop(x, options_.lora.dropout), transpose(down));
  return matmul(narrow * lora_.scale(), transpose(up));
}

Tensor ModelBuilder::normalize(StringRef name, Tensor x, const Norm& norm) {
  int64_t width = x.shape().back();
  Tensor scale = norm.has_scale ? filledParameter(name + ".weight", {width}, 1) : Tensor();
  Tensor shift = norm.has_shift ? filledParameter(name + ".bias", {width}, 0) : Tensor();
  return builder_.make<NormalizeOp>(norm.centered ? builder_.ops().getUnitAttr() : mlir::UnitAttr(),
                                    x, scale, shift, builder_.number(norm.epsilon));
}

Tensor ModelBuilder::activate(Activation activation, Tensor x) {
  switch (activation) {
    case Activation::kGelu:
      return builder_.make<GeluOp>(GeluForm::Erf, x);
    case Activation::kGeluTanh:
      return builder_.make<GeluOp>(GeluForm::Tanh, x);
    case Activation::kQuickGelu:
      return builder_.make<SwishOp>(x, builder_.number(1.702));
    case Activation::kRelu:
      return maximum(x, 0);
    case Activation::kSilu:
      return builder_.make<SwishOp>(x, builder_.number(1));
    case Activation::kTanh:
      return tanh(x);
  }
  llvm_unreachable("unknown activation");
}

Tensor ModelBuilder::nextStream(double rate) {
  uint32_t site = sites_++;
  if (rate == 0 || !is_training_) return {};
  if (!random_key_) {
    random_key_ = builder_.load(
        builder_.declare(VariableKind::Setting, format::kRandomKey, builder_.integers({3})));
  }
  return builder_.make<StreamOp>(builder_.integers({4}), random_key_, site);
}

Tensor ModelBuilder::dropout(Tensor x, double rate) {
  return drop(x, options_.dropout.value_or(rate));
}

Tensor ModelBuilder::drop(Tensor x, double rate) {
  Tensor stream = nextStream(rate);
  return stream ? builder_.make<DropoutOp>(x, stream, builder_.number(rate)) : x;
}

Tensor ModelBuilder::attention(Tensor query, Tensor key, Tensor value,
                               const AttentionOptions& options) {
  auto by_head = [&](Tensor x) {
    return reshape(x, {options.batch, x.shape()[0] / options.batch,
                       x.shape()[1] / options.head_size, options.head_size});
  };
  Tensor q = by_head(query);
  Tensor k = by_head(key);
  Tensor v = by_head(value);
  double rate = is_training_ ? options_.dropout.value_or(options.dropout) : 0;
  Tensor output = builder_.make<AttentionOp>(
      q.type(), builder_.floats({options.batch, q.shape()[2], q.shape()[1]}), q, k, v,
      nextStream(rate), options.key_mask, options.first_key, llvm::APFloat(options.scale),
      options.causal, llvm::APFloat(rate));
  return reshape(output, query.shape());
}

Tensor ModelBuilder::labelLosses(Tensor x, Tensor weight, Tensor labels, Tensor bias) {
  return builder_.make<LinearCrossEntropyOp>(builder_.floats(labels.shape()), x, weight, labels,
                                             bias, llvm::APFloat(options_.z_loss.value_or(0)));
}

Tensor ModelBuilder::labelLoss(Tensor x, Tensor weight, Tensor labels, Tensor bias) {
  return meanOverLabels(labelLosses(x, weight, labels, bias), labels);
}

void ModelBuilder::predict(function_ref<Tensor()> build) {
  if (options_.predictions != Predictions::kNone) storePredictions(build());
}

absl::StatusOr<Model> ModelBuilder::finish(Tensor loss, schema::Objective objective) {
  train_end_->setOperands({loss});
  Model model{.module = std::move(module_), .objective = objective};
  if (lora_.isOn()) {
    ASSIGN_OR_RETURN(model.adapter, lora_.describe());
  }
  return model;
}

}  // namespace reprise
