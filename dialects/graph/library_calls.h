// What a precompiled matmul or attention can do, on a target that does not generate its own. Fusion
// keeps kernels within these limits, and the back end reads the same descriptions out of them.
#pragma once

#include "dialects/graph/indexing.h"

namespace reprise::graph {

/// A batch of matrices whose rows, or else whose columns, are dense. Strides count elements.
struct MatrixLayout {
  Value source;
  int64_t offset = 0;
  bool is_transposed = false;
  /// Between the dense runs.
  int64_t leading_stride = 0;
  int64_t batch_stride = 0;
};

std::optional<MatrixLayout> matrixLayoutOf(Value tensor);

/// Whether a library can read an operand of a matmul or an attention where it lies.
bool isLibraryOperand(mlir::OpOperand& operand);

/// What a library can add to a product. Each is the dense source of the term, or null.
struct Epilogue {
  int64_t terms() const { return (bias ? 1 : 0) + (addend ? 1 : 0); }

  /// One number for each column.
  Value bias;
  Value addend;
};

/// Nothing if the ops from the product to `result` are anything else.
std::optional<Epilogue> findEpilogue(MatmulOp matmul, Value result);

}  // namespace reprise::graph
