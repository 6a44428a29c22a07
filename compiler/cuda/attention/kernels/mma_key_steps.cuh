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

  /// Lane l holds the mask of keys l, l + 32 and so on, and the first key of query l % kQueries.
  REPRISE_DEVICE Visibility(const uint32_t (&lane_masks)[kWords], int lane_first_key,
                            const Constants& constants, int first_query, int first_key)
      : diagonal_(constants.is_causal ? first_query - first_key : kKeys),
        lane_first_column_(lane_first_key - first_key) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) unmasked_[i] = ballot(lane_masks[i] != 0);
  }

  REPRISE_DEVICE bool isEmpty() const {
    uint32_t any = 0;
    for (uint32_t word : unmasked_) any |= word;
    return any == 0 || diagonal_ <= -kQueries || ballot(lane_first_column_ < kKeys) == 0;
  }

  /// Sets the scores of hidden keys to minus infinity. Most steps have none, and pay one branch.
  REPRISE_DEVICE void hide(WarpMatrix<kQueries, kKeys>& scores) const {
    uint32_t all = kAllLanes;
    for (uint32_t word : unmasked_) all &= word;
    if (all == kAllLanes && diagonal_ >= kKeys - 1 && ballot(lane_first_column_ > 0) == 0)
        [[likely]] {
      return;
    }
#pragma unroll
    for (int r = 0; r < scores.kLaneRows; ++r) {
      int first_column = fromLane(lane_first_column_, laneRow(r));
#pragma unroll
      for (int c = 0; c < scores.kLaneColumns; ++c) {
        int distance = laneColumn(c) - laneColumn(0);
        uint32_t seen = seenBits(r, first_column, distance / kWarpLanes) >> laneColumn(0);
        if (!(seen & uint32_t{1} << distance % kWarpLanes)) scores.at(r, c) = -kInfinity;
      }
    }
  }

 private:
  /// The keys of one word that the lane's `r`th query sees.
  REPRISE_DEVICE uint32_t seenBits(int r, int first_column, int word) const {
    int first = first_column - word * kWarpLanes;
    int last = diagonal_ + laneRow(r) - word * kWarpLanes;
    if (last < 0 || first > 31) return 0;
    return unmasked_[word] & kAllLanes << max(first, 0) & kAllLanes >> (31 - min(last, 31));
  }

  /// The last column that row 0 may see.
  int diagonal_;
  int lane_first_column_;
  uint32_t unmasked_[kWords];
};

template <int kSize, int kKeys>
class KeySteps {
 public:
  using Stage = KeyStage<kSize, kKeys>;

  /// Starts to copy the first step.
  REPRISE_DEVICE KeySteps(Stage (&stages)[2], const QueryBlock& block, const Bf16* key,
                          const Bf16* value)
      : stages_(stages),
        block_(block),
        key_(key, block.keySide(block.constants.key), block.begin_key),
        value_(value, block.keySide(block.constants.value), block.begin_key) {
    fetch(stages_[0], block.begin_key);
  }

  /// Calls `visit(stage, first_key, visibility)` for each step in which one of the `kQueries`
  /// queries of this warp sees a key. Copies that the caller has started land before the first.
  template <int kQueries>
  REPRISE_DEVICE void run(int first_query, auto visit) {
    const Constants& constants = block_.constants;
    bool has_queries = first_query < constants.queries;
    int lane_first_key = block_.firstKeyOf(first_query + laneIndex() % kQueries);
    finishCopies();
    int stage = 0;
#pragma nounroll
    for (int first_key = block_.begin_key; first_key < block_.end_key;
         first_key += kKeys, stage ^= 1) {
      Visibility<kQueries, kKeys> visibility(lane_masks_, lane_first_key, constants, first_query,
                                             first_key);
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
      lane_masks_[i] = block_.keyMaskAt(first_key + i * kWarpLanes + laneIndex());
    }
  }

  Stage (&stages_)[2];
  const QueryBlock& block_;
  TileCursor<kSize> key_;
  TileCursor<kSize> value_;
  uint32_t lane_masks_[kKeys / kWarpLanes];
};

}  // namespace reprise::cuda::attention
