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

/// `kThreads` threads share the chunks of `kRows` rows of a tensor. Calls
/// `visit(row, chunk, global_address, is_within_view)` for each chunk of this one.
///
/// Shared memory serves eight lanes' chunks at once, so eight lanes take 128 bytes of one row. If
/// rows do not divide so, they take 64 bytes each of two rows that are four apart, which the odd
/// pitch puts in opposite halves of the banks.
template <int kRows, int kSize, int kThreads>
REPRISE_DEVICE void forEachChunk(const Bf16* tensor, const HeadView& view, int first_position,
                                 auto visit) {
  constexpr int kRowChunks = kSize / kChunkElements;
  constexpr int kRowThreads = kRowChunks % 8 == 0 ? 8 : 4;
  constexpr int kPassRows = kThreads / kRowThreads;
  static_assert(kRowChunks % kRowThreads == 0 && kRows % kPassRows == 0);

  uint32_t thread = threadIndex() % kThreads;
  int row = kRowThreads == 8 ? thread / 8 : thread / 32 * 8 + thread / 8 % 4 + (thread & 4);
  int chunk = thread % kRowThreads;
  int64_t stride_bytes = view.stride * sizeof(Bf16);
  // Only the second term changes from step to step, and it is the same for all lanes.
  uint64_t address = advance(globalAddress(tensor + view.offsetOf(row, chunk * kChunkElements)),
                             first_position * stride_bytes);
  int rows_left = view.positions - first_position - row;
#pragma unroll
  for (int rows = 0; rows < kRows; rows += kPassRows) {
#pragma unroll
    for (int chunks = 0; chunks < kRowChunks; chunks += kRowThreads) {
      visit(row + rows, chunk + chunks, address + chunks * kChunkBytes,
            rows < rows_left && (chunk + chunks) * kChunkElements < view.size);
    }
    address = advance(address, kPassRows * stride_bytes);
  }
}

/// The block starts to fill `tile` from `first_position` on, with zeros where the view ends.
template <int kSize, int kRows>
REPRISE_DEVICE void startTileCopy(SharedRow<kSize> (&tile)[kRows], const Bf16* tensor,
                                  const HeadView& view, int first_position) {
  forEachChunk<kRows, kSize, kBlockThreads>(
      tensor, view, first_position, [&](int row, int chunk, uint64_t address, bool is_within_view) {
        startCopy(&tile[row].chunks[chunk], address, is_within_view);
      });
}

/// The warp writes what lies within the view of `kRows` rows.
template <int kRows, int kSize>
REPRISE_DEVICE void storeWarpTile(const SharedRow<kSize>* tile, Bf16* tensor, const HeadView& view,
                                  int first_position) {
  forEachChunk<kRows, kSize, kWarpLanes>(
      tensor, view, first_position, [&](int row, int chunk, uint64_t address, bool is_within_view) {
        Chunk contents = tile[row].chunks[chunk];
        if (is_within_view) storeChunk(address, contents);
      });
}

}  // namespace reprise::cuda::attention
