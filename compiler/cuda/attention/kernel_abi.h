// What the attention kernels and the code that launches them agree on. Both compile this file.
#pragma once

#include <cstdint>

namespace reprise::cuda::attention {

inline constexpr int kWarpLanes = 32;
inline constexpr int kBlockWarps = 4;
inline constexpr int kBlockThreads = kBlockWarps * kWarpLanes;

/// The most that a block may have on sm_86, sm_89 and sm_120; other cards allow more.
inline constexpr int kMaxSharedBytes = 99 * 1024;

/// No kernel uses atomics, so each result has one owner and one order of summation. The price is
/// that both gradient kernels compute the scores.
enum class Kernel {
  /// A block owns queries of one head and steps through the keys.
  kForward,
  /// Likewise. It also fills the workspace with a `QueryTerms` for each query.
  kQueryGrad,
  /// A block owns keys of one group and steps through the queries of all the group's heads.
  kKeyValueGrad,
};

/// What the gradient of a score needs to know about the score's whole row.
struct alignas(8) QueryTerms {
  /// To base 2 in the tensor-core kernels. Plus infinity, which makes every weight zero, for a
  /// query that sees no key and for padding.
  float logsumexp;
  /// output . output_grad: the mean, under the softmax, of the weights' gradients.
  float mean_grad;
};

/// In elements.
struct Strides {
  int64_t batch;
  int64_t position;
  int64_t head;
};

/// How the blocks of a launch, all along x, share the work. A sequence is one head, or one group,
/// of one row of the batch.
struct Schedule {
  uint32_t sequences;
  uint32_t blocks_per_sequence;
  /// Sequences run in cohorts of this many, which the L2 cache can hold.
  uint32_t cohort_sequences;
};

/// Every kernel's last parameter.
struct Constants {
  Strides query, key, value, output;
  Strides query_grad, key_grad, value_grad, output_grad;
  Schedule schedule;
  int32_t queries;
  int32_t keys;
  int32_t heads;
  int32_t groups;
  int32_t size;
  /// The workspace is [batch, heads, padded_queries], in whole blocks of `Kernel::kQueryGrad`.
  int32_t padded_queries;
  float scale;
  /// 1 / (1 - dropout).
  float keep_scale;
  /// Dropout keeps a weight whose Philox word is greater.
  uint32_t last_dropped_word;
  int32_t is_causal;
  /// Only the plain kernels take both element types.
  int32_t is_bf16;
};
static_assert(sizeof(Constants) == 8 * sizeof(Strides) + 14 * sizeof(int32_t),
              "Padding would put unspecified bytes into programs.");

/// A block keeps `block_rows` positions of one side, queries or keys, and meets `step_rows`
/// positions of the other side at a time.
struct Tiling {
  int block_rows = 0;
  int step_rows = 0;
  int shared_bytes = 0;
};

//===------------------------------------------------------------------------------------------===//
// Tensor-core kernels
//===------------------------------------------------------------------------------------------===//

/// What one lane copies at a time, and one row of a matrix of `ldmatrix`.
inline constexpr int kChunkBytes = 16;
inline constexpr int kChunkElements = 8;

/// Head sizes are padded to the next multiple of the step.
inline constexpr int kTensorCoreSizeStep = 32;
inline constexpr int kMaxTensorCoreSize = 128;

/// A row in shared memory is an odd number of chunks long, so that the same chunk of eight
/// successive rows covers all 32 banks. Unlike a swizzle, padding suits rows of any length and
/// leaves every address a constant away from one register.
constexpr int tensorCorePitchBytes(int padded_size) {
  return (padded_size / kChunkElements + 1) * kChunkBytes;
}

/// Warps own 32 rows wherever registers and shared memory allow. With 16, each fragment read from
/// shared memory feeds half as many `mma`, and those reads become the limit.
constexpr Tiling tensorCoreTiling(Kernel kernel, int padded_size) {
  Tiling tiling;
  switch (kernel) {
    case Kernel::kForward:
      tiling = padded_size <= 64 ? Tiling{128, 64} : Tiling{128, 32};
      break;
    case Kernel::kQueryGrad:
      tiling = padded_size <= 96 ? Tiling{128, 32} : Tiling{64, 32};
      break;
    case Kernel::kKeyValueGrad:
      tiling = padded_size <= 64 ? Tiling{128, 32} : Tiling{64, 32};
      break;
  }
  // One or two tensors stay for the whole kernel, and two pass through two stages each.
  int rows = (kernel == Kernel::kForward ? 1 : 2) * tiling.block_rows + 4 * tiling.step_rows;
  tiling.shared_bytes = rows * tensorCorePitchBytes(padded_size);
  if (kernel == Kernel::kKeyValueGrad) {
    tiling.shared_bytes += 2 * tiling.step_rows * static_cast<int>(sizeof(QueryTerms));
  }
  return tiling;
}

//===------------------------------------------------------------------------------------------===//
// Plain kernels
//===------------------------------------------------------------------------------------------===//

/// All three kernels work on tiles of scores of this many keys by `plainTileQueries`.
inline constexpr int kPlainTileKeys = 32;
inline constexpr int kPlainWeightsPitch = kPlainTileKeys + 4;

/// As many as give each thread 32 elements of the output.
constexpr int plainTileQueries(int padded_size) { return 32 * kBlockThreads / padded_size; }

/// Where a row starts in shared memory, in floats. Neighbouring threads read rows that are four
/// apart, so every fourth row moves on by four banks.
constexpr int plainRowOffset(int row, int padded_size) { return row * padded_size + row / 4 * 4; }

constexpr Tiling plainTiling(Kernel kernel, int padded_size) {
  int queries = plainTileQueries(padded_size);
  int rows = (kernel == Kernel::kForward ? 1 : 2) * queries + 2 * kPlainTileKeys;
  int bytes = 4 * (plainRowOffset(rows, padded_size) + queries * kPlainWeightsPitch);
  return kernel == Kernel::kKeyValueGrad ? Tiling{kPlainTileKeys, queries, bytes}
                                         : Tiling{queries, kPlainTileKeys, bytes};
}

}  // namespace reprise::cuda::attention
