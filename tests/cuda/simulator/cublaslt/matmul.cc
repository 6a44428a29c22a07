#include "tests/cuda/simulator/cublaslt/matmul.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/ptx/numbers.h"

namespace reprise::simulator {
namespace {

/// Calls `visit(address, length, first, step)` for each contiguous line of a matrix, whose elements
/// have the indices `first + i * step` in a dense column-major copy of op(matrix).
template <typename Visit>
void forEachLine(const Layout& layout, uint64_t address, int64_t batch, bool transposed,
                 Visit visit) {
  const bool by_column = layout.order == CUBLASLT_ORDER_COL;
  const uint64_t length = by_column ? layout.rows : layout.columns;
  const uint64_t lines = by_column ? layout.columns : layout.rows;
  const bool is_dense = by_column != transposed;
  for (uint64_t line = 0; line < lines; ++line) {
    const uint64_t offset = batch * layout.batch_stride + line * layout.leading_dimension;
    visit(address + offset * elementBytes(layout.type), length, is_dense ? line * length : line,
          is_dense ? 1 : lines);
  }
}

std::vector<float> gather(GlobalMemory& memory, const char* name, const Layout& layout,
                          uint64_t address, int64_t batch, bool transposed = false) {
  std::vector<float> dense(layout.rows * layout.columns);
  const auto read_line = [&](uint64_t line, uint64_t length, uint64_t first, uint64_t step) {
    const void* data = memory.read(line, length * elementBytes(layout.type));
    for (uint64_t i = 0; i < length; ++i) {
      dense[first + i * step] = layout.type == CUDA_R_32F
                                    ? static_cast<const float*>(data)[i]
                                    : bf16ToFloat(static_cast<const uint16_t*>(data)[i]);
    }
  };
  try {
    forEachLine(layout, address, batch, transposed, read_line);
  } catch (const Fault& fault) {
    fail(fault.code, "cublasLtMatmul, ", name, ": ", fault.cause);
  }
  return dense;
}

void scatter(GlobalMemory& memory, const Layout& layout, uint64_t address, int64_t batch,
             const std::vector<float>& dense) {
  const auto write_line = [&](uint64_t line, uint64_t length, uint64_t first, uint64_t step) {
    void* data = memory.write(line, length * elementBytes(layout.type));
    for (uint64_t i = 0; i < length; ++i) {
      if (layout.type == CUDA_R_32F) {
        static_cast<float*>(data)[i] = dense[first + i * step];
      } else {
        static_cast<uint16_t*>(data)[i] = floatToBf16(dense[first + i * step]);
      }
    }
  };
  forEachLine(layout, address, batch, /*transposed=*/false, write_line);
}

std::vector<float> product(const std::vector<float>& a, const std::vector<float>& b, uint64_t m,
                           uint64_t n) {
  const uint64_t k = a.size() / m;
  std::vector<float> sums(m * n);
  for (uint64_t column = 0; column < n; ++column) {
    for (uint64_t inner = 0; inner < k; ++inner) {
      const float factor = b[column * k + inner];
      for (uint64_t row = 0; row < m; ++row) sums[column * m + row] += a[inner * m + row] * factor;
    }
  }
  return sums;
}

/// Spoils both ends, which catches most of what else lies there at a fraction of the cost.
void spoilWorkspace(const Matmul& matmul, GlobalMemory& memory) {
  const uint64_t bytes = std::min<uint64_t>(matmul.workspace_bytes, 64 << 10);
  if (bytes == 0) return;
  for (const uint64_t offset : {uint64_t{0}, matmul.workspace_bytes - bytes}) {
    std::memset(memory.write(matmul.workspace + offset, bytes), 0xff, bytes);
  }
}

}  // namespace

void execute(const Matmul& matmul, GlobalMemory& memory) {
  const auto& [a, b, c, d] = matmul.layouts;
  const Operation& operation = matmul.operation;
  spoilWorkspace(matmul, memory);
  std::vector<float> bias;
  if (operation.epilogue == CUBLASLT_EPILOGUE_BIAS) {
    bias = gather(memory, "the bias", {d.type, d.rows, 1}, operation.bias, 0);
  }
  for (int64_t batch = 0; batch < d.batch; ++batch) {
    std::vector<float> result = product(
        gather(memory, "A", a, matmul.addresses[kA], batch, operation.transpose_a == CUBLAS_OP_T),
        gather(memory, "B", b, matmul.addresses[kB], batch, operation.transpose_b == CUBLAS_OP_T),
        d.rows, d.columns);
    for (float& element : result) element *= matmul.alpha;
    if (matmul.beta != 0) {
      const std::vector<float> addend = gather(memory, "C", c, matmul.addresses[kC], batch);
      for (size_t i = 0; i < result.size(); ++i) result[i] += matmul.beta * addend[i];
    }
    for (size_t first = 0; first < result.size(); first += d.rows) {
      for (size_t row = 0; row < bias.size(); ++row) result[first + row] += bias[row];
    }
    scatter(memory, d, matmul.addresses[kD], batch, result);
  }
}

}  // namespace reprise::simulator
