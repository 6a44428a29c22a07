// The parts of the plain kernels: tiles of f32 in shared memory, and products by fused
// multiply-add.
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
    withElementType(constants, [&]<typename Element>(Element) {
    // Enough loads in flight to cover the latency of global memory.
#pragma unroll 8
      for (uint32_t pass = 0; pass < kRows * kSize / kBlockThreads; ++pass) {
        uint32_t index = pass * kBlockThreads + threadIndex();
        int row = index / kSize;
        int column = index % kSize;
        Element element = {};
        if (view.holds(first_position + row, column)) {
          element =
              static_cast<const Element*>(tensor)[view.offsetOf(first_position + row, column)];
        }
        elements[plainRowOffset(row, kSize) + column] = widen(element);
      }
    });
  }

  REPRISE_DEVICE Float4 fourAt(int row, int column) const {
    return *reinterpret_cast<const Float4*>(elements + plainRowOffset(row, kSize) + column);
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
#pragma unroll 2
  for (int column = 0; column < size; column += 4) {
#pragma unroll
    for (int r = 0; r < product.kThreadRows; ++r) {
      Float4 a = lhs.fourAt(product.row(r), column);
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        Float4 b = rhs.fourAt(threadColumn() + c, column);
#pragma unroll
        for (int i = 0; i < 4; ++i) product[r][c] = fma(a[i], b[i], product[r][c]);
      }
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
      *reinterpret_cast<Float4*>(&at[weights.row(r)][threadColumn()]) = weights[r];
    }
  }

  alignas(Float4) float at[kQueries][kPlainWeightsPitch];
};

/// Adds `weight(row, inner) * rows[inner]`, for every `inner`, to each row of `sum`.
template <int kRows, int kSize, int kInner>
REPRISE_DEVICE void addWeightedRows(ThreadMatrix<kRows, kSize>& sum,
                                    const PlainTile<kInner, kSize>& rows, auto weight) {
#pragma unroll 4
  for (int inner = 0; inner < kInner; ++inner) {
#pragma unroll
    for (int f = 0; f < sum.kThreadFours; ++f) {
      Float4 four = rows.fourAt(inner, threadColumn() + f * kTeamColumns);
#pragma unroll
      for (int r = 0; r < sum.kThreadRows; ++r) sum.fours[r][f] += weight(sum.row(r), inner) * four;
    }
  }
}

}  // namespace reprise::cuda::attention
