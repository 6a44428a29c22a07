// What cuBLASLt refuses, and what it would accept and then get wrong.

#include <algorithm>
#include <bit>

#include "tests/cuda/simulator/cublaslt/matmul.h"
#include "tests/cuda/simulator/fault.h"

namespace reprise::simulator {
namespace {

constexpr const char* kNames[] = {"A", "B", "C", "D"};

struct Extent {
  const char* name;
  uint64_t address;
  uint64_t bytes;
};

/// The length of the lines that the leading dimension separates, and their number.
std::array<uint64_t, 2> linesOf(const Layout& layout) {
  if (layout.order == CUBLASLT_ORDER_COL) return {layout.rows, layout.columns};
  return {layout.columns, layout.rows};
}

uint64_t spanBytes(const Layout& layout) {
  const auto [length, lines] = linesOf(layout);
  return elementBytes(layout.type) * ((layout.batch - 1) * layout.batch_stride +
                                      (lines - 1) * layout.leading_dimension + length);
}

void checkLayout(const char* name, const Layout& layout) {
  if (layout.type != CUDA_R_32F && layout.type != CUDA_R_16BF) {
    fail(CUDA_ERROR_NOT_SUPPORTED, name, " is neither f32 nor bf16");
  }
  if (layout.order != CUBLASLT_ORDER_COL && layout.order != CUBLASLT_ORDER_ROW) {
    fail(CUDA_ERROR_NOT_SUPPORTED, name, " is in neither column nor row order");
  }
  if (std::min(layout.rows, layout.columns) == 0 || layout.batch < 1 || layout.batch_stride < 0) {
    fail(CUDA_ERROR_INVALID_VALUE, name, " is empty or has a negative stride");
  }
  if (std::max<uint64_t>({layout.rows, layout.columns,
                          static_cast<uint64_t>(layout.leading_dimension)}) > INT32_MAX) {
    fail(CUDA_ERROR_NOT_SUPPORTED, name, " has a dimension beyond 31 bits");
  }
  if (static_cast<uint64_t>(layout.leading_dimension) < linesOf(layout)[0]) {
    fail(CUDA_ERROR_INVALID_VALUE, "the leading dimension of ", name, " is ",
         layout.leading_dimension, ", less than ", linesOf(layout)[0]);
  }
}

std::array<uint64_t, 2> shapeOf(const Layout& layout, int32_t transpose) {
  if (transpose == CUBLAS_OP_N) return {layout.rows, layout.columns};
  if (transpose != CUBLAS_OP_T) fail(CUDA_ERROR_INVALID_VALUE, "unknown transposition ", transpose);
  return {layout.columns, layout.rows};
}

void checkShapes(const Problem& problem) {
  const auto& [a, b, c, d] = problem.layouts;
  const auto [m, k] = shapeOf(a, problem.operation.transpose_a);
  const auto [b_rows, n] = shapeOf(b, problem.operation.transpose_b);
  if (b_rows != k || c.rows != m || c.columns != n || d.rows != m || d.columns != n) {
    fail(CUDA_ERROR_INVALID_VALUE, "shapes do not match: ", m, " x ", k, " times ", b_rows, " x ",
         n, " plus ", c.rows, " x ", c.columns, " into ", d.rows, " x ", d.columns);
  }
  if (a.batch != d.batch || b.batch != d.batch || c.batch != d.batch) {
    fail(CUDA_ERROR_INVALID_VALUE, "batch counts do not match");
  }
  if (d.batch > 1 && static_cast<uint64_t>(d.batch_stride) < linesOf(d)[0]) {
    fail(CUDA_ERROR_INVALID_VALUE, "the matrices of D overlap");
  }
}

void checkEpilogue(const Operation& operation, const Layout& d) {
  if (operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT) return;
  if (operation.epilogue != CUBLASLT_EPILOGUE_BIAS) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "epilogue ", operation.epilogue, " is not simulated");
  }
  if (d.order == CUBLASLT_ORDER_ROW) fail(CUDA_ERROR_NOT_SUPPORTED, "row order allows no bias");
  if (operation.bias_type >= 0 && operation.bias_type != static_cast<int32_t>(d.type)) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "the bias must have the type of D");
  }
}

