#include "dialects/graph/interpreter_composites.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/philox.h"

namespace reprise::graph {
namespace {

using Values = DenseMap<Value, Elements>;
using Results = std::vector<Elements>;

template <typename Vector>
auto rowOf(Vector& elements, int64_t row, int64_t width) {
  return std::span(elements).subspan(row * width, width);
}

double dot(std::span<const double> lhs, std::span<const double> rhs) {
  return std::inner_product(lhs.begin(), lhs.end(), rhs.begin(), 0.0);
}

void addScaled(std::span<double> sum, double factor, std::span<const double> term) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * term[i];
}

double logSumExp(const Elements& x) {
  double largest = *llvm::max_element(x);
  double sum = 0;
  for (double element : x) sum += std::exp(element - largest);
  return largest + std::log(sum);
}

/// What dropout multiplies an element by.
double dropoutFactor(const Elements& stream, double rate, int64_t row, int64_t column) {
  return uniformAt(stream, row, column) >= static_cast<float>(rate) ? 1 / (1 - rate) : 0;
}

Results evaluate(GeluOp op, const Values& values) {
  Elements y = values.at(op.getX());
  for (double& x : y) {
    double cubic = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
    x *= (1 + (op.getForm() == GeluForm::Erf ? std::erf(x / std::sqrt(2)) : std::tanh(cubic))) / 2;
  }
  return {y};
}

Results evaluate(SwishOp op, const Values& values) {
  Elements y = values.at(op.getX());
  for (double& x : y) x /= 1 + std::exp(-op.getSlope().convertToDouble() * x);
  return {y};
}

Results evaluate(TotalOp op, const Values& values) { return {values.at(op.getX())}; }

Results evaluate(DropoutOp op, const Values& values) {
  Elements y = values.at(op.getX());
  int64_t width = shapeOf(op.getX()).back();
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    y[i] *= dropoutFactor(values.at(op.getStream()), op.getRate().convertToDouble(),
                          op.getFirstRow() + i / width, i % width);
  }
  return {y};
}

Results evaluate(NormalizeOp op, const Values& values) {
  Elements y = values.at(op.getX());
  int64_t width = shapeOf(op.getX()).back();
  auto count = static_cast<double>(width);
  for (int64_t r = 0; r < std::ssize(y) / width; ++r) {
    std::span<double> row = rowOf(y, r, width);
    double mean = op.getCentered() ? std::reduce(row.begin(), row.end()) / count : 0;
    for (double& x : row) x -= mean;
    double deviation = std::sqrt(dot(row, row) / count + op.getEpsilon().convertToDouble());
    for (int64_t i = 0; i < width; ++i) {
      row[i] /= deviation;
      if (op.getScale()) row[i] *= values.at(op.getScale())[i];
      if (op.getShift()) row[i] += values.at(op.getShift())[i];
    }
  }
  return {y};
}

/// One query of one head, with the keys that it sees.
struct Query {
  /// Its row in the query and in the logsumexp.
  int64_t row = 0;
  int64_t logsumexp_row = 0;
  double logsumexp = 0;
  /// For each key: its row, its softmax weight and its dropout factor.
  std::vector<int64_t> key_rows;
  Elements weights;
  Elements factors;
};

template <typename Op>
void forEachQuery(Op op, const Values& values, function_ref<void(const Query&)> visit) {
  ArrayRef<int64_t> shape = shapeOf(op.getQuery());
  auto [queries, heads, size] = std::tuple(shape[1], shape[2], shape[3]);
  int64_t keys = shapeOf(op.getKey())[1];
  int64_t groups = shapeOf(op.getKey())[2];
  for (int64_t row = 0; row < shape[0] * queries * heads; ++row) {
    int64_t batch = row / (queries * heads);
    int64_t position = row / heads % queries;
    int64_t head = row % heads;
    Query query{.row = row, .logsumexp_row = (batch * heads + head) * queries + position};
    for (int64_t key = 0; key < (op.getCausal() ? position + 1 : keys); ++key) {
      if (op.getKeyMask() && values.at(op.getKeyMask())[batch * keys + key] == 0) continue;
      if (op.getFirstKey() && key < values.at(op.getFirstKey())[row / heads]) continue;
      query.key_rows.push_back((batch * keys + key) * groups + head / (heads / groups));
      query.weights.push_back(op.getScale().convertToDouble() *
                              dot(rowOf(values.at(op.getQuery()), row, size),
                                  rowOf(values.at(op.getKey()), query.key_rows.back(), size)));
      query.factors.push_back(op.getStream() ? dropoutFactor(values.at(op.getStream()),
                                                             op.getDropout().convertToDouble(),
                                                             query.logsumexp_row, key)
                                             : 1);
    }
    query.logsumexp = query.weights.empty() ? HUGE_VAL : logSumExp(query.weights);
    for (double& weight : query.weights) weight = std::exp(weight - query.logsumexp);
    visit(query);
  }
}

