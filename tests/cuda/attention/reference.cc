#include "tests/cuda/attention/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "dialects/graph/philox.h"

namespace reprise::cuda::test {
namespace {

double dot(std::span<const double> lhs, std::span<const double> rhs) {
  return std::inner_product(lhs.begin(), lhs.end(), rhs.begin(), 0.0);
}

void addScaled(std::span<double> sum, double factor, std::span<const double> term) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * term[i];
}

double dropoutFactor(const std::array<uint32_t, 4>& stream, double rate, int64_t row, int64_t key) {
  std::array<uint32_t, 4> words = graph::philox(
      {static_cast<uint32_t>(key / 4), static_cast<uint32_t>(row), stream[3], stream[2]},
      {stream[0], stream[1]});
  double uniform = std::ldexp(words[key % 4] >> (32 - graph::kUniformBits), -graph::kUniformBits);
  return uniform >= static_cast<float>(rate) ? 1 / (1 - rate) : 0;
}

/// A key that a query sees.
struct SeenKey {
  int64_t row;
  double score;
  double dropout_factor;
};

void addQuery(const AttentionProblem& problem, const Inputs& inputs, int64_t batch, int64_t head,
              int64_t position, Results& results) {
  auto row_of = [&](auto& tensor, int64_t row) {
    return std::span(tensor).subspan(row * problem.size, problem.size);
  };
  int64_t row = (batch * problem.queries + position) * problem.heads + head;
  int64_t logsumexp_row = (batch * problem.heads + head) * problem.queries + position;
  int64_t group = head / (problem.heads / problem.groups);

  std::vector<SeenKey> seen;
  for (int64_t key = 0; key < problem.keys; ++key) {
    if (problem.causal && key > position) continue;
    if (!inputs.key_mask.empty() && inputs.key_mask[batch * problem.keys + key] == 0) continue;
    if (problem.first_key && key < inputs.first_keys[batch * problem.queries + position]) continue;
    int64_t key_row = (batch * problem.keys + key) * problem.groups + group;
    seen.push_back({key_row,
                    problem.scale * dot(row_of(inputs.query, row), row_of(inputs.key, key_row)),
                    dropoutFactor(inputs.stream, problem.dropout, logsumexp_row, key)});
  }
  if (seen.empty()) {
    results.logsumexp[logsumexp_row] = std::numeric_limits<double>::infinity();
    return;
  }

  double largest = std::ranges::max(seen, {}, &SeenKey::score).score;
  double sum = 0;
  for (const SeenKey& key : seen) sum += std::exp(key.score - largest);
  double logsumexp = results.logsumexp[logsumexp_row] = largest + std::log(sum);
  for (const SeenKey& key : seen) {
    addScaled(row_of(results.output, row), std::exp(key.score - logsumexp) * key.dropout_factor,
              row_of(inputs.value, key.row));
  }

  std::span<const double> output_grad = row_of(inputs.output_grad, row);
  double mean_grad = dot(output_grad, row_of(results.output, row));
  for (const SeenKey& key : seen) {
    double weight = std::exp(key.score - logsumexp);
    double weight_grad = key.dropout_factor * dot(output_grad, row_of(inputs.value, key.row));
    double score_grad = problem.scale * weight * (weight_grad - mean_grad);
    addScaled(row_of(results.query_grad, row), score_grad, row_of(inputs.key, key.row));
    addScaled(row_of(results.key_grad, key.row), score_grad, row_of(inputs.query, row));
    addScaled(row_of(results.value_grad, key.row), weight * key.dropout_factor, output_grad);
  }
}

}  // namespace

Results referenceAttention(const AttentionProblem& problem, const Inputs& inputs) {
  Results results = {.output = Elements(inputs.query.size()),
                     .logsumexp = Elements(problem.batch * problem.heads * problem.queries),
                     .query_grad = Elements(inputs.query.size()),
                     .key_grad = Elements(inputs.key.size()),
                     .value_grad = Elements(inputs.key.size())};
  for (int64_t batch = 0; batch < problem.batch; ++batch) {
    for (int64_t head = 0; head < problem.heads; ++head) {
      for (int64_t position = 0; position < problem.queries; ++position) {
        addQuery(problem, inputs, batch, head, position, results);
      }
    }
  }
  return results;
}

}  // namespace reprise::cuda::test
