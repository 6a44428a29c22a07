// A matmul as cuBLASLt's descriptors state it: D = alpha op(A) op(B) + beta C + bias.
#pragma once

#include <cublasLt.h>

#include <array>
#include <cstdint>

#include "tests/cuda/simulator/machine/global_memory.h"

namespace reprise::simulator {

// Attributes have the types that cublasLt.h documents, since their sizes are checked.

struct Layout {
  cudaDataType type;
  uint64_t rows;
  uint64_t columns;
  int64_t leading_dimension;
  int32_t order = CUBLASLT_ORDER_COL;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  bool operator==(const Layout&) const = default;
};

struct Operation {
  int32_t transpose_a = CUBLAS_OP_N;
  int32_t transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  uint64_t bias = 0;
  /// Negative for the type of D.
  int32_t bias_type = -1;
};

enum MatrixName { kA, kB, kC, kD, kMatrices };

struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, kMatrices> alignment_bytes = {256, 256, 256, 256};
};

struct Problem {
  Operation operation;
  std::array<Layout, kMatrices> layouts;
};

struct Matmul : Problem {
  float alpha;
  float beta;
  std::array<uint64_t, kMatrices> addresses;
  uint64_t workspace;
  uint64_t workspace_bytes;
};

/// Faults unless the real library has an algorithm for `problem`, and all that `preference` allows
/// sum in f32.
void checkProblem(const Problem& problem, const Preference& preference);
/// Faults unless the operands keep every promise that the heuristic was given.
void checkOperands(const Matmul& matmul, const Preference& preference, GlobalMemory& memory);

/// Sums in f32, in the order of k.
void execute(const Matmul& matmul, GlobalMemory& memory);

constexpr uint64_t elementBytes(cudaDataType type) { return type == CUDA_R_32F ? 4 : 2; }

}  // namespace reprise::simulator
