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

/// Whether the op converts from bf16.
bool isWidening(Operation* op);

/// Follows views and widenings to the value that they show. Rewrites `index` to match.
Value throughViews(Value tensor, Index& index);
Value throughViews(Value tensor);

/// A value as a regular pattern of another's elements. An axis of one element has a stride of 0.
struct StridedView {
  Value source;
  int64_t offset = 0;
  Shape strides;
};

/// Nothing if the views that lead to a value have no such pattern.
std::optional<StridedView> stridedViewOf(Value tensor);

}  // namespace reprise::graph
