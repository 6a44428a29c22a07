// The instructions that the kernels need, in place of the toolkit's headers.
#pragma once

#include <cstdint>

#include "compiler/cuda/attention/kernel_abi.h"

#define REPRISE_DEVICE __attribute__((device, always_inline)) inline
/// Asks for few enough registers that a multiprocessor holds `min_blocks` blocks.
#define REPRISE_KERNEL(min_blocks) \
  extern "C" __attribute__((global, launch_bounds(kBlockThreads, min_blocks)))

namespace reprise::cuda::attention {

extern "C" __attribute__((shared, aligned(128))) char attention_shared[];

inline constexpr float kInfinity = __builtin_inff();
inline constexpr float kLog2E = 1.4426950408889634f;
inline constexpr float kLn2 = 0.6931471805599453f;

using Float4 = float __attribute__((ext_vector_type(4)));
/// Eight bf16, moved by one instruction.
using Chunk = uint32_t __attribute__((ext_vector_type(4)));

struct Bf16 {
  uint16_t bits;
};

// Threads

inline constexpr uint32_t kAllLanes = 0xFFFFFFFF;

REPRISE_DEVICE uint32_t blockIndex() { return __nvvm_read_ptx_sreg_ctaid_x(); }
REPRISE_DEVICE int threadIndex() { return __nvvm_read_ptx_sreg_tid_x(); }
REPRISE_DEVICE int laneIndex() { return threadIndex() % kWarpLanes; }

/// The shuffle tells ptxas that branches on the result cannot split a warp.
REPRISE_DEVICE int uniformWarpIndex() {
  return __nvvm_shfl_sync_idx_i32(kAllLanes, threadIndex() / kWarpLanes, 0, kWarpLanes - 1);
}

REPRISE_DEVICE void syncBlock() { __syncthreads(); }
REPRISE_DEVICE void syncWarp() { __nvvm_bar_warp_sync(kAllLanes); }
REPRISE_DEVICE uint32_t ballot(bool vote) { return __nvvm_vote_ballot_sync(kAllLanes, vote); }

REPRISE_DEVICE int fromLane(int value, int lane) {
  return __nvvm_shfl_sync_idx_i32(kAllLanes, value, lane, kWarpLanes - 1);
}

REPRISE_DEVICE uint32_t shuffleXor(uint32_t value, int lane_bits) {
  return __nvvm_shfl_sync_bfly_i32(kAllLanes, value, lane_bits, kWarpLanes - 1);
}
REPRISE_DEVICE float shuffleXor(float value, int lane_bits) {
  return __nvvm_shfl_sync_bfly_f32(kAllLanes, value, lane_bits, kWarpLanes - 1);
}

// Arithmetic

REPRISE_DEVICE int min(int a, int b) { return a < b ? a : b; }
REPRISE_DEVICE int max(int a, int b) { return a < b ? b : a; }
REPRISE_DEVICE float max(float a, float b) { return __builtin_fmaxf(a, b); }
REPRISE_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

// One instruction each, good to 22 bits.
REPRISE_DEVICE float exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
REPRISE_DEVICE float log2(float x) { return __nvvm_lg2_approx_ftz_f(x); }
REPRISE_DEVICE float reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }

struct WideProduct {
  uint32_t low;
  uint32_t high;
};

/// Spelled in C++, this becomes a 64-bit multiplication, and costs an extra instruction.
REPRISE_DEVICE WideProduct multiplyWide(uint32_t a, uint32_t b) {
  WideProduct product;
  asm("{ .reg .b64 wide; mul.wide.u32 wide, %2, %3; mov.b64 {%0, %1}, wide; }"
      : "=r"(product.low), "=r"(product.high)
      : "r"(a), "r"(b));
  return product;
}

/// Over each run of `kLanes` lanes, all of which get the same bits.
template <int kLanes>
REPRISE_DEVICE float sumOverLanes(float x) {
#pragma unroll
  for (int bit = 1; bit < kLanes; bit *= 2) x += shuffleXor(x, bit);
  return x;
}

