#include "llvm/ADT/TypeSwitch.h"

#include "passes/recognize/matching.h"
#include "passes/recognize/passes.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_FLATTENROWSPASS
#include "passes/recognize/passes.h.inc"

namespace {

using namespace graph;
using namespace recognize;

Shape matrixShapeOf(Value value) {
  return {llvm::product_of(shapeOf(value).drop_back()), shapeOf(value).back()};
}

/// The matrix whose rows a value shows along several axes; null if it shows none.
Value matrixBehind(Value value) {
  Value source = operandOf<ReshapeOp>(value);
  if (!source || shapeOf(value).size() < 3) return {};
  return llvm::equal(shapeOf(source), matrixShapeOf(value)) ? source : Value();
}

Value asMatrix(Builder& b, Value value) {
  if (Value matrix = matrixBehind(value)) return matrix;
  Shape shape = matrixShapeOf(value);
  if (std::optional<double> number = numberOf(value)) {
    return b.constant(typeOf(value).clone(shape), *number);
  }
  if (Value row = repeatedRow(value)) return broadcast(reshape(b(row), shape[1]), shape, 1);
  if (Value column = repeatedAlongRows(value)) {
    return broadcast(reshape(b(column), shape[0]), shape, 0);
  }
  return reshape(b(withoutReshapes(value)), shape);
}

/// Restates an op's attributes for a matrix. Returns false unless it works on each row by itself.
bool restateForMatrix(Operation* op) {
  return llvm::TypeSwitch<Operation*, bool>(op)
      .Case<ConcatOp, SplitOp, SliceOp>([](auto along) {
        bool is_last = along.getAxis() + 1 == shapeOf(along->getOperand(0)).size();
        if (is_last) along.setAxis(1);
        return is_last;
      })
      .Default([](Operation* other) { return isPointwise(other) || isa<NormalizeOp>(other); });
}

void flatten(Operation* op) {
  if (isa<ReshapeOp>(op)) {
    Builder b(op);
    Value result = op->getResult(0);
    if (operandOf<ReshapeOp>(op->getOperand(0))) {
      result.replaceAllUsesWith(reshape(b(withoutReshapes(result)), shapeOf(result)));
    }
    return;
  }
  auto shows_matrix = [](Value x) { return matrixBehind(x) != nullptr; };
  if (llvm::none_of(op->getOperands(), shows_matrix) || !restateForMatrix(op)) return;

  Builder b(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    if (shapeOf(operand.get()).size() > 2) operand.set(asMatrix(b, operand.get()));
  }
  b.ops().setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    RankedTensorType type = typeOf(result);
    result.setType(type.clone(matrixShapeOf(result)));
    Value view = reshape(b(result), type.getShape());
    result.replaceAllUsesExcept(view, view.getDefiningOp());
  }
}

struct FlattenRows : impl::FlattenRowsPassBase<FlattenRows> {
  void runOnOperation() override {
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      for (Operation* op : llvm::to_vector(llvm::make_pointer_range(*entry.getBody()))) flatten(op);
      eraseDeadOps(entry);
    }
  }
};

}  // namespace
}  // namespace reprise
