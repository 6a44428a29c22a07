// The rules that the ops' declarations cannot state.

#include <cmath>
#include <limits>

#include "dialects/graph/collectives.h"

namespace reprise::graph {
namespace {

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();

LogicalResult expectShape(Operation* op, StringRef what, Value tensor, ArrayRef<int64_t> shape) {
  if (shapeOf(tensor) == shape) return success();
  return op->emitOpError("needs ") << what << " of shape [" << shape << "], not " << typeOf(tensor);
}

LogicalResult expectRank(Operation* op, StringRef what, Value tensor, int64_t rank) {
  if (typeOf(tensor).getRank() == rank) return success();
  return op->emitOpError("needs ") << what << " of rank " << rank << ", not " << typeOf(tensor);
}

LogicalResult expectAxis(Operation* op, uint64_t axis, Value tensor) {
  if (axis < shapeOf(tensor).size()) return success();
  return op->emitOpError("names axis ")
         << static_cast<int64_t>(axis) << ", which " << typeOf(tensor) << " lacks";
}

LogicalResult expectIncreasingAxes(Operation* op, ArrayRef<int64_t> axes, Value tensor) {
  for (auto [i, axis] : llvm::enumerate(axes)) {
    if (failed(expectAxis(op, axis, tensor))) return failure();
    if (i > 0 && axis <= axes[i - 1]) return op->emitOpError("needs increasing axes");
  }
  return success();
}

LogicalResult expectRate(Operation* op, const llvm::APFloat& attribute) {
  double rate = attribute.convertToDouble();
  if (rate >= 0 && rate < 1) return success();
  return op->emitOpError("needs a dropout rate of at least 0 and below 1");
}

/// Rows and columns each fill one 32-bit word of the generator's counter.
LogicalResult expectRandomShape(Operation* op, ArrayRef<int64_t> shape) {
  if (shape.empty()) return op->emitOpError("needs at least one axis");
  if (llvm::product_of(shape.drop_back()) <= kMaxIndex && shape.back() <= kMaxIndex) {
    return success();
  }
  return op->emitOpError("draws more than 2^31 rows or columns of random numbers");
}

LogicalResult expectPartition(Operation* op, Value whole, ValueRange parts, uint64_t axis) {
  if (failed(expectAxis(op, axis, whole))) return failure();
  Shape shape(shapeOf(whole));
  int64_t total = 0;
  for (Value part : parts) {
    if (failed(expectRank(op, "parts", part, typeOf(whole).getRank()))) return failure();
    shape[axis] = shapeOf(part)[axis];
    total += shape[axis];
    if (typeOf(part) != typeOf(whole).clone(shape)) {
      return op->emitOpError("needs parts that differ from the whole in axis ") << axis << " alone";
    }
  }
  if (total == shapeOf(whole)[axis]) return success();
  return op->emitOpError("has parts that add up to ") << total << ", not " << shapeOf(whole)[axis];
}

LogicalResult expectPickedRows(Operation* op, Value table, Value indexes, Value rows) {
  if (failed(expectAxis(op, 0, table))) return failure();
  Shape shape(shapeOf(indexes));
  llvm::append_range(shape, shapeOf(table).drop_front());
  return expectShape(op, "rows", rows, shape);
}

template <typename Op>
LogicalResult verifyAttention(Op op) {
  if (failed(expectRank(op, "a query", op.getQuery(), 4)) ||
      failed(expectRank(op, "a key", op.getKey(), 4))) {
    return failure();
  }
  ArrayRef<int64_t> query = shapeOf(op.getQuery());
  ArrayRef<int64_t> key = shapeOf(op.getKey());
  if (failed(expectShape(op, "a key", op.getKey(), {query[0], key[1], key[2], query[3]})) ||
      failed(expectShape(op, "a value", op.getValue(), key)) ||
      failed(expectShape(op, "a logsumexp", op.getLogsumexp(), {query[0], query[2], query[1]})) ||
      failed(expectRate(op, op.getDropout()))) {
    return failure();
  }
  if (op.getKeyMask() && failed(expectShape(op, "a mask", op.getKeyMask(), key.take_front(2)))) {
    return failure();
  }
  if (op.getFirstKey() &&
      failed(expectShape(op, "first keys", op.getFirstKey(), query.take_front(2)))) {
    return failure();
  }
  if (query[2] % key[2] != 0) return op.emitOpError("needs a whole number of heads in each group");
  if (op.getCausal() && query[1] != key[1]) {
    return op.emitOpError("needs as many keys as queries to be causal");
  }
  if (op.getDropout().isZero() == static_cast<bool>(op.getStream())) {
    return op.emitOpError("needs a stream if it has dropout, and none otherwise");
  }
  if (!op.getStream()) return success();
  return expectRandomShape(op, {query[0], query[2], query[1], key[1]});
}

template <typename Op>
LogicalResult verifyLinearCrossEntropy(Op op, Value losses) {
  if (failed(expectRank(op, "an input", op.getX(), 2)) ||
      failed(expectRank(op, "a weight", op.getWeight(), 2))) {
    return failure();
  }
  ArrayRef<int64_t> x = shapeOf(op.getX());
  int64_t classes = shapeOf(op.getWeight())[0];
  if (classes > kMaxIndex) return op.emitOpError("has more than 2^31 classes");
  if (auto all = static_cast<int64_t>(op.getCutClasses()); all != 0) {
    int64_t ranks = meshOf(op).tensor_parts;
    if (all > std::min(ranks * classes, kMaxIndex) || all <= (ranks - 1) * classes) {
      return op.emitOpError("needs cut_classes that leave some to each rank, and none over");
    }
  }
  if (op.getBias() && failed(expectShape(op, "a bias", op.getBias(), {classes}))) return failure();
  if (!op.getZWeight().isFinite() || op.getZWeight().convertToDouble() < 0) {
    return op.emitOpError("needs a finite z_weight of at least 0");
  }
  return success(succeeded(expectShape(op, "a weight", op.getWeight(), {classes, x[1]})) &&
                 succeeded(expectShape(op, "labels", op.getLabels(), {x[0]})) &&
                 succeeded(expectShape(op, "losses", losses, {x[0]})));
}

/// Returns null after reporting an error.
VariableOp findVariable(Operation* op, mlir::FlatSymbolRefAttr name, Value value,
                        mlir::SymbolTableCollection& symbols) {
  auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(op, name);
  if (!variable) {
    op->emitOpError("names ") << name << ", which is not a variable";
  } else if (variable.getType() != value.getType()) {
    op->emitOpError("uses ") << name << " as " << value.getType() << ", but it is declared as "
                             << variable.getType();
    return nullptr;
  }
  return variable;
}

}  // namespace

//===------------------------------------------------------------------------------------------===//
// Structure
//===------------------------------------------------------------------------------------------===//

LogicalResult VariableOp::verify() {
  Type element = getType().getElementType();
  if ((getFrozen() || getFresh()) && getKind() != VariableKind::Parameter) {
    return emitOpError("is frozen or fresh, which only a parameter can be");
  }
  if (element.isBF16() && !getFrozen()) return emitOpError("cannot hold bf16; use f32");
  if (isWeight() && !isa<mlir::FloatType>(element)) {
    return emitOpError("is a weight, so it needs f32 elements");
  }
  if (getKind() == VariableKind::Input && getType().getRank() == 0) {
    return emitOpError("is an input, so it needs a first axis for the rows of a batch");
  }
  if (getInputDefault() && (getKind() != VariableKind::Input || element.isF32())) {
    return emitOpError("has a default, which only an input of integers can have");
  }
  if ((getKind() == VariableKind::Constant) != getValue().has_value()) {
    return emitOpError("needs a value if it is a constant, and none otherwise");
  }
  if (mlir::DenseArrayAttr value = getValueAttr();
      value && (value.getElementType() != element || value.size() != getType().getNumElements())) {
    return emitOpError("needs one ") << element << " in its value for each element";
  }
  if (getStddev() && getFill()) return emitOpError("has both a stddev and a fill");
  return verifyCuts(*this);
}

LogicalResult EntryOp::verifyRegions() {
  llvm::DenseSet<mlir::Attribute> stored;
  for (StoreOp store : getOps<StoreOp>()) {
    if (!stored.insert(store.getVariableAttr()).second) {
      return store.emitOpError("sets ") << store.getVariableAttr() << " a second time";
    }
  }
  return success();
}

LogicalResult CallOp::verifySymbolUses(mlir::SymbolTableCollection& symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel) return emitOpError("names ") << getKernelAttr() << ", which is not a kernel";
  if (getInputs().getTypes() != kernel.getBody()->getArgumentTypes() ||
      getOutputs().getTypes() != kernel.getOutputs().getTypes()) {
    return emitOpError("does not match the types of ") << getKernelAttr();
  }
  return success();
}

