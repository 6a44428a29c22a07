// Tiles of bf16 in shared memory, and their way from and to global memory.
#pragma once

#include "compiler/cuda/attention/kernels/ptx.cuh"
#include "compiler/cuda/attention/kernels/work.cuh"

namespace reprise::cuda::attention {

/// One position of one head. Columns from the true size up to `kSize` hold zeros.
template <int kSize>
struct SharedRow {
  Chunk chunks[tensorCorePitchBytes(kSize) / kChunkBytes];
};

/// A thread's way down a view whose chunks `kThreads` threads share. It carries its address from
/// tile to tile, so that a row costs one addition.
///
/// Shared memory serves eight lanes' chunks at once, so eight lanes take 128 bytes of one row. If
/// rows do not divide so, they take 64 bytes each of two rows that are four apart, which the odd
/// pitch puts in opposite halves of the banks.
template <int kSize, int kThreads = kBlockThreads>
class TileCursor {
 public:
  REPRISE_DEVICE TileCursor(const Bf16* tensor, const HeadView& view, int first_position)
      : address_(globalAddress(tensor + view.offsetOf(first_position + firstRow(), firstColumn()))),
        pass_bytes_(kPassRows * view.stride * sizeof(Bf16)),
        rows_left_(view.positions - first_position - firstRow()),
        last_rows_left_(firstColumn() + kSize - kPassColumns < view.size ? rows_left_ : 0) {}

  /// Starts to fill `tile` with the next rows, and with zeros where the view ends.
  template <int kRows>
  REPRISE_DEVICE void startCopyTo(SharedRow<kSize> (&tile)[kRows]) {
    pass<kRows>([&](int row, int chunk, uint64_t address, bool is_within_view) {
      startCopy(&tile[row].chunks[chunk], address, is_within_view);
    });
  }

  /// Overwrites the next rows, as far as the view goes.
  template <int kRows>
  REPRISE_DEVICE void storeFrom(const SharedRow<kSize>* tile) {
    pass<kRows>([&](int row, int chunk, uint64_t address, bool is_within_view) {
      Chunk contents = tile[row].chunks[chunk];
      if (is_within_view) storeChunk(address, contents);
    });
  }

 private:
  static constexpr int kRowChunks = kSize / kChunkElements;
  static constexpr int kRowThreads = kRowChunks % 8 == 0 ? 8 : 4;
  static constexpr int kPassRows = kThreads / kRowThreads;
  static constexpr int kPassColumns = kRowThreads * kChunkElements;
  static_assert(kSize % kPassColumns == 0 && kPassColumns >= kTensorCoreSizeStep);

  static REPRISE_DEVICE int firstRow() {
    uint32_t thread = threadIndex() % kThreads;
    return kRowThreads == 8 ? thread / 8 : thread / 32 * 8 + thread / 8 % 4 + (thread & 4);
  }
  static REPRISE_DEVICE int firstChunk() { return threadIndex() % kRowThreads; }
  static REPRISE_DEVICE int firstColumn() { return firstChunk() * kChunkElements; }

  template <int kRows>
  REPRISE_DEVICE void pass(auto visit) {
    static_assert(kRows % kPassRows == 0);
#pragma unroll
    for (int rows = 0; rows < kRows; rows += kPassRows) {
#pragma unroll
      for (int chunks = 0; chunks < kRowChunks; chunks += kRowThreads) {
        visit(firstRow() + rows, firstChunk() + chunks, address_ + chunks * kChunkBytes,
              rows < (chunks + kRowThreads == kRowChunks ? last_rows_left_ : rows_left_));
      }
      address_ += pass_bytes_;
    }
    rows_left_ -= kRows;
    last_rows_left_ -= kRows;
  }

  uint64_t address_;
  int64_t pass_bytes_;
  int rows_left_;
  /// For the last chunk of the thread in a row, which alone can be padding.
  int last_rows_left_;
};

/// The block starts to fill `tile` from `first_position` on.
template <int kSize, int kRows>
REPRISE_DEVICE void startTileCopy(SharedRow<kSize> (&tile)[kRows], const Bf16* tensor,
                                  const HeadView& view, int first_position) {
  TileCursor<kSize>(tensor, view, first_position).startCopyTo(tile);
}

}  // namespace reprise::cuda::attention
