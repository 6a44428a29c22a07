// Simplifications that keep every bit of the result.

#include "dialects/graph/ops.h"

namespace reprise::graph {
namespace {

/// A view of a constant is that constant, and most views that keep the type do nothing.
mlir::OpFoldResult foldView(Operation* view, mlir::Attribute constant) {
  if (constant) return constant;
  if (view->getOperand(0).getType() == view->getResult(0).getType()) return view->getOperand(0);
  return {};
}

bool isOne(mlir::Attribute constant) {
  auto value = dyn_cast_if_present<mlir::FloatAttr>(constant);
  return value && value.getValueAsDouble() == 1;
}

}  // namespace

mlir::OpFoldResult ConstantOp::fold(FoldAdaptor /*adaptor*/) { return getValueAttr(); }

mlir::OpFoldResult MulOp::fold(FoldAdaptor adaptor) {
  if (isOne(adaptor.getLhs())) return getRhs();
  if (isOne(adaptor.getRhs())) return getLhs();
  return {};
}

mlir::OpFoldResult ConvertOp::fold(FoldAdaptor /*adaptor*/) {
  return getX().getType() == getType() ? getX() : Value();
}

mlir::OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  return foldView(*this, adaptor.getX());
}

mlir::OpFoldResult SliceOp::fold(FoldAdaptor adaptor) { return foldView(*this, adaptor.getX()); }

mlir::OpFoldResult ReverseOp::fold(FoldAdaptor adaptor) {
  if (shapeOf(getX())[getAxis()] == 1) return getX();
  return adaptor.getX();
}

mlir::OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  if (auto inner = getX().getDefiningOp<ReshapeOp>()) {
    if (inner.getX().getType() == getType()) return inner.getX();
    getXMutable().assign(inner.getX());
    return getResult();
  }
  return foldView(*this, adaptor.getX());
}

mlir::OpFoldResult TransposeOp::fold(FoldAdaptor adaptor) {
  if (adaptor.getX()) return adaptor.getX();
  auto inner = getX().getDefiningOp<TransposeOp>();
  SmallVector<int64_t> axes(getAxes());
  if (inner) {
    for (int64_t& axis : axes) axis = inner.getAxes()[axis];
  }
  if (llvm::is_sorted(axes)) return inner ? inner.getX() : getX();
  if (!inner) return {};
  setAxes(axes);
  getXMutable().assign(inner.getX());
  return getResult();
}

mlir::OpFoldResult ConcatOp::fold(FoldAdaptor /*adaptor*/) {
  return getParts().size() == 1 ? getParts().front() : Value();
}

mlir::OpFoldResult ReduceOp::fold(FoldAdaptor /*adaptor*/) {
  return getAxes().empty() ? getX() : Value();
}

}  // namespace reprise::graph
