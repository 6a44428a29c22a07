// Attention in f32 arithmetic, for whatever the tensor-core kernel does not take.

#include "compiler/cuda/attention/kernels/plain_scores.cuh"
#include "compiler/cuda/attention/kernels/softmax.cuh"

namespace reprise::cuda::attention {
namespace {

constexpr int kSize = REPRISE_PADDED_SIZE;
constexpr Tiling kTiling = plainTiling(Kernel::kForward, kSize);
constexpr int kQueries = kTiling.block_rows;

struct Shared {
  PlainTile<kQueries, kSize> query;
  PlainTile<kPlainTileKeys, kSize> key;
  PlainTile<kPlainTileKeys, kSize> value;
  SharedWeights<kQueries> weights;
};
static_assert(sizeof(Shared) == kTiling.shared_bytes && sizeof(Shared) <= kMaxSharedBytes);

}  // namespace

REPRISE_KERNEL(3)
void REPRISE_KERNEL_NAME(const void* query, const void* key, const void* value,
                         const uint8_t* key_mask, const int32_t* first_keys, const uint32_t* stream,
                         void* output, float* logsumexp, const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  QueryBlock block = ownQueries(constants, {key_mask, first_keys}, kTiling);
  shared.query.load(query, block.querySide(constants.query), block.first_query, constants);

  ThreadMatrix<kQueries, kSize> sum;
  OnlineSoftmax<kTeamThreads> softmax[sum.kThreadRows];
  for (int first_key = block.begin_key; first_key < block.end_key; first_key += kPlainTileKeys) {
    if (isMaskedTile(block, first_key)) continue;
    shared.key.load(key, block.keySide(constants.key), first_key, constants);
    shared.value.load(value, block.keySide(constants.value), first_key, constants);
    syncBlock();

    TileOrigin origin = {block, block.first_query, first_key};
    ThreadScores<kQueries> weights = maskedScores(shared.query, shared.key, origin);
#pragma unroll
    for (int r = 0; r < sum.kThreadRows; ++r) {
      Float4 scores = weights[r] * kLog2E;
      sum.scaleRow(r, softmax[r].advance(max(max(scores.x, scores.y), max(scores.z, scores.w))));
#pragma unroll
      for (int c = 0; c < 4; ++c)
        weights[r][c] = softmax[r].weigh(scores[c] - softmax[r].largest());
      weights[r] *= dropoutFactors(stream, origin, sum.row(r));
    }
    shared.weights.store(weights);
    // A team reads back only its own rows.
    syncWarp();
    addWeightedRows(sum, shared.value, [&](int q, int k) { return shared.weights.fourKeys(q, k); });
    syncBlock();
  }

#pragma unroll
  for (int r = 0; r < sum.kThreadRows; ++r) {
    auto totals = softmax[r].finish();
    sum.scaleRow(r, totals.normalizer);
    int position = block.first_query + sum.row(r);
    if (threadColumn() == 0 && position < constants.queries) {
      logsumexp[block.sequence() * constants.queries + position] = totals.logsumexp;
    }
  }
  sum.store(1, output, block.querySide(constants.output), block.first_query, constants);
}

}  // namespace reprise::cuda::attention
