// mma_query_grad.cu in f32 arithmetic.

#include "compiler/cuda/attention/kernels/plain_scores.cuh"

namespace reprise::cuda::attention {
namespace {

constexpr int kSize = REPRISE_PADDED_SIZE;
constexpr Tiling kTiling = plainTiling(Kernel::kQueryGrad, kSize);
constexpr int kQueries = kTiling.block_rows;

using Shared = GradientTiles<kQueries, kSize>;
static_assert(sizeof(Shared) == kTiling.shared_bytes && sizeof(Shared) <= kMaxSharedBytes);

/// A team's dot product of one row of two tiles.
REPRISE_DEVICE float teamDot(const PlainTile<kQueries, kSize>& lhs,
                             const PlainTile<kQueries, kSize>& rhs, int row) {
  Float4 sums = 0;
#pragma unroll
  for (int first = 0; first < kSize; first += kTeamColumns) {
    sums += lhs.fourAt(row, first + threadColumn()) * rhs.fourAt(row, first + threadColumn());
  }
  return sumOverLanes<kTeamThreads>((sums.x + sums.y) + (sums.z + sums.w));
}

}  // namespace

REPRISE_KERNEL(3)
void REPRISE_KERNEL_NAME(const void* query, const void* key, const void* value,
                         const uint8_t* key_mask, const int32_t* first_keys, const uint32_t* stream,
                         const void* output, const float* logsumexp, const void* output_grad,
                         QueryTerms* workspace, void* query_grad, const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  QueryBlock block = ownQueries(constants, {key_mask, first_keys}, kTiling);
  ThreadMatrix<kQueries, kSize> sum;

  // The output is needed only here, and borrows the queries' tile.
  shared.query.load(output, block.querySide(constants.output), block.first_query, constants);
  shared.output_grad.load(output_grad, block.querySide(constants.output_grad), block.first_query,
                          constants);
  syncBlock();
  QueryTerms terms[sum.kThreadRows];
#pragma unroll
  for (int r = 0; r < sum.kThreadRows; ++r) {
    int position = block.first_query + sum.row(r);
    terms[r].logsumexp = position < constants.queries
                             ? logsumexp[block.sequence() * constants.queries + position]
                             : kInfinity;
    terms[r].mean_grad = teamDot(shared.query, shared.output_grad, sum.row(r));
    if (threadColumn() == 0) {
      workspace[block.sequence() * constants.padded_queries + position] = terms[r];
    }
  }
  syncBlock();
  shared.query.load(query, block.querySide(constants.query), block.first_query, constants);

  for (int first_key = block.begin_key; first_key < block.end_key; first_key += kPlainTileKeys) {
    if (isMaskedTile(block, first_key)) continue;
    shared.key.load(key, block.keySide(constants.key), first_key, constants);
    shared.value.load(value, block.keySide(constants.value), first_key, constants);
    syncBlock();

    TileOrigin origin = {block, block.first_query, first_key};
    shared.weights.store(scoreGradients(shared, terms, origin, stream).grads);
    // A team reads back only its own rows.
    syncWarp();
    addWeightedRows(sum, shared.key, [&](int q, int k) { return shared.weights.fourKeys(q, k); });
    syncBlock();
  }
  sum.store(constants.scale, query_grad, block.querySide(constants.query_grad), block.first_query,
            constants);
}

}  // namespace reprise::cuda::attention
