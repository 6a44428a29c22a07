// The main loop of a block that owns queries: keys and values pass through two stages of shared
// memory, so that one step's copies run under the previous step's arithmetic.
#pragma once

#include "compiler/cuda/attention/kernels/mma_tiles.cuh"
#include "compiler/cuda/attention/kernels/mma_warp_matrix.cuh"
#include "compiler/cuda/attention/kernels/work.cuh"

namespace reprise::cuda::attention {

template <int kSize, int kKeys>
struct KeyStage {
  SharedRow<kSize> key[kKeys];
  SharedRow<kSize> value[kKeys];
};

/// Which of a step's keys each of a warp's queries sees.
template <int kQueries, int kKeys>
class Visibility {
 public:
  static constexpr int kWords = kKeys / kWarpLanes;

  /// Lane l holds the mask of keys l, l + 32 and so on.
  REPRISE_DEVICE Visibility(const uint32_t (&lane_masks)[kWords], const Constants& constants,
                            int first_query, int first_key)
      : diagonal_(constants.is_causal ? first_query - first_key : kKeys) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) unmasked_[i] = ballot(lane_masks[i] != 0);
  }

  REPRISE_DEVICE bool isEmpty() const {
    uint32_t any = 0;
    for (uint32_t word : unmasked_) any |= word;
    return any == 0 || diagonal_ <= -kQueries;
  }

  /// Sets the scores of hidden keys to minus infinity. Most steps have none, and pay one branch.
  REPRISE_DEVICE void hide(WarpMatrix<kQueries, kKeys>& scores) const {
    uint32_t all = kAllLanes;
    for (uint32_t word : unmasked_) all &= word;
    if (all == kAllLanes && diagonal_ >= kKeys - 1) [[likely]] {
      return;
    }
    scores.forEach([&](float& score, int r, int c) {
      int distance = laneColumn(c) - laneColumn(0);
      uint32_t seen = seenBits(r, distance / kWarpLanes) >> laneColumn(0);
      if (!(seen & uint32_t{1} << distance % kWarpLanes)) score = -kInfinity;
    });
  }

 private:
  /// The keys of one word that the lane's `r`th query sees.
  REPRISE_DEVICE uint32_t seenBits(int r, int word) const {
    int last = diagonal_ + laneRow(r) - word * kWarpLanes;
    return last < 0 ? 0 : unmasked_[word] & kAllLanes >> (31 - min(last, 31));
  }

  /// The last column that row 0 may see.
  int diagonal_;
  uint32_t unmasked_[kWords];
};

template <int kSize, int kKeys>
class KeySteps {
 public:
  using Stage = KeyStage<kSize, kKeys>;

  /// Starts to copy the first step.
  REPRISE_DEVICE KeySteps(Stage (&stages)[2], const QueryBlock& block, const Bf16* key,
                          const Bf16* value, const uint8_t* key_mask)
      : stages_(stages),
        block_(block),
        key_(key, block.keySide(block.constants.key), 0),
        value_(value, block.keySide(block.constants.value), 0),
        key_mask_(key_mask) {
    fetch(stages_[0], 0);
  }

  /// Calls `visit(stage, first_key, visibility)` for each step in which one of the `kQueries`
  /// queries of this warp sees a key. Copies that the caller has started land before the first.
  template <int kQueries>
  REPRISE_DEVICE void run(int first_query, auto visit) {
    const Constants& constants = block_.constants;
    bool has_queries = first_query < constants.queries;
    finishCopies();
    int stage = 0;
#pragma nounroll
    for (int first_key = 0; first_key < block_.end_key; first_key += kKeys, stage ^= 1) {
      Visibility<kQueries, kKeys> visibility(lane_masks_, constants, first_query, first_key);
      if (first_key + kKeys < block_.end_key) fetch(stages_[stage ^ 1], first_key + kKeys);
      if (has_queries && !visibility.isEmpty()) visit(stages_[stage], first_key, visibility);
      finishCopies();
    }
  }

 private:
  REPRISE_DEVICE void fetch(Stage& stage, int first_key) {
    key_.startCopyTo(stage.key);
    value_.startCopyTo(stage.value);
    // Nothing looks at these before the next step, which hides their latency too.
#pragma unroll
    for (int i = 0; i < kKeys / kWarpLanes; ++i) {
      lane_masks_[i] = block_.keyMaskAt(key_mask_, first_key + i * kWarpLanes + laneIndex());
    }
  }

  Stage (&stages_)[2];
  const QueryBlock& block_;
  TileCursor<kSize> key_;
  TileCursor<kSize> value_;
  const uint8_t* key_mask_;
  uint32_t lane_masks_[kKeys / kWarpLanes];
};

}  // namespace reprise::cuda::attention
