// mma_key_value_grad.cu in f32 arithmetic. Here the scores stay [queries, keys], and are transposed
// by the way they are read from shared memory.

#include "compiler/cuda/attention/kernels/plain_scores.cuh"

namespace reprise::cuda::attention {
namespace {

constexpr int kSize = REPRISE_PADDED_SIZE;
constexpr Tiling kTiling = plainTiling(Kernel::kKeyValueGrad, kSize);
constexpr int kQueries = kTiling.step_rows;

using Shared = GradientTiles<kQueries, kSize>;
using Scores = ThreadScores<kQueries>;
static_assert(sizeof(Shared) == kTiling.shared_bytes && sizeof(Shared) <= kMaxSharedBytes);

}  // namespace

REPRISE_KERNEL(2)
void REPRISE_KERNEL_NAME(const void* query, const void* key, const void* value,
                         const uint8_t* key_mask, const int32_t* first_keys, const uint32_t* stream,
                         const void* output_grad, const QueryTerms* workspace, void* key_grad,
                         void* value_grad, const Constants constants) {
  auto& shared = *reinterpret_cast<Shared*>(attention_shared);
  KeyBlock block = ownKeys(constants, {key_mask, first_keys}, kTiling);
  shared.key.load(key, block.keySide(constants.key), block.first_key, constants);
  shared.value.load(value, block.keySide(constants.value), block.first_key, constants);

  ThreadMatrix<kPlainTileKeys, kSize> key_sums;
  ThreadMatrix<kPlainTileKeys, kSize> value_sums;
  // The two products take turns with the weights' tile: at the largest size a second would not fit.
  auto add = [&](auto& sums, const Scores& weights, const auto& rows) {
    shared.weights.store(weights);
    syncBlock();
    addWeightedRows(sums, rows, [&](int k, int q) { return shared.weights.fourQueries(k, q); });
    syncBlock();
  };

  for (int index = block.head; index < block.end_head; ++index) {
    Head head = block.withHead(index);
    const QueryTerms* head_terms = workspace + head.sequence() * constants.padded_queries;
    for (int first = block.first_query; first < block.end_query; first += kQueries) {
      shared.query.load(query, head.querySide(constants.query), first, constants);
      shared.output_grad.load(output_grad, head.querySide(constants.output_grad), first, constants);
      syncBlock();

      auto [weights, grads] = scoreGradients(shared, head_terms + first + Scores::row(0),
                                             {head, first, block.first_key}, stream);
      add(value_sums, weights, shared.output_grad);
      add(key_sums, grads, shared.query);
    }
  }
  key_sums.store(constants.scale, key_grad, block.keySide(constants.key_grad), block.first_key,
                 constants);
  value_sums.store(1, value_grad, block.keySide(constants.value_grad), block.first_key, constants);
}

}  // namespace reprise::cuda::attention
