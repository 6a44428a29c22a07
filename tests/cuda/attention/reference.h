// Attention and its gradients in f64, one query at a time.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "compiler/cuda/attention/launches.h"

namespace reprise::cuda::test {

/// Dense, in row-major order.
using Elements = std::vector<double>;

struct Inputs {
  Elements query;
  Elements key;
  Elements value;
  Elements output_grad;
  /// Each of these two may be empty.
  std::vector<uint8_t> key_mask;
  std::vector<int32_t> first_keys;
  std::array<uint32_t, 4> stream{};
};

struct Results {
  Elements output;
  Elements logsumexp;
  Elements query_grad;
  Elements key_grad;
  Elements value_grad;

  bool operator==(const Results&) const = default;
};

/// Ignores the problem's element type, arguments and strides.
Results referenceAttention(const AttentionProblem& problem, const Inputs& inputs);

}  // namespace reprise::cuda::test
