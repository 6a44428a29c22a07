#include "frontends/model_builder.h"

#include "dialects/graph/decompositions.h"
#include "runtime/format/settings.h"

namespace reprise {
namespace {

using namespace graph;

/// Returns the new entry's terminator.
Operation* createEntry(ModuleOp module) {
  auto b = mlir::OpBuilder::atBlockEnd(module.getBody());
  b.createBlock(&EntryOp::create(b, module.getLoc(), format::kTrainEntry).getRegion());
  return ReturnOp::create(b, module.getLoc());
}

VariableOp variableOf(Value loaded) {
  auto load = loaded.getDefiningOp<LoadOp>();
  return mlir::SymbolTable::lookupNearestSymbolFrom<VariableOp>(load, load.getVariableAttr());
}

void addAlias(VariableOp variable, StringRef name) {
  std::vector<std::string> names = variable.aliasNames();
  names.emplace_back(name);
  variable.setAliasesAttr(
      mlir::Builder(variable).getStrArrayAttr(llvm::to_vector_of<StringRef>(names)));
}

}  // namespace

ModelBuilder::ModelBuilder(mlir::MLIRContext& context, const ModelOptions& options,
                           StringRef base_prefix)
    : options_(options),
      base_prefix_(base_prefix),
      module_(ModuleOp::create(mlir::UnknownLoc::get(&context))),
      terminator_(createEntry(*module_)),
      builder_(terminator_) {}

void ModelBuilder::enter(Place place) {
  place_ = std::move(place);
  builder_.setTag(Phase::Forward, place_.role, place_.layer);
}

ModelBuilder::Scope ModelBuilder::module(const llvm::Twine& name) {
  return {*this, {(place_.path + name + ".").str(), place_.layer, place_.role}};
}

ModelBuilder::Scope ModelBuilder::layer(const llvm::Twine& name, int64_t index) {
  return {*this, {(place_.path + name + "." + llvm::Twine(index) + ".").str(), index, place_.role}};
}

void ModelBuilder::role(StringRef role) { enter({place_.path, place_.layer, role.str()}); }

Tensor ModelBuilder::indexes(StringRef name, ArrayRef<int64_t> shape, StringRef fallback) {
  VariableOp variable = builder_.declare(VariableKind::Input, name, builder_.integers(shape));
  if (!fallback.empty()) addAlias(variable, fallback);
  return builder_.load(variable);
}

VariableOp ModelBuilder::declareParameter(const llvm::Twine& name, ArrayRef<int64_t> shape) {
  VariableOp variable =
      builder_.declare(VariableKind::Parameter, (place_.path + name).str(), builder_.floats(shape));
  if (StringRef bare = variable.getSymName(); bare.consume_front(base_prefix_)) {
    addAlias(variable, bare);
  }
  return variable;
}

Tensor ModelBuilder::normalParameter(const llvm::Twine& name, ArrayRef<int64_t> shape,
                                     double stddev) {
  VariableOp variable = declareParameter(name, shape);
  variable.setStddevAttr(builder_.number(stddev));
  return builder_.load(variable);
}

Tensor ModelBuilder::filledParameter(const llvm::Twine& name, ArrayRef<int64_t> shape,
                                     double fill) {
  VariableOp variable = declareParameter(name, shape);
  variable.setFillAttr(builder_.number(fill));
  return builder_.load(variable);
}

void ModelBuilder::alias(Tensor parameter, StringRef name) {
  addAlias(variableOf(parameter), name);
}

Tensor ModelBuilder::linear(StringRef name, Tensor x, const LinearOptions& options) {
  Shape shape = {options.outputs, x.shape().back()};
  if (options.inputs_first) std::ranges::reverse(shape);
  Tensor weight = normalParameter(name + ".weight", shape, options.stddev);
  Tensor y = matmul(x, options.inputs_first ? weight : transpose(weight));
  return options.has_bias ? y + filledParameter(name + ".bias", {options.outputs}, 0) : y;
}

Tensor ModelBuilder::layerNorm(StringRef name, Tensor x, double epsilon) {
  Tensor scale = filledParameter(name + ".weight", {x.shape().back()}, 1);
  Tensor shift = filledParameter(name + ".bias", {x.shape().back()}, 0);
  return builder_.make<NormalizeOp>(builder_.ops().getUnitAttr(), x, scale, shift,
                                    builder_.number(epsilon));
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
  if (rate == 0) return {};
  if (!random_key_) {
    random_key_ = builder_.load(
        builder_.declare(VariableKind::Setting, format::kRandomKey, builder_.integers({3})));
  }
  return builder_.make<StreamOp>(builder_.integers({4}), random_key_, site);
}

Tensor ModelBuilder::dropout(Tensor x, double rate) {
  rate = options_.dropout.value_or(rate);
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
  double rate = options_.dropout.value_or(options.dropout);
  Tensor output = builder_.make<AttentionOp>(
      q.type(), builder_.floats({options.batch, q.shape()[2], q.shape()[1]}), q, k, v,
      nextStream(rate), /*key_mask=*/nullptr, /*first_key=*/nullptr, llvm::APFloat(options.scale),
      options.causal, llvm::APFloat(rate));
  return reshape(output, query.shape());
}

Tensor ModelBuilder::nextTokenLoss(Tensor x, Tensor output_weight, Tensor labels) {
  int64_t rows = x.shape()[0];
  // The shift hides the labels' range from `bound-inputs`.
  VariableOp input = variableOf(labels);
  input.setIndexLimit(output_weight.shape()[0]);
  input.setAllowsIgnored(true);
  Tensor following = slice(labels, 1, 1, labels.shape()[1] - 1);
  Tensor none = builder_.constant(builder_.integers({labels.shape()[0], 1}), format::kIgnoredLabel);
  Tensor targets = reshape(concat({following, none}, 1), {rows});
  Tensor losses = builder_.make<LinearCrossEntropyOp>(
      builder_.floats({rows}), x, output_weight, targets, /*bias=*/nullptr, builder_.number(0));
  return meanOverLabels(losses, targets);
}

mlir::OwningOpRef<ModuleOp> ModelBuilder::finish(Tensor loss) {
  terminator_->setOperands({loss});
  return std::move(module_);
}

}  // namespace reprise
