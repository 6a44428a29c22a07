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

/// Reads one head's queries, a stage at a time.
class HeadReader {
 public:
  REPRISE_DEVICE HeadReader(const Head& head, int first_query, const Bf16* query,
                            const Bf16* output_grad, const QueryTerms* workspace)
      : query_(query, head.querySide(head.constants.query), first_query),
        output_grad_(output_grad, head.querySide(head.constants.output_grad), first_query),
        terms_(workspace + head.sequence() * head.constants.padded_queries + first_query) {}

  REPRISE_DEVICE void startCopyTo(Stage& stage) {
    query_.startCopyTo(stage.query);
    output_grad_.startCopyTo(stage.output_grad);
    if (int pair = threadIndex(); pair < kStepQueries / 2) {
      startCopy(&stage.terms[pair], globalAddress(terms_ + 2 * pair), true);
    }
    terms_ += kStepQueries;
  }

 private:
  TileCursor<kSize> query_;
  TileCursor<kSize> output_grad_;
  const QueryTerms* terms_;
};

/// Bit i is for the warp's key i.
REPRISE_DEVICE uint32_t unmaskedRows(const Head& head, int first_key) {
  return ballot(laneIndex() < kWarpKeys && head.keyMaskAt(first_key + laneIndex()) != 0);
}

REPRISE_DEVICE uint32_t bitOf(int r, int c) { return uint32_t{1} << (c * Scores::kLaneRows + r); }

/// Which of the lane's scores lie before their query's first key, or past the diagonal.
REPRISE_DEVICE uint32_t hiddenScores(const Head& head, int first_query, int first_key,
                                     int diagonal) {
  static_assert(kStepQueries == kWarpLanes && Scores::kLaneRows * Scores::kLaneColumns <= 32);
  int lane_first_row = head.firstKeyOf(first_query + laneIndex()) - first_key;
  uint32_t hidden = 0;
  // Unrolled, this would take more registers than are left.
#pragma nounroll
  for (int c = 0; c < Scores::kLaneColumns; ++c) {
    int first_row = fromLane(lane_first_row, laneColumn(c));
#pragma unroll
    for (int r = 0; r < Scores::kLaneRows; ++r) {
      if (laneRow(r) < first_row || laneRow(r) > diagonal + laneColumn(c)) hidden |= bitOf(r, c);
    }
  }
  return hidden;
}

}  // namespace

REPRISE_KERNEL(2)
void REPRISE_KERNEL_NAME(const Bf16* query, const Bf16* key, const Bf16* value,
                         const uint8_t* key_mask, const int32_t* first_keys, const uint32_t* stream,
                         const Bf16* output_grad, const QueryTerms* workspace, Bf16* key_grad,
                         Bf16* value_grad, const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  KeyBlock block = ownKeys(constants, {key_mask, first_keys}, kTiling);
  startTileCopy(shared.key, key, block.keySide(constants.key), block.first_key);
  startTileCopy(shared.value, value, block.keySide(constants.value), block.first_key);

  int warp_row = uniformWarpIndex() * kWarpKeys;
  int first_key = block.first_key + warp_row;
  bool is_masked = unmaskedRows(block, first_key) == 0;
  Dropout dropout(stream, constants);
  float log2_scale = constants.scale * kLog2E;
  Sums key_sums;
  Sums value_sums;

  auto add_step = [&](const Stage& stage, const Head& head, int first_query) {
    // The last row that column 0 sees.
    int diagonal = constants.is_causal ? first_query - first_key : kWarpKeys;
    if (is_masked || diagonal <= -kStepQueries) return;

    auto find_hidden = [&] {
      if (first_keys || diagonal < kWarpKeys - 1) [[unlikely]] {
        return hiddenScores(head, first_query, first_key, diagonal);
      }
      return uint32_t{0};
    };

    // Size 64 needs every register. In these orders, with and without dropout, ptxas spills none.
    uint32_t hidden = kHasDropout ? find_hidden() : 0;
    KeptWeights<kWarpKeys, kStepQueries> kept;
    if constexpr (kHasDropout) {
      kept = kept.ofKeys(dropout, Dropout::rowOf(head, first_query), first_key);
    }
    Scores grads = dotRows<kWarpKeys>(shared.value + warp_row, stage.output_grad);
    if constexpr (!kHasDropout) hidden = find_hidden();
    Scores weights = dotRows<kWarpKeys>(shared.key + warp_row, stage.query);
    if (hidden != 0) [[unlikely]] {
      weights.forEach([&](float& score, int r, int c) {
        if (hidden & bitOf(r, c)) score = -kInfinity;
      });
    }

    Scores dropped;
    weights.forEach([&](float& weight, int r, int c) {
      weight = exp2(fma(weight, log2_scale, -stage.termsAt(c).logsumexp));
      dropped.at(r, c) = !kHasDropout || kept.at(r, c) ? weight : 0;
    });
    addWeightedRows(value_sums, dropped, stage.output_grad);

    grads.forEach([&](float& grad, int r, int c) {
      if (kHasDropout && !kept.at(r, c)) grad = 0;
      grad = weights.at(r, c) * fma(grad, constants.keep_scale, -stage.termsAt(c).mean_grad);
    });
    addWeightedRows(key_sums, grads, stage.query);
  };

#pragma nounroll
  for (int index = block.head; index < block.end_head; ++index) {
    Head head = block.withHead(index);
    HeadReader reader(head, block.first_query, query, output_grad, workspace);
    // Keys that no query sees have no steps at all.
    if (block.first_query < block.end_query) reader.startCopyTo(shared.stages[0]);
    finishCopies();
    int stage = 0;
#pragma nounroll
    for (int first = block.first_query; first < block.end_query; first += kStepQueries) {
      if (first + kStepQueries < block.end_query) reader.startCopyTo(shared.stages[stage ^ 1]);
      add_step(shared.stages[stage], head, first);
      finishCopies();
      stage ^= 1;
    }
  }

  uint32_t unmasked_rows = unmaskedRows(block, first_key);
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
