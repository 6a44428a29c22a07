// The mask of `graph.dropout` over [batch, heads, queries, keys].
#pragma once

#include "compiler/cuda/attention/kernels/ptx.cuh"
#include "compiler/cuda/attention/kernels/work.cuh"
#include "dialects/graph/philox.h"

namespace reprise::cuda::attention {

class Dropout {
 public:
  /// One draw of Philox decides this many successive keys of one query.
  static constexpr int kDrawKeys = 4;

  /// Without a stream, nothing may be drawn.
  REPRISE_DEVICE Dropout(const uint32_t* stream, const Constants& constants)
      : last_dropped_word_(constants.last_dropped_word) {
    if (!stream) return;
    seed_[0] = stream[0];
    seed_[1] = stream[1];
    step_ = stream[2];
    site_ = stream[3];
  }

  /// Wraps around, as the counter does.
  static REPRISE_DEVICE uint32_t rowOf(const Head& head, int query) {
    return static_cast<uint32_t>(head.sequence()) * head.constants.queries + query;
  }

  /// Bit i says whether key `draw * kDrawKeys + i` is kept.
  REPRISE_DEVICE uint32_t keptBits(uint32_t row, uint32_t draw) const {
    Words words = philox({draw, row, site_, step_});
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < kDrawKeys; ++i) bits |= words[i] > last_dropped_word_ ? 1 << i : 0;
    return bits;
  }

 private:
  using Words = uint32_t __attribute__((ext_vector_type(4)));

  /// `graph::philox` in four instructions a round.
  REPRISE_DEVICE Words philox(Words counter) const {
    constexpr auto kMultipliers = graph::kPhiloxMultipliers;
    constexpr auto kKeySteps = graph::kPhiloxKeySteps;
#pragma unroll
    for (uint32_t round = 0; round < graph::kPhiloxRounds; ++round) {
      WideProduct first = multiplyWide(counter[0], kMultipliers[0]);
      WideProduct second = multiplyWide(counter[2], kMultipliers[1]);
      counter = {second.high ^ counter[1] ^ (seed_[0] + round * kKeySteps[0]), second.low,
                 first.high ^ counter[3] ^ (seed_[1] + round * kKeySteps[1]), first.low};
    }
    return counter;
  }

  uint32_t seed_[2] = {};
  uint32_t step_ = 0;
  uint32_t site_ = 0;
  uint32_t last_dropped_word_;
};

}  // namespace reprise::cuda::attention
