// The gradient of the queries on tensor cores, and the `QueryTerms` that the other gradients need.
//
//   weight     = exp(scale * query . key - logsumexp)
//   score_grad = weight * (dropout(output_grad . value) - mean_grad)
//   query_grad = scale * sum over keys of score_grad * key

#include "compiler/cuda/attention/kernels/mma_dropout.cuh"
#include "compiler/cuda/attention/kernels/mma_key_steps.cuh"

namespace reprise::cuda::attention {
namespace {

constexpr int kSize = REPRISE_PADDED_SIZE;
constexpr bool kHasDropout = REPRISE_HAS_DROPOUT;
constexpr Tiling kTiling = tensorCoreTiling(Kernel::kQueryGrad, kSize);
constexpr int kWarpQueries = kTiling.block_rows / kBlockWarps;
constexpr int kStepKeys = kTiling.step_rows;

using Scores = WarpMatrix<kWarpQueries, kStepKeys>;

struct Shared {
  SharedRow<kSize> query[kTiling.block_rows];
  SharedRow<kSize> output_grad[kTiling.block_rows];
  KeyStage<kSize, kStepKeys> stages[2];
};
static_assert(sizeof(Shared) == kTiling.shared_bytes && sizeof(Shared) <= kMaxSharedBytes);

REPRISE_DEVICE Chunk loadChunk(const Bf16* tensor, const HeadView& view, int position, int column) {
  if (!view.holds(position, column)) return 0;
  return *reinterpret_cast<const Chunk*>(tensor + view.offsetOf(position, column));
}

/// A quad's dot product of one row of two tensors. It reads global memory, and so can run while
/// the first copies are under way.
REPRISE_DEVICE float quadDot(const Bf16* lhs, const HeadView& lhs_view, const Bf16* rhs,
                             const HeadView& rhs_view, int position) {
  float sum = 0;
#pragma unroll
  for (int first = 0; first < kSize; first += kQuadLanes * kChunkElements) {
    int column = first + laneIndex() % kQuadLanes * kChunkElements;
    Chunk a = loadChunk(lhs, lhs_view, position, column);
    Chunk b = loadChunk(rhs, rhs_view, position, column);
#pragma unroll
    for (int i = 0; i < kChunkElements / 2; ++i) {
      sum = fma(lowBf16(a[i]), lowBf16(b[i]), sum);
      sum = fma(highBf16(a[i]), highBf16(b[i]), sum);
    }
  }
  return sumOverLanes<kQuadLanes>(sum);
}

}  // namespace

REPRISE_KERNEL(2)
void REPRISE_KERNEL_NAME(const Bf16* query, const Bf16* key, const Bf16* value,
                         const uint8_t* key_mask, const int32_t* first_keys, const uint32_t* stream,
                         const Bf16* output, const float* logsumexp, const Bf16* output_grad,
                         QueryTerms* workspace, Bf16* query_grad, const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  QueryBlock block = ownQueries(constants, {key_mask, first_keys}, kTiling);
  HeadView output_grad_view = block.querySide(constants.output_grad);
  startTileCopy(shared.query, query, block.querySide(constants.query), block.first_query);
  startTileCopy(shared.output_grad, output_grad, output_grad_view, block.first_query);
  KeySteps steps(shared.stages, block, key, value);

  int warp_row = uniformWarpIndex() * kWarpQueries;
  int first_query = block.first_query + warp_row;
  QueryTerms terms[Scores::kLaneRows];
#pragma unroll
  for (int r = 0; r < Scores::kLaneRows; ++r) {
    int position = first_query + laneRow(r);
    terms[r].logsumexp = position < constants.queries
                             ? logsumexp[block.sequence() * constants.queries + position] * kLog2E
                             : kInfinity;
    terms[r].mean_grad =
        quadDot(output, block.querySide(constants.output), output_grad, output_grad_view, position);
  }
  if (laneColumn(0) == 0) {
    QueryTerms* target = workspace + block.sequence() * constants.padded_queries + first_query;
#pragma unroll
    for (int r = 0; r < Scores::kLaneRows; ++r) target[laneRow(r)] = terms[r];
  }

  Dropout dropout(stream, constants);
  float log2_scale = constants.scale * kLog2E;
  WarpMatrix<kWarpQueries, kSize> sum;

  steps.run<kWarpQueries>(first_query, [&](const auto& stage, int first_key, auto visibility) {
    Scores scores = dotRows<kWarpQueries>(shared.query + warp_row, stage.key);
    visibility.hide(scores);
    Scores grads = dotRows<kWarpQueries>(shared.output_grad + warp_row, stage.value);
    if constexpr (kHasDropout) {
      auto kept = KeptWeights<kWarpQueries, kStepKeys>::ofQueries(
          dropout, Dropout::rowOf(block, first_query), first_key);
      grads.forEach([&](float& grad, int r, int c) { grad = kept.at(r, c) ? grad : 0; });
    }
    grads.forEach([&](float& grad, int r, int c) {
      float weight = exp2(fma(scores.at(r, c), log2_scale, -terms[r].logsumexp));
      grad = weight * fma(grad, constants.keep_scale, -terms[r].mean_grad);
    });
    addWeightedRows(sum, grads, stage.key);
  });

  sum.forEach([&](float& element, int, int) { element *= constants.scale; });
  storeMatrix(sum, shared.query + warp_row, query_grad, block.querySide(constants.query_grad),
              first_query);
}

}  // namespace reprise::cuda::attention
