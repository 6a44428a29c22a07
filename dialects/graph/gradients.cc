// Each op's reverse-mode rule, written in ordinary ops. `g` is the gradient of the op's result.

#include <numbers>

#include "dialects/graph/backward.h"
#include "dialects/graph/decompositions.h"
#include "dialects/graph/indexing.h"

namespace reprise::graph {
namespace {

/// The rule of a one-operand op: `term` maps the result's gradient to the operand's.
void chain(Operation* op, Backward& b, function_ref<Tensor(Tensor)> term) {
  b.add(op->getOperand(0), [&] { return term(b.gradientOf(op->getResult(0))); });
}

/// Sends the gradient to `on_true` where the condition holds, and to `on_false` elsewhere.
void route(Backward& b, Value result, Value on_true, Value on_false,
           function_ref<Tensor()> condition) {
  Tensor g = b.gradientOf(result);
  b.add(on_true, [&] { return select(condition(), g, 0); });
  b.add(on_false, [&] { return select(condition(), 0, g); });
}

/// Computes x again if it is an activation, as a gate is. Its input is kept for its own gradient
/// anyway, and with one use each, neither copy is ever written to memory.
Tensor unsaved(Tensor x) {
  Builder& b = x.builder();
  Operation* op = Value(x).getDefiningOp();
  if (auto gelu = dyn_cast<GeluOp>(op)) return b.make<GeluOp>(gelu.getForm(), gelu.getX());
  if (auto swish = dyn_cast<SwishOp>(op))
    return b.make<SwishOp>(swish.getX(), swish.getSlopeAttr());
  return x;
}

}  // namespace

//===------------------------------------------------------------------------------------------===//
// Elementwise
//===------------------------------------------------------------------------------------------===//

void NegOp::differentiate(Backward& b) {
  chain(*this, b, [](Tensor g) { return -g; });
}

void ExpOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return g * b(getResult()); });
}

void LogOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return g / b(getX()); });
}

void SqrtOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return g / (b(getResult()) * 2); });
}

void TanhOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return g * (1 - b(getResult()) * b(getResult())); });
}

void ErfOp::differentiate(Backward& b) {
  Tensor x = b(getX());
  chain(*this, b, [&](Tensor g) { return exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi) * g; });
}

void SinOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return g * cos(b(getX())); });
}

void CosOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return -g * sin(b(getX())); });
}

// Only f32 values are differentiated, so this is a conversion from f32 to f32.
void ConvertOp::differentiate(Backward& b) {
  chain(*this, b, [](Tensor g) { return g; });
}

void AddOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  b.add(getLhs(), [&] { return g; });
  b.add(getRhs(), [&] { return g; });
}

void SubOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  b.add(getLhs(), [&] { return g; });
  b.add(getRhs(), [&] { return -g; });
}

void MulOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  b.add(getLhs(), [&] { return g * unsaved(b(getRhs())); });
  b.add(getRhs(), [&] { return g * unsaved(b(getLhs())); });
}

void DivOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  b.add(getLhs(), [&] { return g / b(getRhs()); });
  b.add(getRhs(), [&] { return -g * b(getResult()) / b(getRhs()); });
}

void MaxOp::differentiate(Backward& b) {
  // A ReLU's result tells as much as its operand, and the next layer keeps it anyway.
  auto floor = throughViews(getRhs()).getDefiningOp<ConstantOp>();
  bool is_relu = floor && floor.getValue().isZero();
  route(b, getResult(), getLhs(), getRhs(), [&] {
    return compare(Comparison::Greater, b(is_relu ? getResult() : getLhs()), b(getRhs()));
  });
}

void MinOp::differentiate(Backward& b) {
  route(b, getResult(), getLhs(), getRhs(),
        [&] { return compare(Comparison::Less, b(getLhs()), b(getRhs())); });
}

void SelectOp::differentiate(Backward& b) {
  route(b, getResult(), getOnTrue(), getOnFalse(), [&] { return b(getCondition()); });
}

//===------------------------------------------------------------------------------------------===//
// Views and primitives
//===------------------------------------------------------------------------------------------===//

void BroadcastOp::differentiate(Backward& b) {
  chain(*this, b,
        [&](Tensor g) { return reduce(Reduction::Sum, g, otherAxes(g.rank(), getAxes())); });
}

void ReshapeOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return reshape(g, shapeOf(getX())); });
}

void TransposeOp::differentiate(Backward& b) {
  SmallVector<int64_t> inverse(getAxes().size());
  for (auto [position, axis] : llvm::enumerate(getAxes())) {
    inverse[axis] = static_cast<int64_t>(position);
  }
  chain(*this, b, [&](Tensor g) { return transpose(g, inverse); });
}

void SliceOp::differentiate(Backward& b) {
  auto axis = static_cast<int64_t>(getAxis());
  auto before = static_cast<int64_t>(getStart());
  chain(*this, b, [&](Tensor g) {
    SmallVector<Tensor> parts;
    auto pad = [&](int64_t length) {
      Shape shape(g.shape());
      shape[axis] = length;
      if (length > 0) parts.push_back(b.builder().constant(g.type().clone(shape), 0));
    };
    pad(before);
    parts.push_back(g);
    pad(shapeOf(getX())[axis] - before - g.shape()[axis]);
    return concat(parts, axis);
  });
}

void ReverseOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return reverse(g, static_cast<int64_t>(getAxis())); });
}

void ConcatOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  auto axis = static_cast<int64_t>(getAxis());
  int64_t start = 0;
  for (Value part : getParts()) {
    b.add(part, [&] { return slice(g, axis, start, shapeOf(part)[axis]); });
    start += shapeOf(part)[axis];
  }
}

void ReduceOp::differentiate(Backward& b) {
  Tensor x = b(getX());
  auto spread = [&](Tensor y) { return broadcast(y, x.shape(), otherAxes(x.rank(), getAxes())); };
  chain(*this, b, [&](Tensor g) {
    if (getReduction() == Reduction::Sum) return spread(g);
    // Equal maxima share the gradient.
    Tensor is_max = toFloats(compare(Comparison::Equal, x, spread(b(getResult()))));
    return is_max * spread(g / reduce(Reduction::Sum, is_max, getAxes()));
  });
}

void GatherOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  Tensor indexes = b(getIndexes());
  if (mlir::IntegerAttr row = getPaddingRowAttr()) {
    Tensor is_padding = compare(Comparison::Equal, indexes, static_cast<double>(row.getInt()));
    g = select(alongRows(is_padding, g), 0, g);
  }
  // Scattering onto the gradient so far spares a tied embedding a second table.
  b.replace(getTable(), scatterAdd(b.gradientOf(getTable()), indexes, g));
}

void ScatterAddOp::differentiate(Backward& b) {
  Tensor g = b.gradientOf(getResult());
  b.add(getTable(), [&] { return g; });
  b.add(getUpdates(), [&] { return gather(g, b(getIndexes())); });
}

void MatmulOp::differentiate(Backward& b) {
  // The left operand is usually the activation. Its gradient comes last so that it sits next to
  // the ops that continue from it, which can then become its epilogue.
  Tensor g = b.gradientOf(getResult());
  auto flipped = getRhs().getDefiningOp<TransposeOp>();
  if (flipped && llvm::equal(flipped.getAxes(), ArrayRef<int64_t>{1, 0})) {
    // In the weight's own layout, its update runs along memory and can be this product's epilogue.
    b.add(flipped.getX(), [&] { return matmul(transpose(g), b(getLhs())); });
  } else {
    b.add(getRhs(), [&] { return matmul(transpose(b(getLhs())), g); });
  }
  b.add(getLhs(), [&] { return matmul(g, transpose(b(getRhs()))); });
}

//===------------------------------------------------------------------------------------------===//
// Composites
//===------------------------------------------------------------------------------------------===//

void SplitOp::differentiate(Backward& b) {
  b.add(getX(), [&] {
    auto parts = llvm::map_to_vector(getParts(), [&](Value part) { return b.gradientOf(part); });
    return concat(parts, static_cast<int64_t>(getAxis()));
  });
}

void GeluOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) { return geluSlope(getForm(), b(getX())) * g; });
}

void SwishOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) {
    Tensor scaled = b(getX()) * getSlope().convertToDouble();
    Tensor gate = logistic(scaled);
    return ((1 - gate) * scaled + 1) * gate * g;
  });
}

void DropoutOp::differentiate(Backward& b) {
  chain(*this, b, [&](Tensor g) {
    return b.builder().make<DropoutOp>(g, getStream(), getRateAttr(), getFirstRowAttr());
  });
}

void NormalizeOp::differentiate(Backward& b) {
  // Everything is computed again from x, so the forward op has nothing to save. Each use
  // standardizes x for itself: one shared result would have to be written to memory.
  Tensor x = b(getX());
  Tensor g = b.gradientOf(getResult());
  RowStatistics statistics(*this, x);
  b.add(x, [&] {
    Tensor unit = statistics.standardize(x);
    Tensor scaled = getScale() ? g * b(getScale()) : g;
    Tensor tangent = scaled - unit * alongRows(rowMean(scaled * unit), x);
    if (getCentered()) tangent = tangent - alongRows(rowMean(scaled), x);
    return tangent * alongRows(statistics.inverse_deviation, x);
  });
  b.add(getScale(), [&] { return columnSum(statistics.standardize(x) * g); });
  b.add(getShift(), [&] { return columnSum(g); });
}

void AttentionOp::differentiate(Backward& b) {
  SmallVector<Value> operands = {getQuery(), getKey(), getValue()};
  auto gradients = b.builder().create<AttentionGradOp>(
      ValueRange(operands).getTypes(), getQuery(), getKey(), getValue(), getResult(),
      getLogsumexp(), b.gradientOf(getResult()), getStream(), getKeyMask(), getFirstKey(),
      getScaleAttr(), getCausalAttr(), getDropoutAttr());
  for (auto [operand, gradient] : llvm::zip(operands, gradients.getResults())) {
    b.add(operand, [&] { return b(gradient); });
  }
}

void LinearCrossEntropyOp::differentiate(Backward& b) {
  auto gradients = b.builder().create<LinearCrossEntropyGradOp>(
      getX().getType(), getWeight().getType(), getBias() ? Type(getBias().getType()) : Type(),
      getX(), getWeight(), getLabels(), b.gradientOf(getResult()), getBias(), getZWeightAttr(),
      getCutClassesAttr());
  b.add(getBias(), [&] { return b(gradients.getBiasGrad()); });
  b.add(getWeight(), [&] { return b(gradients.getWeightGrad()); });
  b.add(getX(), [&] { return b(gradients.getXGrad()); });
}

}  // namespace reprise::graph
