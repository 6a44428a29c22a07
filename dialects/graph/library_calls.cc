#include "dialects/graph/library_calls.h"

namespace reprise::graph {
namespace {

/// Constants and iotas are in no memory, and libraries read no axis backwards.
std::optional<StridedView> viewOfMemory(Value tensor) {
  std::optional<StridedView> view = stridedViewOf(tensor);
  if (!view || llvm::isa_and_present<ConstantOp, IotaOp>(view->source.getDefiningOp()) ||
      llvm::any_of(view->strides, [](int64_t stride) { return stride < 0; })) {
    return std::nullopt;
  }
  return view;
}

/// The one stride that steps through several axes in row-major order; 0 if they hold one element.
std::optional<int64_t> mergedStride(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  std::optional<int64_t> stride;
  int64_t elements = 1;
  for (size_t axis = shape.size(); axis-- > 0; elements *= shape[axis]) {
    if (shape[axis] == 1) continue;
    if (!stride) stride = strides[axis];
    if (strides[axis] != *stride * elements) return std::nullopt;
  }
  return stride.value_or(0);
}

bool isDense(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  return llvm::product_of(shape) == 1 || mergedStride(shape, strides) == 1;
}

/// Returns whether there was room for the term.
bool addTerm(Epilogue& epilogue, MatmulOp matmul, Value term) {
  std::optional<StridedView> view = viewOfMemory(term);
  // An operand may be of another type than the result, so one input cannot serve as both.
  auto is_source = [&](Value operand) { return throughViews(operand) == view->source; };
  if (!view || view->offset != 0 || llvm::any_of(matmul.getOperands(), is_source)) return false;

  // A scalar stays f32, whatever the type of the result.
  if (shapeOf(view->source).empty()) return false;

  ArrayRef<int64_t> shape = shapeOf(term);
  ArrayRef<int64_t> strides = view->strides;
  // A term of one row is an addend: only that may share its memory with the result.
  bool is_addend = isDense(shape, strides);
  bool is_bias = isDense(shape.take_back(), strides.take_back()) &&
                 mergedStride(shape.drop_back(), strides.drop_back()) == 0;
  Value& place = is_addend ? epilogue.addend : epilogue.bias;
  if (place || !(is_addend || is_bias)) return false;
  place = view->source;
  return true;
}

}  // namespace

std::optional<MatrixLayout> matrixLayoutOf(Value tensor) {
  std::optional<StridedView> view = viewOfMemory(tensor);
  if (!view) return std::nullopt;
  ArrayRef<int64_t> shape = shapeOf(tensor);
  ArrayRef<int64_t> strides = view->strides;
  std::optional<int64_t> batch_stride = mergedStride(shape.drop_back(2), strides.drop_back(2));
  if (!batch_stride) return std::nullopt;

  for (bool is_transposed : {false, true}) {
    size_t dense = shape.size() - (is_transposed ? 2 : 1);
    size_t other = shape.size() - (is_transposed ? 1 : 2);
    int64_t leading_stride = shape[other] == 1 ? shape[dense] : strides[other];
    if (isDense(shape[dense], strides[dense]) && leading_stride >= shape[dense]) {
      return MatrixLayout{view->source, view->offset, is_transposed, leading_stride, *batch_stride};
    }
  }
  return std::nullopt;
}

bool isLibraryOperand(mlir::OpOperand& operand) {
  if (isa<MatmulOp>(operand.getOwner())) return matrixLayoutOf(operand.get()).has_value();
  // Attention takes any strides between its heads, and needs its small operands dense.
  std::optional<StridedView> view = viewOfMemory(operand.get());
  ArrayRef<int64_t> shape = shapeOf(operand.get());
  size_t dense_axes = shape.size() == 4 ? 1 : shape.size();
  return view &&
         isDense(shape.take_back(dense_axes), ArrayRef(view->strides).take_back(dense_axes));
}

std::optional<Epilogue> findEpilogue(MatmulOp matmul, Value result) {
  Epilogue epilogue;
  for (Value value = matmul; value != result; value = value.user_begin()->getResult(0)) {
    if (!value.hasOneUse()) return std::nullopt;
    Operation* user = *value.user_begin();
    if (isa<ConvertOp>(user) && isBf16(user->getResult(0))) continue;
    auto add = dyn_cast<AddOp>(user);
    if (!add || !addTerm(epilogue, matmul, add.getLhs() == value ? add.getRhs() : add.getLhs())) {
      return std::nullopt;
    }
  }
  return epilogue;
}

}  // namespace reprise::graph
