#include "passes/utilities.h"

#include "runtime/format/settings.h"

namespace reprise {

graph::EntryOp findTrainEntry(ModuleOp module) {
  auto entry = module.lookupSymbol<graph::EntryOp>(format::kTrainEntry);
  if (!entry)
    module.emitError("there is no `graph.entry @train`; give the model's entry that name");
  return entry;
}

LogicalResult onTrainEntry(ModuleOp module, function_ref<LogicalResult(graph::EntryOp)> transform) {
  graph::EntryOp entry = findTrainEntry(module);
  return entry ? transform(entry) : failure();
}

LogicalResult checkFused(graph::EntryOp entry) {
  using namespace graph;
  for (Operation& op : *entry.getBody()) {
    auto view = dyn_cast<ViewOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    if (isa<LoadOp, CallOp, ReturnOp>(op) || (view && view.contiguousOffset()) ||
        (store && store.getValue().getDefiningOp<CallOp>() && store.getValue().hasOneUse())) {
      continue;
    }
    return op.emitOpError("stands outside any kernel; run fuse first");
  }
  return success();
}

void mergeLoads(graph::EntryOp entry) {
  DenseMap<mlir::Attribute, graph::LoadOp> first_loads;
  Operation* previous = nullptr;
  for (graph::LoadOp load : llvm::to_vector(entry.getOps<graph::LoadOp>())) {
    auto [first, is_first] = first_loads.try_emplace(load.getVariableAttr(), load);
    if (!is_first) {
      load.replaceAllUsesWith(first->second.getResult());
      load.erase();
      continue;
    }
    if (previous) {
      load->moveAfter(previous);
    } else {
      load->moveBefore(&entry.getBody()->front());
    }
    previous = load;
  }
}

Value copyViews(mlir::OpBuilder& b, Value view, Value base) {
  auto op = view.getDefiningOp<graph::ViewOp>();
  if (!op) return base;
  Value source = copyViews(b, op->getOperand(0), base);
  Operation* copy = b.clone(*op);
  copy->setOperand(0, source);
  copy->getResult(0).setType(graph::typeOf(base).clone(graph::shapeOf(view)));
  return copy->getResult(0);
}

void eraseDeadOps(graph::EntryOp entry) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(*entry.getBody()))) {
    if (mlir::isOpTriviallyDead(&op)) op.erase();
  }
}

}  // namespace reprise
