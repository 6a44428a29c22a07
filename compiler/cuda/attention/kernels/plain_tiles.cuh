// The parts of the plain kernels: tiles of f32 in shared memory, and their products.
//
// A block is 16 teams of 8 threads. A team owns successive rows of a matrix, and each of its
// threads owns four successive columns of every 32, which for scores are the keys of one draw.
#pragma once

#include "compiler/cuda/attention/kernels/dropout.cuh"
#include "compiler/cuda/attention/kernels/ptx.cuh"
#include "compiler/cuda/attention/kernels/work.cuh"

namespace reprise::cuda::attention {

inline constexpr int kTeamThreads = 8;
inline constexpr int kTeams = kBlockThreads / kTeamThreads;
inline constexpr int kTeamColumns = 4 * kTeamThreads;
static_assert(kPlainTileKeys == kTeamColumns && Dropout::kDrawKeys == 4);

REPRISE_DEVICE int teamIndex() { return threadIndex() / kTeamThreads; }
/// The first of the thread's four columns.
REPRISE_DEVICE int threadColumn() { return threadIndex() % kTeamThreads * 4; }

REPRISE_DEVICE float widen(float x) { return x; }
REPRISE_DEVICE float widen(Bf16 x) { return lowBf16(x.bits); }
REPRISE_DEVICE void assign(float& target, float x) { target = x; }
REPRISE_DEVICE void assign(Bf16& target, float x) { target.bits = packBf16(x, 0); }

/// Calls `visit` with a value of the tensors' element type. Only loads and stores depend on it,
/// which is not worth a second set of kernels.
REPRISE_DEVICE void withElementType(const Constants& constants, auto visit) {
  if (constants.is_bf16) {
    visit(Bf16());
  } else {
    visit(float());
  }
}

template <int kRows, int kSize>
struct PlainTile {
  /// The whole block fills the tile from `first_position` on, with zeros where the view ends.
  /// Elements move one by one, so nothing need be aligned.
  REPRISE_DEVICE void load(const void* tensor, const HeadView& view, int first_position,
                           const Constants& constants) {
    // A warp takes four successive rows at a time, which lie one after the other in the tile.
    int first_row = threadIndex() / kWarpLanes * 4;
    auto load_rows = [&]<typename Element>(Element) {
#pragma unroll 2
      for (int rows = 0; rows < kRows; rows += 4 * kBlockWarps) {
        int position = first_position + first_row + rows;
        const auto* source =
            static_cast<const Element*>(tensor) + view.offsetOf(position, laneIndex());
        float* target = elements + plainRowOffset(first_row + rows, kSize) + laneIndex();
#pragma unroll
        for (int row = 0; row < 4; ++row, source += view.stride) {
#pragma unroll
          for (int column = 0; column < kSize; column += kWarpLanes) {
            bool is_held = view.holds(position + row, laneIndex() + column);
            target[row * kSize + column] = widen(is_held ? source[column] : Element());
          }
        }
      }
    };
    withElementType(constants, load_rows);
  }

  REPRISE_DEVICE Float4 fourAt(int row, int column) const {
    return loadFour(elements + plainRowOffset(row, kSize) + column);
  }

  alignas(Float4) float elements[plainRowOffset(kRows, kSize)];
};

/// The thread's part of a matrix of [kRows, kColumns].
template <int kRows, int kColumns>
struct ThreadMatrix {
  static constexpr int kThreadRows = kRows / kTeams;
  static constexpr int kThreadFours = kColumns / kTeamColumns;

  /// The row of the matrix that is the thread's `r`th.
  static REPRISE_DEVICE int row(int r) { return teamIndex() * kThreadRows + r; }

  REPRISE_DEVICE void scaleRow(int r, float factor) {
#pragma unroll
    for (Float4& four : fours[r]) four *= factor;
  }

  /// Writes `factor` times what lies within the view.
  REPRISE_DEVICE void store(float factor, void* tensor, const HeadView& view, int first_position,
                            const Constants& constants) const {
    withElementType(constants, [&]<typename Element>(Element) {
#pragma unroll
      for (int r = 0; r < kThreadRows; ++r) {
        int position = first_position + row(r);
        Element* target = static_cast<Element*>(tensor) + view.offsetOf(position, threadColumn());
#pragma unroll
        for (int c = 0; c < 4 * kThreadFours; ++c) {
          int distance = c / 4 * kTeamColumns + c % 4;
          if (view.holds(position, threadColumn() + distance)) {
            assign(target[distance], factor * fours[r][c / 4][c % 4]);
          }
        }
      }
    });
  }

  Float4 fours[kThreadRows][kThreadFours] = {};
};

/// The thread's part of a tile of [queries, keys].
template <int kQueries>
struct ThreadScores : ThreadMatrix<kQueries, kPlainTileKeys> {
  REPRISE_DEVICE Float4& operator[](int r) { return this->fours[r][0]; }
};

/// lhs * rhs', over their first `size` columns.
template <int kQueries, int kSize>
REPRISE_DEVICE ThreadScores<kQueries> dotRows(const PlainTile<kQueries, kSize>& lhs,
                                              const PlainTile<kPlainTileKeys, kSize>& rhs,
                                              int size) {
  ThreadScores<kQueries> product;
#pragma nounroll
  for (int column = 0; column < size; column += 4) {
    Float4 b[4];
#pragma unroll
    for (int c = 0; c < 4; ++c) b[c] = rhs.fourAt(threadColumn() + c, column);
#pragma unroll
    for (int r = 0; r < product.kThreadRows; ++r) {
      Float4 a = lhs.fourAt(product.row(r), column);
#pragma unroll
      for (int i = 0; i < 4; ++i) product[r] += a[i] * Float4{b[0][i], b[1][i], b[2][i], b[3][i]};
    }
  }
  return product;
}

/// A tile of [queries, keys] in shared memory, where every thread can read it.
template <int kQueries>
struct SharedWeights {
  REPRISE_DEVICE void store(ThreadScores<kQueries> weights) {
#pragma unroll
    for (int r = 0; r < weights.kThreadRows; ++r) {
      storeFour(&at[weights.row(r)][threadColumn()], weights[r]);
    }
  }

  REPRISE_DEVICE Float4 fourKeys(int query, int first_key) const {
    return loadFour(&at[query][first_key]);
  }

  REPRISE_DEVICE Float4 fourQueries(int key, int first_query) const {
    const auto* rows = at + first_query;
    return {rows[0][key], rows[1][key], rows[2][key], rows[3][key]};
  }

  alignas(Float4) float at[kQueries][kPlainWeightsPitch];
};

/// sum += weights[kRows, kInner] * rows. `four_weights(row, inner)` gives four successive weights.
template <int kRows, int kSize, int kInner>
REPRISE_DEVICE void addWeightedRows(ThreadMatrix<kRows, kSize>& sum,
                                    const PlainTile<kInner, kSize>& rows, auto four_weights) {
#pragma nounroll
  for (int inner = 0; inner < kInner; inner += 4) {
    Float4 weights[ThreadMatrix<kRows, kSize>::kThreadRows];
#pragma unroll
    for (int r = 0; r < sum.kThreadRows; ++r) weights[r] = four_weights(sum.row(r), inner);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int f = 0; f < sum.kThreadFours; ++f) {
        Float4 four = rows.fourAt(inner + i, threadColumn() + f * kTeamColumns);
#pragma unroll
        for (int r = 0; r < sum.kThreadRows; ++r) sum.fours[r][f] += weights[r][i] * four;
      }
    }
  }
}

}  // namespace reprise::cuda::attention