LogicalResult LoadOp::verifySymbolUses(mlir::SymbolTableCollection& symbols) {
  return success(findVariable(*this, getVariableAttr(), getResult(), symbols));
}

LogicalResult StoreOp::verifySymbolUses(mlir::SymbolTableCollection& symbols) {
  VariableOp variable = findVariable(*this, getVariableAttr(), getValue(), symbols);
  if (!variable) return failure();
  if (llvm::is_contained({VariableKind::Input, VariableKind::Setting, VariableKind::Constant},
                         variable.getKind())) {
    return emitOpError("sets ") << getVariableAttr() << ", which only the runtime may set";
  }
  return success();
}

LogicalResult GradientOp::verifySymbolUses(mlir::SymbolTableCollection& symbols) {
  VariableOp variable = findVariable(*this, getVariableAttr(), getValue(), symbols);
  if (!variable) return failure();
  if (variable.getKind() == VariableKind::Parameter) return success();
  return emitOpError("names ") << getVariableAttr() << ", which is not a parameter";
}

//===------------------------------------------------------------------------------------------===//
// Primitives
//===------------------------------------------------------------------------------------------===//

LogicalResult ConstantOp::verify() {
  Type element = getType().getElementType();
  if (isa<mlir::FloatType>(element)) return success();
  double value = getValue().convertToDouble();
  bool fits = element.isInteger(1) ? value == 0 || value == 1
                                   : value >= -kMaxIndex - 1 && value <= kMaxIndex;
  if (fits && value == std::trunc(value)) return success();
  return emitOpError("has a value that ") << element << " cannot hold";
}