template <int kLanes>
REPRISE_DEVICE float maxOverLanes(float x) {
#pragma unroll
  for (int bit = 1; bit < kLanes; bit *= 2) x = max(x, shuffleXor(x, bit));
  return x;
}

REPRISE_DEVICE int minOverWarp(int x) { return __nvvm_redux_sync_min(x, kAllLanes); }
REPRISE_DEVICE int maxOverWarp(int x) { return __nvvm_redux_sync_max(x, kAllLanes); }

/// Rounds both to the nearest bf16.
REPRISE_DEVICE uint32_t packBf16(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
REPRISE_DEVICE float lowBf16(uint32_t pair) { return __builtin_bit_cast(float, pair << 16); }
REPRISE_DEVICE float highBf16(uint32_t pair) {
  return __builtin_bit_cast(float, pair & 0xFFFF0000);
}

// Memory and tensor cores

REPRISE_DEVICE uint32_t sharedAddress(const void* pointer) {
  using SharedPointer = const __attribute__((address_space(3))) void*;
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>((SharedPointer)pointer));
}

REPRISE_DEVICE uint64_t globalAddress(const void* pointer) {
  using GlobalPointer = const __attribute__((address_space(1))) void*;
  return reinterpret_cast<uintptr_t>((GlobalPointer)pointer);
}

REPRISE_DEVICE void storeChunk(uint64_t global_address, Chunk chunk) {
  *reinterpret_cast<__attribute__((address_space(1))) Chunk*>(global_address) = chunk;
}

/// In one instruction. Clang splits a vector whose elements are used singly, and the four narrow
/// loads conflict in the banks.
REPRISE_DEVICE Float4 loadFour(const float* shared) {
  float x, y, z, w;
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(x), "=f"(y), "=f"(z), "=f"(w)
               : "r"(sharedAddress(shared))
               : "memory");
  return {x, y, z, w};
}

REPRISE_DEVICE void storeFour(float* shared, Float4 four) {
  asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "r"(sharedAddress(shared)), "f"(four.x), "f"(four.y), "f"(four.z), "f"(four.w)
               : "memory");
}

/// Starts to copy a chunk from global memory, around the L1 cache. Unless `is_present`, it reads
/// nothing and writes zeros.
REPRISE_DEVICE void startCopy(void* shared, uint64_t global_address, bool is_present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(sharedAddress(shared)), "l"(global_address), "r"(is_present ? kChunkBytes : 0)
               : "memory");
}

/// Afterwards every thread sees every copy of the block, and none still reads an earlier one.
REPRISE_DEVICE void finishCopies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  syncBlock();
}

/// Four 8x8 matrices of bf16. Lane l holds row l / 4, columns 2 * (l % 4) and the next, of each.
struct Matrices {
  uint32_t pairs[4];
};

/// Lane l gives the address of row l % 8 of matrix l / 8.
REPRISE_DEVICE Matrices loadMatrices(const void* shared_row) {
  Matrices m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.pairs[0]), "=r"(m.pairs[1]), "=r"(m.pairs[2]), "=r"(m.pairs[3])
               : "r"(sharedAddress(shared_row))
               : "memory");
  return m;
}

/// Likewise, but transposes each matrix.
REPRISE_DEVICE Matrices loadMatricesTransposed(const void* shared_row) {
  Matrices m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.pairs[0]), "=r"(m.pairs[1]), "=r"(m.pairs[2]), "=r"(m.pairs[3])
               : "r"(sharedAddress(shared_row))
               : "memory");
  return m;
}

/// sum[16, 8] += a[16, 16] * b[8, 16]'.
///
/// `a` is its top left, bottom left, top right and bottom right quarter, and `b` its two halves,
/// all laid out as `Matrices`. So is `sum`: elements 0 and 1 are of its top half.
REPRISE_DEVICE void mma(float (&sum)[4], const Matrices& a, uint32_t b_left, uint32_t b_right) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b_left),
        "r"(b_right));
}

}  // namespace reprise::cuda::attention
