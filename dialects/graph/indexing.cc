#include "dialects/graph/indexing.h"

#include <numeric>

namespace reprise::graph {
namespace {

using mlir::AffineExprKind;

void collectTerms(AffineExpr expr, SmallVector<AffineExpr>& terms) {
  if (expr.getKind() != AffineExprKind::Add) {
    terms.push_back(expr);
    return;
  }
  auto sum = cast<mlir::AffineBinaryOpExpr>(expr);
  collectTerms(sum.getLHS(), terms);
  collectTerms(sum.getRHS(), terms);
}

bool liesBelow(AffineExpr expr, int64_t limit, ArrayRef<int64_t> extents) {
  SmallVector<std::optional<int64_t>> lowest(extents.size(), 0);
  SmallVector<std::optional<int64_t>> highest;
  for (int64_t extent : extents) highest.push_back(extent - 1);
  auto bound = [&](bool upper) {
    return mlir::getBoundForAffineExpr(expr, extents.size(), 0, lowest, highest, upper);
  };
  return bound(false).value_or(-1) >= 0 && bound(true).value_or(limit) < limit;
}

/// Writes a sum as `factor * multiples + rest`.
std::pair<AffineExpr, AffineExpr> splitByFactor(ArrayRef<AffineExpr> terms, int64_t factor) {
  AffineExpr multiples = mlir::getAffineConstantExpr(0, terms.front().getContext());
  AffineExpr rest = multiples;
  for (AffineExpr term : terms) {
    if (term.isMultipleOf(factor)) {
      multiples = multiples + term.floorDiv(factor);
    } else {
      rest = rest + term;
    }
  }
  return {multiples, rest};
}

/// The quotient and the remainder, with as little as possible left under the division.
std::pair<AffineExpr, AffineExpr> divide(AffineExpr sum, int64_t divisor,
                                         ArrayRef<int64_t> extents) {
  SmallVector<AffineExpr> terms;
  collectTerms(sum, terms);
  auto [quotient, rest] = splitByFactor(terms, divisor);
  if (liesBelow(rest, divisor, extents)) return {quotient, rest};

  // With r below f, (f * m + r) / (f * d) is m / d.
  terms.clear();
  collectTerms(rest, terms);
  for (AffineExpr term : terms) {
    int64_t factor = std::gcd(term.getLargestKnownDivisor(), divisor);
    auto [multiples, small] = splitByFactor(terms, factor);
    if (factor == 1 || factor == divisor || !liesBelow(small, factor, extents)) continue;
    auto [high, low] = divide(multiples, divisor / factor, extents);
    return {quotient + high, low * factor + small};
  }
  return {quotient + rest.floorDiv(divisor), rest % divisor};
}

AffineExpr dropDivisions(AffineExpr expr, ArrayRef<int64_t> extents) {
  auto binary = dyn_cast<mlir::AffineBinaryOpExpr>(expr);
  if (!binary) return expr;
  AffineExpr lhs = dropDivisions(binary.getLHS(), extents);
  AffineExpr rhs = dropDivisions(binary.getRHS(), extents);
  if (expr.getKind() != AffineExprKind::Mod && expr.getKind() != AffineExprKind::FloorDiv) {
    return mlir::getAffineBinaryOpExpr(expr.getKind(), lhs, rhs);
  }
  auto [quotient, remainder] = divide(lhs, cast<mlir::AffineConstantExpr>(rhs).getValue(), extents);
  return expr.getKind() == AffineExprKind::Mod ? remainder : quotient;
}

/// An index of one dimension for each axis.
Index identityIndex(Value tensor) {
  Index index;
  for (unsigned i = 0; i < shapeOf(tensor).size(); ++i) {
    index.push_back(mlir::getAffineDimExpr(i, tensor.getContext()));
  }
  return index;
}

}  // namespace

AffineExpr linearize(ArrayRef<AffineExpr> index, ArrayRef<int64_t> shape,
                     mlir::MLIRContext* context) {
  AffineExpr position = mlir::getAffineConstantExpr(0, context);
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1) position = position + index[axis] * stride;
  }
  return position;
}

Index delinearize(AffineExpr position, ArrayRef<int64_t> shape) {
  Index index(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    index[axis] = position.floorDiv(stride);
    if (axis > 0) index[axis] = index[axis] % shape[axis];
  }
  return index;
}

