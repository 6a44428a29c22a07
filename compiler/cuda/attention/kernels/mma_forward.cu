// Attention on tensor cores, after Dao, "FlashAttention-2" (2023). Each warp owns whole rows of the
// scores, so warps share nothing but the keys and values.

#include "compiler/cuda/attention/kernels/mma_dropout.cuh"
#include "compiler/cuda/attention/kernels/mma_key_steps.cuh"
#include "compiler/cuda/attention/kernels/softmax.cuh"

namespace reprise::cuda::attention {
namespace {

constexpr int kSize = REPRISE_PADDED_SIZE;
constexpr bool kHasDropout = REPRISE_HAS_DROPOUT;
constexpr Tiling kTiling = tensorCoreTiling(Kernel::kForward, kSize);
constexpr int kWarpQueries = kTiling.block_rows / kBlockWarps;
constexpr int kStepKeys = kTiling.step_rows;

using Scores = WarpMatrix<kWarpQueries, kStepKeys>;
using Output = WarpMatrix<kWarpQueries, kSize>;
using RowSoftmax = OnlineSoftmax<kQuadLanes>;

struct Shared {
  SharedRow<kSize> query[kTiling.block_rows];
  KeyStage<kSize, kStepKeys> stages[2];
};
static_assert(sizeof(Shared) == kTiling.shared_bytes && sizeof(Shared) <= kMaxSharedBytes);

/// Turns scores into weights, and brings the output so far to the same scale.
REPRISE_DEVICE void weighScores(Scores& scores, float log2_scale,
                                RowSoftmax (&softmax)[Scores::kLaneRows], Output& output) {
#pragma unroll
  for (int r = 0; r < Scores::kLaneRows; ++r) {
    float largest = scores.at(r, 0);
#pragma unroll
    for (int c = 1; c < Scores::kLaneColumns; ++c) largest = max(largest, scores.at(r, c));
    float factor = softmax[r].advance(largest * log2_scale);
#pragma unroll
    for (int c = 0; c < Output::kLaneColumns; ++c) output.at(r, c) *= factor;
  }
  scores.forEach([&](float& score, int r, int) {
    score = softmax[r].weigh(fma(score, log2_scale, -softmax[r].largest()));
  });
}

}  // namespace

REPRISE_KERNEL(2)
void REPRISE_KERNEL_NAME(const Bf16* query, const Bf16* key, const Bf16* value,
                         const uint8_t* key_mask, const int32_t* first_keys, const uint32_t* stream,
                         Bf16* output, float* logsumexp, const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  QueryBlock block = ownQueries(constants, {key_mask, first_keys}, kTiling);
  startTileCopy(shared.query, query, block.querySide(constants.query), block.first_query);
  KeySteps steps(shared.stages, block, key, value);

  int warp_row = uniformWarpIndex() * kWarpQueries;
  int first_query = block.first_query + warp_row;
  Dropout dropout(stream, constants);
  float log2_scale = constants.scale * kLog2E;
  RowSoftmax softmax[Scores::kLaneRows];
  Output sum;

  steps.run<kWarpQueries>(first_query, [&](const auto& stage, int first_key, auto visibility) {
    Scores weights = dotRows<kWarpQueries>(shared.query + warp_row, stage.key);
    visibility.hide(weights);
    weighScores(weights, log2_scale, softmax, sum);
    if constexpr (kHasDropout) {
      auto kept = KeptWeights<kWarpQueries, kStepKeys>::ofQueries(
          dropout, Dropout::rowOf(block, first_query), first_key);
      weights.forEach([&](float& weight, int r, int c) { weight = kept.at(r, c) ? weight : 0; });
    }
    addWeightedRows(sum, weights, stage.value);
  });

#pragma unroll
  for (int r = 0; r < Output::kLaneRows; ++r) {
    RowSoftmax::Totals totals = softmax[r].finish();
#pragma unroll
    for (int c = 0; c < Output::kLaneColumns; ++c) {
      sum.at(r, c) *= totals.normalizer * constants.keep_scale;
    }
    int position = first_query + laneRow(r);
    if (laneColumn(0) == 0 && position < constants.queries) {
      logsumexp[block.sequence() * constants.queries + position] = totals.logsumexp;
    }
  }
  storeMatrix(sum, shared.query + warp_row, output, block.querySide(constants.output), first_query);
}

}  // namespace reprise::cuda::attention