void checkExtent(const Extent& extent, uint64_t alignment_bytes, GlobalMemory& memory) {
  if (extent.address % alignment_bytes != 0) {
    fail(CUDA_ERROR_INVALID_VALUE, extent.name, " at ", hex(extent.address),
         " is misaligned: the algorithm assumes multiples of ", alignment_bytes, " bytes");
  }
  if (!memory.holds(extent.address, extent.bytes)) {
    fail(CUDA_ERROR_INVALID_VALUE, extent.name, " is out-of-bounds: ", extent.bytes, " bytes at ",
         hex(extent.address));
  }
}

void checkApart(const Extent& a, const Extent& b) {
  if (a.address < b.address + b.bytes && b.address < a.address + a.bytes) {
    fail(CUDA_ERROR_INVALID_VALUE, a.name, " overlaps ", b.name);
  }
}

}  // namespace

void checkProblem(const Problem& problem, const Preference& preference) {
  for (int i = 0; i < kMatrices; ++i) {
    checkLayout(kNames[i], problem.layouts[i]);
    const uint32_t alignment_bytes = preference.alignment_bytes[i];
    if (!std::has_single_bit(alignment_bytes) ||
        alignment_bytes < elementBytes(problem.layouts[i].type)) {
      fail(CUDA_ERROR_NOT_SUPPORTED, kNames[i], " cannot be aligned to ", alignment_bytes,
           " bytes");
    }
  }
  const auto& [a, b, c, d] = problem.layouts;
  if (a.type != b.type || c.type != d.type || (a.type == CUDA_R_32F && d.type != CUDA_R_32F)) {
    fail(CUDA_ERROR_NOT_SUPPORTED,
         "types do not combine: A and B need one, C and D need one, and f32 cannot yield bf16");
  }
  if (c.order != d.order) fail(CUDA_ERROR_NOT_SUPPORTED, "C and D differ in order");
  checkShapes(problem);
  checkEpilogue(problem.operation, d);
  constexpr uint32_t kInOutputType =
      CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
  if (d.type != CUDA_R_32F && (preference.reduction_schemes & kInOutputType)) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "the reduction scheme mask allows split-K sums in bf16");
  }
}

void checkOperands(const Matmul& matmul, const Preference& preference, GlobalMemory& memory) {
  if (matmul.workspace_bytes < preference.workspace_bytes) {
    fail(CUDA_ERROR_INVALID_VALUE, "the algorithm needs ", preference.workspace_bytes,
         " bytes of workspace, not ", matmul.workspace_bytes);
  }
  const Extent workspace{"the workspace", matmul.workspace, matmul.workspace_bytes};
  if (workspace.bytes > 0) checkExtent(workspace, 256, memory);

  const Layout& d = matmul.layouts[kD];
  const Extent result{"D", matmul.addresses[kD], spanBytes(d)};
  const auto check = [&](const Extent& extent, uint64_t alignment_bytes, bool is_result) {
    checkExtent(extent, alignment_bytes, memory);
    if (workspace.bytes > 0) checkApart(extent, workspace);
    if (!is_result) checkApart(extent, result);
  };
  for (int i = 0; i < kMatrices; ++i) {
    if (i == kC && matmul.beta == 0) continue;
    const bool is_result =
        i >= kC && matmul.addresses[i] == result.address && matmul.layouts[i] == d;
    check({kNames[i], matmul.addresses[i], spanBytes(matmul.layouts[i])},
          preference.alignment_bytes[i], is_result);
  }
  if (matmul.operation.epilogue == CUBLASLT_EPILOGUE_BIAS) {
    // The heuristic has no setting for the bias, which the epilogue reads in vectors as wide as
    // D's.
    check({"the bias", matmul.operation.bias, d.rows * elementBytes(d.type)},
          std::min(preference.alignment_bytes[kD], 16U), /*is_result=*/false);
  }
}

}  // namespace reprise::simulator
