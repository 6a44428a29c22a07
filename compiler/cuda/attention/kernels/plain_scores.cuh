// One tile of scores in the plain kernels: masks, dropout and gradients.
#pragma once

#include "compiler/cuda/attention/kernels/dropout.cuh"
#include "compiler/cuda/attention/kernels/plain_tiles.cuh"
#include "compiler/cuda/attention/kernels/work.cuh"

namespace reprise::cuda::attention {

/// Where a tile lies in [batch, heads, queries, keys].
struct TileOrigin {
  Head head;
  int first_query;
  int first_key;
};

/// Whether the key mask hides a whole tile, as it does in most of a generator's cache.
REPRISE_DEVICE bool isMaskedTile(const Head& head, int first_key) {
  static_assert(kPlainTileKeys == kWarpLanes);
  return ballot(head.keyMaskAt(first_key + laneIndex()) != 0) == 0;
}

/// scale * query * key', and minus infinity where the query does not see the key.
template <int kQueries, int kSize>
REPRISE_DEVICE ThreadScores<kQueries> maskedScores(const PlainTile<kQueries, kSize>& query,
                                                   const PlainTile<kPlainTileKeys, kSize>& key,
                                                   const TileOrigin& origin) {
  const Constants& constants = origin.head.constants;
  ThreadScores<kQueries> scores = dotRows(query, key, constants.size);
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    int position = origin.first_key + threadColumn() + c;
    bool is_masked = origin.head.keyMaskAt(position) == 0;
#pragma unroll
    for (int r = 0; r < scores.kThreadRows; ++r) {
      bool is_later = constants.is_causal && position > origin.first_query + scores.row(r);
      scores[r][c] = is_masked || is_later ? -kInfinity : scores[r][c] * constants.scale;
    }
  }
  if (!origin.head.masks.first_keys) return scores;
#pragma unroll
  for (int r = 0; r < scores.kThreadRows; ++r) {
    int first_column =
        origin.head.firstKeyOf(origin.first_query + scores.row(r)) - origin.first_key;
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      if (threadColumn() + c < first_column) scores[r][c] = -kInfinity;
    }
  }
  return scores;
}

/// What dropout multiplies the thread's four weights in a row of the tile by. The stream is null
/// if there is no dropout.
REPRISE_DEVICE Float4 dropoutFactors(const uint32_t* stream, const TileOrigin& origin, int row) {
  if (!stream) return 1;
  const Constants& constants = origin.head.constants;
  uint32_t draw = (origin.first_key + threadColumn()) / Dropout::kDrawKeys;
  uint32_t kept = Dropout(stream, constants)
                      .keptBits(Dropout::rowOf(origin.head, origin.first_query + row), draw);
  Float4 factors;
#pragma unroll
  for (int c = 0; c < 4; ++c) factors[c] = kept >> c & 1 ? constants.keep_scale : 0;
  return factors;
}

/// What both gradient kernels keep in shared memory.
template <int kQueries, int kSize>
struct GradientTiles {
  PlainTile<kQueries, kSize> query;
  PlainTile<kQueries, kSize> output_grad;
  PlainTile<kPlainTileKeys, kSize> key;
  PlainTile<kPlainTileKeys, kSize> value;
  SharedWeights<kQueries> weights;
};

template <int kQueries>
struct ScoreGradients {
  /// After dropout.
  ThreadScores<kQueries> weights;
  /// weight * (dropout(output_grad . value) - mean_grad).
  ThreadScores<kQueries> grads;
};

/// `terms` are those of the thread's rows.
template <int kQueries, int kSize>
REPRISE_DEVICE ScoreGradients<kQueries> scoreGradients(const GradientTiles<kQueries, kSize>& tiles,
                                                       const QueryTerms* terms,
                                                       const TileOrigin& origin,
                                                       const uint32_t* stream) {
  ThreadScores<kQueries> scores = maskedScores(tiles.query, tiles.key, origin);
  ThreadScores<kQueries> grads =
      dotRows(tiles.output_grad, tiles.value, origin.head.constants.size);
#pragma unroll
  for (int r = 0; r < scores.kThreadRows; ++r) {
    Float4 factors = dropoutFactors(stream, origin, scores.row(r));
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      float weight = exp2((scores[r][c] - terms[r].logsumexp) * kLog2E);
      grads[r][c] = weight * fma(grads[r][c], factors[c], -terms[r].mean_grad);
      scores[r][c] = weight * factors[c];
    }
  }
  return {scores, grads};
}

}  // namespace reprise::cuda::attention
