// The softmax of a row that arrives a tile at a time.
#pragma once

#include "compiler/cuda/attention/kernels/ptx.cuh"

namespace reprise::cuda::attention {

/// The row is spread over `kLanes` neighbouring lanes. Scores are logarithms to base 2.
template <int kLanes>
class OnlineSoftmax {
 public:
  /// Takes this lane's largest score of a new tile. Returns the factor that brings sums of earlier
  /// weights to the new `largest()`.
  REPRISE_DEVICE float advance(float lane_largest) {
    float previous = largest_;
    largest_ = max(previous, maxOverLanes<kLanes>(lane_largest));
    float factor = exp2(previous - largest_);
    lane_sum_ *= factor;
    return factor;
  }

  REPRISE_DEVICE float largest() const { return largest_; }

  /// The weight, not yet normalized, of a score from which `largest()` has been subtracted.
  REPRISE_DEVICE float weigh(float shifted_score) {
    float weight = exp2(shifted_score);
    lane_sum_ += weight;
    return weight;
  }

  struct Totals {
    float normalizer;
    /// A natural logarithm.
    float logsumexp;
  };

  REPRISE_DEVICE Totals finish() const {
    float sum = sumOverLanes<kLanes>(lane_sum_);
    if (sum == 0) return {0, kInfinity};
    return {reciprocal(sum), (largest_ + log2(sum)) * kLn2};
  }

 private:
  /// Finite, so that a row that has met only hidden keys never subtracts infinity from itself.
  float largest_ = -__FLT_MAX__;
  /// The lanes' sums meet only at the end.
  float lane_sum_ = 0;
};

}  // namespace reprise::cuda::attention
