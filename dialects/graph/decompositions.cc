#include "dialects/graph/decompositions.h"

#include <limits>
#include <numbers>

#include "dialects/graph/collectives.h"

namespace reprise::graph {
namespace {

constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

Tensor dropout(Tensor x, Value stream, double rate, int64_t first_row = 0) {
  Shape whole(x.shape());
  whole[0] += first_row;
  Tensor random = x.builder().make<RandomOp>(x.type().clone(whole), stream);
  if (first_row > 0) random = slice(random, 0, first_row, x.shape()[0]);
  // Rounding the rate here keeps the mask the same in f32 and in the f64 interpreter.
  Tensor kept = compare(Comparison::GreaterOrEqual, random, static_cast<float>(rate));
  return select(kept, x * (1 / (1 - rate)), 0);
}

/// From [batch, positions, groups, size] to [batch, heads, positions, size].
Tensor byHead(Tensor x, int64_t heads) {
  ArrayRef<int64_t> s = x.shape();
  Tensor repeated = broadcast(x, {s[0], s[1], s[2], heads / s[2], s[3]}, {0, 1, 2, 4});
  return transpose(reshape(repeated, {s[0], s[1], heads, s[3]}), {0, 2, 1, 3});
}

}  // namespace

Tensor logistic(Tensor x) { return (tanh(x * 0.5) + 1) * 0.5; }

Tensor geluGate(GeluForm form, Tensor x) {
  if (form == GeluForm::Erf) return (erf(x * (1 / std::numbers::sqrt2)) + 1) * 0.5;
  return (tanh((x * x * (kSqrtTwoOverPi * kGeluCubic) + kSqrtTwoOverPi) * x) + 1) * 0.5;
}

Tensor geluSlope(GeluForm form, Tensor x) {
  Tensor gate = geluGate(form, x);
  if (form == GeluForm::Erf) return exp(x * x * -0.5) * (kSqrtTwoOverPi / 2) * x + gate;
  Tensor inner_slope = x * x * (6 * kSqrtTwoOverPi * kGeluCubic) + 2 * kSqrtTwoOverPi;
  return ((1 - gate) * inner_slope * x + 1) * gate;
}

RowStatistics::RowStatistics(NormalizeOp op, Tensor x) {
  if (op.getCentered()) {
    mean = rowMean(x);
    x = x - alongRows(mean, x);
  }
  inverse_deviation = 1 / sqrt(rowMean(x * x) + op.getEpsilon().convertToDouble());
}

Tensor RowStatistics::standardize(Tensor x) const {
  if (mean) x = x - alongRows(mean, x);
  return x * alongRows(inverse_deviation, x);
}

CrossEntropy::CrossEntropy(Tensor logits, Tensor labels, double z_weight, Classes classes)
    : logits_(logits),
      labels_(labels),
      z_weight_(z_weight),
      own_classes_(classes.own.value_or(logits.shape().back())),
      cut_classes_(classes.cut) {
  if (cut_classes_ > 0) {
    first_class_ = rankWithin(logits.builder(), Group::Tensor) * static_cast<double>(own_classes_);
  }
  logsumexp_ = rowLogSumExp(withoutPadding());
  if (cut_classes_ > 0) combineRanks();
}

/// Two numbers for each row are all that the ranks exchange, and they travel together. With one
/// axis, they stay f32 at any precision.
void CrossEntropy::combineRanks() {
  int64_t rows = labels_.type().getNumElements();
  Tensor own = concat({reshape(logsumexp_, {rows}), reshape(labelledLogits(), {rows})}, 0);
  Tensor all = allGather(own, Group::Tensor, /*alike=*/true);
  all = reshape(all, {all.shape()[0] / (2 * rows), 2 * rows});
  auto by_row = [&](int64_t start) { return transpose(slice(all, 1, start, rows)); };
  logsumexp_ = reshape(rowLogSumExp(by_row(0)), labels_.shape());
  labelled_logits_ = reshape(rowSum(by_row(rows)), labels_.shape());
}

Tensor CrossEntropy::columns() const {
  return logits_.builder().iota(logits_.shape(), logits_.rank() - 1);
}

Tensor CrossEntropy::withoutPadding() const {
  bool is_last_rank_short = cut_classes_ % own_classes_ != 0;
  if (own_classes_ == logits_.shape().back() && !is_last_rank_short) return logits_;
  Operand limit = static_cast<double>(own_classes_);
  if (is_last_rank_short) limit = minimum(static_cast<double>(cut_classes_) - first_class_, limit);
  return select(compare(Comparison::Less, columns(), limit), logits_,
                -std::numeric_limits<double>::infinity());
}

Tensor CrossEntropy::isLabel() const {
  if (!first_class_) return compare(Comparison::Equal, columns(), alongRows(labels_, logits_));
  // The next rank's labels must not find this one's padding.
  Tensor column = labels_ - first_class_;
  column = select(compare(Comparison::Less, column, static_cast<double>(own_classes_)), column, -1);
  return compare(Comparison::Equal, columns(), alongRows(column, logits_));
}

Tensor CrossEntropy::labelledLogits() const {
  return labelled_logits_ ? labelled_logits_ : rowSum(select(isLabel(), logits_, 0));
}

Tensor CrossEntropy::isCounted() const { return compare(Comparison::GreaterOrEqual, labels_, 0); }

Tensor CrossEntropy::losses() const {
  Tensor loss = logsumexp_ - labelledLogits();
  if (z_weight_ != 0) loss = loss + logsumexp_ * logsumexp_ * z_weight_;
  return select(isCounted(), loss, 0);
}

Tensor CrossEntropy::logitsGradient(Tensor losses_gradient) const {
  Tensor probability = exp(withoutPadding() - alongRows(logsumexp_, logits_));
  if (z_weight_ != 0) {
    probability = probability * alongRows(logsumexp_ * (2 * z_weight_) + 1, logits_);
  }
  Tensor error = probability - toFloats(isLabel());
  return error * alongRows(select(isCounted(), losses_gradient, 0), logits_);
}

Tensor binaryCrossEntropy(Tensor logits, Tensor labels) {
  Tensor positive = maximum(logits, 0);
  return positive + log(exp(-positive) + exp(logits - positive)) - logits * labels;
}

Tensor meanOverLabels(Tensor losses, Tensor labels) {
  Tensor count = sumAll(toFloats(compare(Comparison::GreaterOrEqual, labels, 0)));
  return sumAll(losses) / maximum(count.builder().make<TotalOp>(count), 1);
}

SmallVector<Value> SplitOp::decompose(Builder& b) {
  SmallVector<Value> parts;
  auto axis = static_cast<int64_t>(getAxis());
  int64_t start = 0;
  for (Value part : getParts()) {
    parts.push_back(slice(b(getX()), axis, start, shapeOf(part)[axis]));
    start += shapeOf(part)[axis];
  }
  return parts;
}

SmallVector<Value> GeluOp::decompose(Builder& b) {
  return {geluGate(getForm(), b(getX())) * b(getX())};
}

SmallVector<Value> SwishOp::decompose(Builder& b) {
  return {logistic(b(getX()) * getSlope().convertToDouble()) * b(getX())};
}

SmallVector<Value> DetachOp::decompose(Builder& /*b*/) { return {getX()}; }

SmallVector<Value> TotalOp::decompose(Builder& /*b*/) { return {getX()}; }

SmallVector<Value> DropoutOp::decompose(Builder& b) {
  return {dropout(b(getX()), getStream(), getRate().convertToDouble(), getFirstRow())};
}

SmallVector<Value> NormalizeOp::decompose(Builder& b) {
  Tensor y = RowStatistics(*this, b(getX())).standardize(b(getX()));
  if (getScale()) y = y * b(getScale());
  if (getShift()) y = y + b(getShift());
  return {y};
}

SmallVector<Value> AttentionOp::decompose(Builder& b) {
  int64_t heads = shapeOf(getQuery())[2];
  Tensor query = byHead(b(getQuery()), heads);
  Tensor scores = matmul(query, transpose(byHead(b(getKey()), heads)));
  scores = scores * getScale().convertToDouble();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (getCausal()) {
    Tensor query_position = b.iota(scores.shape(), 2);
    Tensor visible = compare(Comparison::GreaterOrEqual, query_position, b.iota(scores.shape(), 3));
    scores = select(visible, scores, -kInfinity);
  }
  if (getKeyMask()) {
    scores = select(broadcast(b(getKeyMask()), scores.shape(), {0, 3}), scores, -kInfinity);
  }
  if (getFirstKey()) {
    Tensor first = broadcast(b(getFirstKey()), scores.shape(), {0, 2});
    Tensor visible = compare(Comparison::GreaterOrEqual, b.iota(scores.shape(), 3), first);
    scores = select(visible, scores, -kInfinity);
  }
  Tensor logsumexp = rowLogSumExp(scores);
  if (getKeyMask() || getFirstKey()) {
    Tensor sees_keys =
        compare(Comparison::NotEqual, reduce(Reduction::Max, scores, {3}), -kInfinity);
    logsumexp = select(sees_keys, logsumexp, kInfinity);
  }
  Tensor weights = exp(scores - alongRows(logsumexp, scores));
  if (getStream()) weights = dropout(weights, getStream(), getDropout().convertToDouble());
  return {transpose(matmul(weights, byHead(b(getValue()), heads)), {0, 2, 1, 3}), logsumexp};
}

SmallVector<Value> LinearCrossEntropyOp::decompose(Builder& b) {
  Tensor logits = matmul(b(getX()), transpose(b(getWeight())));
  if (getBias()) logits = logits + b(getBias());
  Classes classes = {.cut = static_cast<int64_t>(getCutClasses())};
  return {CrossEntropy(logits, b(getLabels()), getZWeight().convertToDouble(), classes).losses()};
}

}  // namespace reprise::graph