LogicalResult ConvertOp::verify() {
  Type from = getX().getType().getElementType();
  Type to = getType().getElementType();
  if ((from.isBF16() && !to.isF32()) || (to.isBF16() && !from.isF32())) {
    return emitOpError("converts bf16 only to and from f32");
  }
  return success();
}

LogicalResult IotaOp::verify() {
  if (failed(expectAxis(*this, getAxis(), getResult()))) return failure();
  if (getType().getShape()[getAxis()] > kMaxIndex) return emitOpError("counts past 2^31");
  return success();
}

LogicalResult RandomOp::verify() { return expectRandomShape(*this, getType().getShape()); }

LogicalResult BroadcastOp::verify() {
  if (failed(expectIncreasingAxes(*this, getAxes(), getResult()))) return failure();
  Shape shape;
  for (int64_t axis : getAxes()) shape.push_back(getType().getDimSize(axis));
  return expectShape(*this, "an operand", getX(), shape);
}

LogicalResult ReshapeOp::verify() {
  if (getX().getType().getNumElements() == getType().getNumElements()) return success();
  return emitOpError("changes the number of elements");
}

LogicalResult TransposeOp::verify() {
  SmallVector<int64_t> sorted(getAxes());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq(getX().getType().getRank()))) {
    return emitOpError("needs each axis of its operand exactly once");
  }
  Shape shape;
  for (int64_t axis : getAxes()) shape.push_back(shapeOf(getX())[axis]);
  return expectShape(*this, "a result", getResult(), shape);
}

