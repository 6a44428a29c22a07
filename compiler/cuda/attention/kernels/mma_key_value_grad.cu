// The gradients of the keys and values on tensor cores. With the terms of mma_query_grad.cu,
//
//   value_grad = sum over heads and queries of dropout(weight) * output_grad
//   key_grad   = scale * sum over heads and queries of score_grad * query
//
// Scores are computed transposed, as [keys, queries], which makes them the left operand of both
// sums without a trip through shared memory. Rows never mix, so a hidden key needs no masking in
// the loop: its sums are discarded at the end.

#include "compiler/cuda/attention/kernels/mma_dropout.cuh"
#include "compiler/cuda/attention/kernels/mma_warp_matrix.cuh"

namespace reprise::cuda::attention {
namespace {

constexpr int kSize = REPRISE_PADDED_SIZE;
constexpr bool kHasDropout = REPRISE_HAS_DROPOUT;
constexpr Tiling kTiling = tensorCoreTiling(Kernel::kKeyValueGrad, kSize);
constexpr int kWarpKeys = kTiling.block_rows / kBlockWarps;
constexpr int kStepQueries = kTiling.step_rows;
static_assert(tensorCoreTiling(Kernel::kQueryGrad, kSize).block_rows % kStepQueries == 0,
              "The workspace must hold whole steps.");

using Scores = WarpMatrix<kWarpKeys, kStepQueries>;
using Sums = WarpMatrix<kWarpKeys, kSize>;

/// Of two successive queries, as a lane needs them.
struct alignas(kChunkBytes) TermsPair {
  QueryTerms of[2];
};

struct Stage {
  SharedRow<kSize> query[kStepQueries];
  SharedRow<kSize> output_grad[kStepQueries];
  TermsPair terms[kStepQueries / 2];

  /// Of the query in `laneColumn(c)`.
  REPRISE_DEVICE QueryTerms termsAt(int c) const {
    TermsPair pair = terms[laneIndex() % kQuadLanes + c / 2 * kQuadLanes];
    return pair.of[c % 2];
  }
};

struct Shared {
  SharedRow<kSize> key[kTiling.block_rows];
  SharedRow<kSize> value[kTiling.block_rows];
  Stage stages[2];
};
static_assert(sizeof(Shared) == kTiling.shared_bytes && sizeof(Shared) <= kMaxSharedBytes);

/// Steps run through the queries of each head in turn.
struct Step {
  int head;
  int first_query;

  REPRISE_DEVICE Step next(const KeyBlock& block) const {
    if (first_query + kStepQueries < block.constants.queries) {
      return {head, first_query + kStepQueries};
    }
    return {head + 1, block.first_query};
  }
};

REPRISE_DEVICE void startStageCopy(Stage& stage, const Head& head, int first_query,
                                   const Bf16* query, const Bf16* output_grad,
                                   const QueryTerms* workspace) {
  const Constants& constants = head.constants;
  startTileCopy(stage.query, query, head.querySide(constants.query), first_query);
  startTileCopy(stage.output_grad, output_grad, head.querySide(constants.output_grad), first_query);
  if (int pair = threadIndex(); pair < kStepQueries / 2) {
    const QueryTerms* terms = workspace + head.sequence() * constants.padded_queries + first_query;
    startCopy(&stage.terms[pair], globalAddress(terms + 2 * pair), true);
  }
}

}  // namespace

REPRISE_KERNEL(2)
void REPRISE_KERNEL_NAME(const Bf16* query, const Bf16* key, const Bf16* value,
                         const uint8_t* key_mask, const uint32_t* stream, const Bf16* output_grad,
                         const QueryTerms* workspace, Bf16* key_grad, Bf16* value_grad,
                         const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  KeyBlock block = ownKeys(constants, kTiling.block_rows, kStepQueries);
  auto fetch = [&](Stage& stage, Step step) {
    if (step.head == block.end_head) return;
    startStageCopy(stage, block.withHead(step.head), step.first_query, query, output_grad,
                   workspace);
  };
  // Under a causal mask, keys past the last query have no steps at all.
  Step step = {block.first_query < constants.queries ? block.head : block.end_head,
               block.first_query};
  startTileCopy(shared.key, key, block.keySide(constants.key), block.first_key);
  startTileCopy(shared.value, value, block.keySide(constants.value), block.first_key);
  fetch(shared.stages[0], step);

  int warp_row = uniformWarpIndex() * kWarpKeys;
  int first_key = block.first_key + warp_row;
  uint32_t unmasked_rows =
      ballot(laneIndex() < kWarpKeys && block.keyMaskAt(key_mask, first_key + laneIndex()) != 0);
  Dropout dropout(stream, constants);
  float log2_scale = constants.scale * kLog2E;
  Sums key_sums;
  Sums value_sums;

  // `diagonal` is the last row that column 0 sees.
  auto add_step = [&](const Stage& stage, int diagonal) {
    Scores weights = dotRows<kWarpKeys>(shared.key + warp_row, stage.query);
    if (diagonal < kWarpKeys - 1) [[unlikely]] {
      weights.forEach([&](float& score, int r, int c) {
        if (laneRow(r) > diagonal + laneColumn(c)) score = -kInfinity;
      });
    }
    Scores grads = dotRows<kWarpKeys>(shared.value + warp_row, stage.output_grad);
    KeptWeights<kWarpKeys, kStepQueries> kept;
    if constexpr (kHasDropout) {
      uint32_t first_row = Dropout::rowOf(block.withHead(step.head), step.first_query);
      kept = kept.ofKeys(dropout, first_row, first_key);
    }
    weights.forEach([&](float& element, int r, int c) {
      QueryTerms terms = stage.termsAt(c);
      bool is_kept = !kHasDropout || kept.at(r, c);
      float weight = exp2(fma(element, log2_scale, -terms.logsumexp));
      float& grad = grads.at(r, c);
      grad = weight * fma(is_kept ? grad : 0, constants.keep_scale, -terms.mean_grad);
      element = is_kept ? weight : 0;
    });
    addWeightedRows(value_sums, weights, stage.output_grad);
    addWeightedRows(key_sums, grads, stage.query);
  };

  finishCopies();
#pragma nounroll
  for (int stage = 0; step.head != block.end_head; stage ^= 1) {
    Step next = step.next(block);
    fetch(shared.stages[stage ^ 1], next);
    int diagonal = constants.is_causal ? step.first_query - first_key : kWarpKeys;
    if (unmasked_rows != 0 && diagonal > -kStepQueries) add_step(shared.stages[stage], diagonal);
    finishCopies();
    step = next;
  }

  auto finish = [&](Sums& sums, float factor) {
    sums.forEach(
        [&](float& sum, int r, int) { sum = unmasked_rows >> laneRow(r) & 1 ? sum * factor : 0; });
  };
  finish(key_sums, constants.scale);
  storeMatrix(key_sums, shared.key + warp_row, key_grad, block.keySide(constants.key_grad),
              first_key);
  finish(value_sums, constants.keep_scale);
  storeMatrix(value_sums, shared.value + warp_row, value_grad, block.keySide(constants.value_grad),
              first_key);
}

}  // namespace reprise::cuda::attention
