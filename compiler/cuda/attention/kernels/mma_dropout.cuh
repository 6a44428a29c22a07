// Dropout's mask in the layout of a `WarpMatrix`.
//
// A lane holds four elements of each block, and a draw decides four, but not the same four. So each
// lane makes one draw per block, and lanes then trade the bits of a whole row of blocks at once. No
// word of Philox is computed twice or thrown away.
#pragma once

#include "compiler/cuda/attention/kernels/dropout.cuh"
#include "compiler/cuda/attention/kernels/mma_warp_matrix.cuh"

namespace reprise::cuda::attention {

/// Swaps a bit of the lane's index with a bit of the position in the word: the lanes that
/// `lane_bit` tells apart trade the bits that `position_bit`, 1 or 2, tells apart.
REPRISE_DEVICE uint32_t transposeBits(uint32_t bits, int lane_bit, int position_bit) {
  uint32_t low = position_bit == 1 ? 0x55555555 : 0x33333333;
  uint32_t other = shuffleXor(bits, lane_bit);
  return laneIndex() & lane_bit ? (bits & ~low) | (other >> position_bit & low)
                                : (bits & low) | (other << position_bit & ~low);
}

template <int kRows, int kColumns>
class KeptWeights {
 public:
  /// For a matrix of [queries, keys]. Two neighbouring lanes hold the keys of a draw, for two
  /// queries: one lane draws for each.
  static REPRISE_DEVICE KeptWeights ofQueries(const Dropout& dropout, uint32_t first_row,
                                              uint32_t first_key) {
    uint32_t lane = laneIndex();
    uint32_t row = first_row + laneRow(lane % 2);
    uint32_t draw = (first_key + laneColumn(0)) / Dropout::kDrawKeys;
    KeptWeights kept;
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
      uint32_t bits = 0;
#pragma unroll
      for (int n = 0; n < kColumns / 8; ++n) {
        bits |= dropout.keptBits(row + 16 * m, draw + 2 * n) << 4 * n;
      }
      kept.bits_[m] = transposeBits(bits, 1, 2);
    }
    return kept;
  }

  /// For a matrix of [keys, queries]. Four lanes, a quad apart, hold the keys of a draw, for each
  /// of the four elements of a block: one lane draws for each.
  static REPRISE_DEVICE KeptWeights ofKeys(const Dropout& dropout, uint32_t first_row,
                                           uint32_t first_key) {
    uint32_t element = laneIndex() / kQuadLanes % 4;
    uint32_t row = first_row + laneColumn(element % 2);
    uint32_t draw = (first_key + laneRow(element / 2)) / Dropout::kDrawKeys;
    KeptWeights kept;
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
      uint32_t bits = 0;
#pragma unroll
      for (int n = 0; n < kColumns / 8; ++n) {
        bits |= dropout.keptBits(row + 8 * n, draw + 4 * m) << 4 * n;
      }
      kept.bits_[m] = transposeBits(transposeBits(bits, kQuadLanes, 1), 2 * kQuadLanes, 2);
    }
    return kept;
  }

  /// Indexed like `WarpMatrix::at`.
  REPRISE_DEVICE bool at(int r, int c) const {
    return bits_[r / 2] & uint32_t{1} << (c / 2 * 4 + r % 2 * 2 + c % 2);
  }

 private:
  static_assert(kColumns <= 64, "A row of blocks must fit one word.");

  /// Bit 4 * n + i is for element i of block n.
  uint32_t bits_[kRows / 16];
};

}  // namespace reprise::cuda::attention