Results zerosFor(Operation* op) {
  Results results;
  for (Value result : op->getResults()) results.emplace_back(typeOf(result).getNumElements());
  return results;
}

Results evaluate(AttentionOp op, const Values& values) {
  Results results = zerosFor(op);
  int64_t size = shapeOf(op.getQuery()).back();
  forEachQuery(op, values, [&](const Query& query) {
    results[1][query.logsumexp_row] = query.logsumexp;
    for (auto [key, weight, factor] : llvm::zip(query.key_rows, query.weights, query.factors)) {
      addScaled(rowOf(results[0], query.row, size), weight * factor,
                rowOf(values.at(op.getValue()), key, size));
    }
  });
  return results;
}

Results evaluate(AttentionGradOp op, const Values& values) {
  Results results = zerosFor(op);
  int64_t size = shapeOf(op.getQuery()).back();
  auto row = [&](Value tensor, int64_t index) { return rowOf(values.at(tensor), index, size); };
  forEachQuery(op, values, [&](const Query& query) {
    std::span<const double> gradient = row(op.getOutputGrad(), query.row);
    double expected = dot(gradient, row(op.getOutput(), query.row));
    for (auto [key, weight, factor] : llvm::zip(query.key_rows, query.weights, query.factors)) {
      double score_gradient = op.getScale().convertToDouble() * weight *
                              (factor * dot(gradient, row(op.getValue(), key)) - expected);
      addScaled(rowOf(results[0], query.row, size), score_gradient, row(op.getKey(), key));
      addScaled(rowOf(results[1], key, size), score_gradient, row(op.getQuery(), query.row));
      addScaled(rowOf(results[2], key, size), weight * factor, gradient);
    }
  });
  return results;
}

/// Visits each counted row, with its label, its logits and their logsumexp.
template <typename Op>
void forEachLabel(Op op, const Values& values,
                  function_ref<void(int64_t, int64_t, const Elements&, double)> visit) {
  int64_t width = shapeOf(op.getX())[1];
  for (auto [row, label] : llvm::enumerate(values.at(op.getLabels()))) {
    if (label < 0) continue;
    Elements logits(shapeOf(op.getWeight())[0]);
    for (auto [index, logit] : llvm::enumerate(logits)) {
      logit = dot(rowOf(values.at(op.getX()), row, width),
                  rowOf(values.at(op.getWeight()), index, width));
      if (op.getBias()) logit += values.at(op.getBias())[index];
    }
    visit(row, std::min(static_cast<int64_t>(label), std::ssize(logits) - 1), logits,
          logSumExp(logits));
  }
}

Results evaluate(LinearCrossEntropyOp op, const Values& values) {
  Results results = zerosFor(op);
  forEachLabel(
      op, values, [&](int64_t row, int64_t label, const Elements& logits, double logsumexp) {
        results[0][row] =
            logsumexp - logits[label] + op.getZWeight().convertToDouble() * logsumexp * logsumexp;
      });
  return results;
}

Results evaluate(LinearCrossEntropyGradOp op, const Values& values) {
  Results results = zerosFor(op);
  int64_t width = shapeOf(op.getX())[1];
  forEachLabel(
      op, values, [&](int64_t row, int64_t label, const Elements& logits, double logsumexp) {
        double slope = 1 + 2 * op.getZWeight().convertToDouble() * logsumexp;
        for (int64_t c = 0; c < std::ssize(logits); ++c) {
          double error = slope * std::exp(logits[c] - logsumexp) - (c == label ? 1 : 0);
          error *= values.at(op.getLossGrad())[row];
          addScaled(rowOf(results[0], row, width), error,
                    rowOf(values.at(op.getWeight()), c, width));
          addScaled(rowOf(results[1], c, width), error, rowOf(values.at(op.getX()), row, width));
          if (op.getBias()) results[2][c] += error;
        }
      });
  return results;
}

}  // namespace

double uniformAt(const Elements& stream, int64_t row, int64_t column) {
  auto word = [&](int i) { return static_cast<uint32_t>(static_cast<int64_t>(stream[i])); };
  std::array<uint32_t, 4> words =
      philox({static_cast<uint32_t>(column / 4), static_cast<uint32_t>(row), word(3), word(2)},
             {word(0), word(1)});
  return std::ldexp(words[column % 4] >> (32 - kUniformBits), -kUniformBits);
}

std::vector<Elements> interpretComposite(Operation* op, const DenseMap<Value, Elements>& values) {
  return llvm::TypeSwitch<Operation*, Results>(op)
      .Case<GeluOp, SwishOp, TotalOp, DropoutOp, NormalizeOp, AttentionOp, AttentionGradOp,
            LinearCrossEntropyOp, LinearCrossEntropyGradOp>(
          [&](auto composite) { return evaluate(composite, values); })
      .Default([&](Operation*) { return interpretConvolutional(op, values); });
}

}  // namespace reprise::graph
