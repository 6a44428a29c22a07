// A matrix of f32 in the registers of a warp, and the two products that attention is made of.
#pragma once

#include "compiler/cuda/attention/kernels/mma_tiles.cuh"
#include "compiler/cuda/attention/kernels/ptx.cuh"

namespace reprise::cuda::attention {

/// Four neighbouring lanes, a quad, hold a row between them: two of every eight columns each.
inline constexpr int kQuadLanes = 4;

/// The row of the matrix that is the lane's `r`th.
REPRISE_DEVICE int laneRow(int r) { return laneIndex() / kQuadLanes + 8 * r; }

/// The column of the matrix that is the lane's `c`th.
REPRISE_DEVICE int laneColumn(int c) { return laneIndex() % kQuadLanes * 2 + (c / 2 * 8 + c % 2); }

/// Blocks of 16 by 8, each laid out as `mma` lays out its sum.
template <int kRows, int kColumns>
struct WarpMatrix {
  static constexpr int kLaneRows = kRows / 8;
  static constexpr int kLaneColumns = kColumns / kQuadLanes;

  /// The element at `laneRow(r)` and `laneColumn(c)`.
  REPRISE_DEVICE float& at(int r, int c) { return blocks[r / 2][c / 2][r % 2 * 2 + c % 2]; }
  REPRISE_DEVICE float at(int r, int c) const { return blocks[r / 2][c / 2][r % 2 * 2 + c % 2]; }

  /// `at(r, c)` and `at(r, c + 1)` as bf16.
  REPRISE_DEVICE uint32_t pairAt(int r, int c) const { return packBf16(at(r, c), at(r, c + 1)); }

  /// Calls `visit(element, r, c)`.
  REPRISE_DEVICE void forEach(auto visit) {
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
#pragma unroll
      for (int r = 0; r < kLaneRows; ++r) visit(at(r, c), r, c);
    }
  }

  float blocks[kRows / 16][kColumns / 8][4] = {};
};

/// Adds a[kRows, 16] * b[16, 16]' to 16 columns of `sum`. The quarters of `b` are in reading order.
template <int kRows, int kColumns>
REPRISE_DEVICE void mmaColumns(WarpMatrix<kRows, kColumns>& sum, int first_column,
                               const Matrices (&a)[kRows / 16], const Matrices& b) {
#pragma unroll
  for (int m = 0; m < kRows / 16; ++m) {
    mma(sum.blocks[m][first_column / 8], a[m], b.pairs[0], b.pairs[1]);
    mma(sum.blocks[m][first_column / 8 + 1], a[m], b.pairs[2], b.pairs[3]);
  }
}

/// lhs[kRows, kSize] * rhs[kColumns, kSize]', such as the scores of queries and keys.
template <int kRows, int kSize, int kColumns>
REPRISE_DEVICE WarpMatrix<kRows, kColumns> dotRows(const SharedRow<kSize>* lhs,
                                                   const SharedRow<kSize> (&rhs)[kColumns]) {
  uint32_t lane = laneIndex();
  // Of each 16 by 16 piece, `lhs` yields its quarters down the columns and `rhs` along the rows.
  const SharedRow<kSize>* lhs_row = lhs + lane % 16;
  const SharedRow<kSize>* rhs_row = rhs + (lane % 8 + lane / 16 * 8);
  uint32_t lhs_chunk = lane / 16;
  uint32_t rhs_chunk = lane / 8 % 2;

  WarpMatrix<kRows, kColumns> product;
#pragma unroll
  for (int chunk = 0; chunk < kSize / kChunkElements; chunk += 2) {
    Matrices a[kRows / 16];
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
      a[m] = loadMatrices(lhs_row[16 * m].chunks + lhs_chunk + chunk);
    }
#pragma unroll
    for (int column = 0; column < kColumns; column += 16) {
      mmaColumns(product, column, a, loadMatrices(rhs_row[column].chunks + rhs_chunk + chunk));
    }
  }
  return product;
}

/// sum += weights[kRows, kInner] * rows[kInner, kSize], with the weights rounded to bf16. Two
/// blocks of a sum have the layout of one left operand, so the weights never leave their lanes.
template <int kRows, int kSize, int kInner>
REPRISE_DEVICE void addWeightedRows(WarpMatrix<kRows, kSize>& sum,
                                    const WarpMatrix<kRows, kInner>& weights,
                                    const SharedRow<kSize> (&rows)[kInner]) {
  uint32_t lane = laneIndex();
  // Quarters that are taken down the columns and transposed are the transpose in reading order.
  const SharedRow<kSize>* lane_row = rows + lane % 16;
  uint32_t lane_chunk = lane / 16;
#pragma unroll
  for (int inner = 0; inner < kInner; inner += 16) {
    Matrices a[kRows / 16];
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
      int r = 2 * m;
      int c = inner / kQuadLanes;
      a[m] = {weights.pairAt(r, c), weights.pairAt(r + 1, c), weights.pairAt(r, c + 2),
              weights.pairAt(r + 1, c + 2)};
    }
#pragma unroll
    for (int column = 0; column < kSize; column += 16) {
      const Chunk* chunk = lane_row[inner].chunks + lane_chunk + column / kChunkElements;
      mmaColumns(sum, column, a, loadMatricesTransposed(chunk));
    }
  }
}

/// Writes `matrix` as bf16. It passes through `staging`, rows that no other warp uses, so that each
/// lane stores whole chunks.
template <int kRows, int kSize>
REPRISE_DEVICE void storeMatrix(const WarpMatrix<kRows, kSize>& matrix, SharedRow<kSize>* staging,
                                Bf16* tensor, const HeadView& view, int first_position) {
#pragma unroll
  for (int r = 0; r < matrix.kLaneRows; ++r) {
    auto* pairs = reinterpret_cast<uint32_t*>(staging + laneRow(r)) + laneIndex() % kQuadLanes;
#pragma unroll
    for (int c = 0; c < matrix.kLaneColumns; c += 2)
      pairs[c / 2 * kQuadLanes] = matrix.pairAt(r, c);
  }
  syncWarp();
  TileCursor<kSize, kWarpLanes>(tensor, view, first_position).template storeFrom<kRows>(staging);
}

}  // namespace reprise::cuda::attention