LogicalResult SliceOp::verify() {
  if (failed(expectAxis(*this, getAxis(), getX())) ||
      failed(expectAxis(*this, getAxis(), getResult()))) {
    return failure();
  }
  Shape shape(shapeOf(getX()));
  int64_t spare = shape[getAxis()] - getType().getShape()[getAxis()];
  if (std::cmp_greater(getStart(), spare)) return emitOpError("reaches outside its operand");
  shape[getAxis()] -= spare;
  return expectShape(*this, "a result", getResult(), shape);
}

LogicalResult ReverseOp::verify() {
  return success(succeeded(expectAxis(*this, getAxis(), getX())) &&
                 succeeded(expectShape(*this, "a result", getResult(), shapeOf(getX()))));
}

LogicalResult ConcatOp::verify() {
  return expectPartition(*this, getResult(), getParts(), getAxis());
}

LogicalResult ReduceOp::verify() {
  if (failed(expectIncreasingAxes(*this, getAxes(), getX()))) return failure();
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(getX()))) {
    if (!llvm::is_contained(getAxes(), static_cast<int64_t>(axis))) shape.push_back(extent);
  }
  return expectShape(*this, "a result", getResult(), shape);
}

LogicalResult GatherOp::verify() {
  return expectPickedRows(*this, getTable(), getIndexes(), getResult());
}

LogicalResult ScatterAddOp::verify() {
  return expectPickedRows(*this, getTable(), getIndexes(), getUpdates());
}

LogicalResult MatmulOp::verify() {
  Shape shape(shapeOf(getLhs()));
  if (shape.size() < 2) return emitOpError("needs operands of rank 2 or more");
  if (failed(expectRank(*this, "a right operand", getRhs(), std::ssize(shape)))) return failure();
  Shape rhs = shape;
  rhs.end()[-2] = shape.back();
  rhs.back() = shape.back() = shapeOf(getRhs()).back();
  return success(succeeded(expectShape(*this, "a right operand", getRhs(), rhs)) &&
                 succeeded(expectShape(*this, "a result", getResult(), shape)));
}

//===------------------------------------------------------------------------------------------===//
// Composites
//===------------------------------------------------------------------------------------------===//

LogicalResult SplitOp::verify() { return expectPartition(*this, getX(), getParts(), getAxis()); }

LogicalResult DropoutOp::verify() {
  Shape whole(shapeOf(getX()));
  if (getFirstRow() > 0) {
    if (failed(expectRank(*this, "an operand", getX(), 2))) return failure();
    whole[0] += getFirstRow();
    if (!isValidShape(whole)) return emitOpError("is a chunk of more than 2^40 elements");
  }
  return success(succeeded(expectRate(*this, getRate())) &&
                 succeeded(expectRandomShape(*this, whole)));
}

LogicalResult NormalizeOp::verify() {
  if (failed(expectAxis(*this, 0, getX()))) return failure();
  for (Value weight : {getScale(), getShift()}) {
    if (weight && failed(expectShape(*this, "weights", weight, {shapeOf(getX()).back()}))) {
      return failure();
    }
  }
  return success();
}

LogicalResult AttentionOp::verify() {
  return success(succeeded(verifyAttention(*this)) &&
                 succeeded(expectShape(*this, "a result", getResult(), shapeOf(getQuery()))));
}

LogicalResult AttentionGradOp::verify() { return verifyAttention(*this); }

LogicalResult LinearCrossEntropyOp::verify() {
  return verifyLinearCrossEntropy(*this, getResult());
}

LogicalResult LinearCrossEntropyGradOp::verify() {
  auto type_of = [](Value optional) { return optional ? optional.getType() : Type(); };
  if (type_of(getBias()) != type_of(getBiasGrad())) {
    return emitOpError("needs a third result like its bias if it has one, and none otherwise");
  }
  return verifyLinearCrossEntropy(*this, getLossGrad());
}

}  // namespace reprise::graph
