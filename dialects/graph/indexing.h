// Symbolic indexes into tensors, shared by the views and by every back end.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise::graph {

/// One expression for each axis of a tensor.
using Index = SmallVector<AffineExpr>;

/// The row-major position of an element.
AffineExpr linearize(ArrayRef<AffineExpr> index, ArrayRef<int64_t> shape,
                     mlir::MLIRContext* context);

/// The index of the element at a row-major position.
Index delinearize(AffineExpr position, ArrayRef<int64_t> shape);

/// Simplifies, given that dimension i lies in [0, extents[i]). This is what turns a chain of
/// reshapes back into plain strides.
AffineExpr simplifyIndex(AffineExpr expr, ArrayRef<int64_t> extents);

/// How much `expr` grows when `dimension` grows by one, if that is a constant.
std::optional<int64_t> strideOf(AffineExpr expr, unsigned dimension);

}  // namespace reprise::graph