AffineExpr simplifyIndex(AffineExpr expr, ArrayRef<int64_t> extents) {
  return mlir::simplifyAffineExpr(dropDivisions(expr, extents), extents.size(), 0);
}

std::optional<int64_t> strideOf(AffineExpr expr, unsigned dimension) {
  if (!expr.isFunctionOfDim(dimension)) return 0;
  auto binary = dyn_cast<mlir::AffineBinaryOpExpr>(expr);
  if (!binary) return 1;
  std::optional<int64_t> lhs = strideOf(binary.getLHS(), dimension);
  std::optional<int64_t> rhs = strideOf(binary.getRHS(), dimension);
  if (!lhs || !rhs) return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add) return *lhs + *rhs;
  if (expr.getKind() != AffineExprKind::Mul) return std::nullopt;
  return *lhs * cast<mlir::AffineConstantExpr>(binary.getRHS()).getValue();
}

bool isWidening(Operation* op) { return isa<ConvertOp>(op) && isBf16(op->getOperand(0)); }

Value throughViews(Value tensor, Index& index) {
  for (Operation* op = tensor.getDefiningOp(); op && (isa<ViewOp>(op) || isWidening(op));
       op = tensor.getDefiningOp()) {
    if (auto view = dyn_cast<ViewOp>(op)) index = view.sourceIndex(index);
    tensor = op->getOperand(0);
  }
  return tensor;
}

Value throughViews(Value tensor) {
  Index index = identityIndex(tensor);
  return throughViews(tensor, index);
}

std::optional<StridedView> stridedViewOf(Value tensor) {
  ArrayRef<int64_t> shape = shapeOf(tensor);
  Index origin(shape.size(), mlir::getAffineConstantExpr(0, tensor.getContext()));
  Index index = identityIndex(tensor);
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 1) index[axis] = origin[axis];
  }
  StridedView view{.source = throughViews(tensor, index)};
  AffineExpr position =
      simplifyIndex(linearize(index, shapeOf(view.source), tensor.getContext()), shape);
  for (unsigned axis = 0; axis < shape.size(); ++axis) {
    std::optional<int64_t> stride = strideOf(position, axis);
    if (!stride) return std::nullopt;
    view.strides.push_back(*stride);
  }
  view.offset = cast<mlir::AffineConstantExpr>(position.replaceDims(origin)).getValue();
  return view;
}

Index BroadcastOp::sourceIndex(ArrayRef<AffineExpr> index) {
  Index source;
  for (int64_t axis : getAxes()) source.push_back(index[axis]);
  return source;
}

Index ReshapeOp::sourceIndex(ArrayRef<AffineExpr> index) {
  return delinearize(linearize(index, getType().getShape(), getContext()), shapeOf(getX()));
}

Index TransposeOp::sourceIndex(ArrayRef<AffineExpr> index) {
  Index source(index.size());
  for (auto [position, axis] : llvm::zip(index, getAxes())) source[axis] = position;
  return source;
}

Index SliceOp::sourceIndex(ArrayRef<AffineExpr> index) {
  Index source(index);
  source[getAxis()] = source[getAxis()] + static_cast<int64_t>(getStart());
  return source;
}

Index ReverseOp::sourceIndex(ArrayRef<AffineExpr> index) {
  Index source(index);
  source[getAxis()] = shapeOf(getX())[getAxis()] - 1 - source[getAxis()];
  return source;
}

std::optional<int64_t> BroadcastOp::contiguousOffset() {
  if (getX().getType().getNumElements() == getType().getNumElements()) return 0;
  return std::nullopt;
}

std::optional<int64_t> ReshapeOp::contiguousOffset() { return 0; }

std::optional<int64_t> TransposeOp::contiguousOffset() {
  auto is_long = [&](int64_t axis) { return shapeOf(getX())[axis] > 1; };
  if (llvm::is_sorted(llvm::filter_to_vector(getAxes(), is_long))) return 0;
  return std::nullopt;
}

std::optional<int64_t> SliceOp::contiguousOffset() {
  ArrayRef<int64_t> shape = shapeOf(getX());
  if (llvm::product_of(shape.take_front(getAxis())) > 1) return std::nullopt;
  return static_cast<int64_t>(getStart()) * llvm::product_of(shape.drop_front(getAxis() + 1));
}

std::optional<int64_t> ReverseOp::contiguousOffset() {
  if (shapeOf(getX())[getAxis()] == 1) return 0;
  return std::nullopt;
}

}  // namespace reprise::graph
