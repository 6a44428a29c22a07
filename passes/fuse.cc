#include "mlir/IR/IRMapping.h"

#include "dialects/graph/kernels.h"
#include "dialects/graph/library_calls.h"
#include "passes/fusion_groups.h"
#include "passes/kernel_table.h"
#include "passes/passes.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_FUSEPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

/// Whether a view is only an address, and one as aligned as kernels expect. Floats are judged as
/// the bf16 that they may become.
bool isAlignedAddress(Operation* op) {
  auto view = dyn_cast<ViewOp>(op);
  std::optional<int64_t> offset = view ? view.contiguousOffset() : std::nullopt;
  if (!offset) return false;
  Value result = op->getResult(0);
  return *offset * (isF32(result) ? 2 : elementBytes(result.getType())) % kArgumentAlignmentBytes ==
         0;
}

/// Builds the group's call, and maps its outputs to the call's results.
void buildCall(EntryOp entry, const FusionGroup& group, KernelTable& kernels,
               mlir::IRMapping& written) {
  Operation* root = group.members.back();
  Builder b(entry.getBody()->getTerminator());

  // A contiguous view of memory is only an address. Outside the kernel, it leaves the kernels of
  // different chunks and layers equal.
  mlir::IRMapping views;
  auto outside = [&](Value value) { return views.lookupOrDefault(written.lookupOrDefault(value)); };
  llvm::SetVector<Operation*> members;
  Operation* namesake = root;
  for (Operation* op : group.members) {
    if (op != root && isAlignedAddress(op) &&
        !members.contains(op->getOperand(0).getDefiningOp())) {
      b.ops().clone(*op, views)->setOperand(0, outside(op->getOperand(0)));
      continue;
    }
    members.insert(op);
    if (isa<ContractionOp>(op)) namesake = op;
  }

  SmallVector<Value> inputs;
  KernelOp kernel = kernels.outline(entry, members.getArrayRef(), group.outputs, inputs);
  b.deriveFrom(namesake, tagOf(namesake).getPhase());
  auto call = b.create<CallOp>(kernel.getOutputs().getTypes(), kernel.getSymName(),
                               llvm::map_to_vector(inputs, outside));
  written.map(group.outputs, call.getOutputs());
}

/// Whether the call that makes a stored value can write it straight over the variable, at some
/// place in the step after every other read of that variable.
bool storesInPlace(StoreOp store, const KernelTable& kernels,
                   const DenseMap<mlir::Attribute, StoreOp>& stores) {
  auto call = store.getValue().getDefiningOp<CallOp>();
  if (!call || !store.getValue().hasOneUse()) return false;
  if (!llvm::all_of(call->getUsers(), llvm::IsaPred<StoreOp>)) return false;

  unsigned output = cast<mlir::OpResult>(store.getValue()).getResultNumber();
  for (auto [input, value] : llvm::enumerate(call.getInputs())) {
    auto load = storageOf(value).base.getDefiningOp<LoadOp>();
    StoreOp writer = load ? stores.lookup(load.getVariableAttr()) : nullptr;
    if (!writer) continue;
    if (writer.getValue().getDefiningOp() != call) return false;
    if (writer == store && !mayOverwrite(kernels.kernelOf(call), input, output)) return false;
  }
  return true;
}

/// Puts a copy before each store that cannot be made in place.
void insertCopies(EntryOp entry, KernelTable& kernels) {
  DenseMap<mlir::Attribute, StoreOp> stores;
  for (StoreOp store : entry.getOps<StoreOp>()) stores[store.getVariableAttr()] = store;

  // A copy takes a store away from its call, which can disqualify the call's other stores.
  for (bool changed = true; std::exchange(changed, false);) {
    for (StoreOp store : entry.getOps<StoreOp>()) {
      if (storesInPlace(store, kernels, stores)) continue;
      SmallVector<Value> inputs;
      KernelOp copy = kernels.outline(entry, {}, store.getValue(), inputs);
      store.getValueMutable().assign(
          Builder(store).make<CallOp>(store.getValue().getType(), copy.getSymName(), inputs));
      changed = true;
    }
  }
}

LogicalResult checkFusible(Operation* op) {
  if (isa<GradientOp>(op)) return op->emitOpError("cannot be fused; run apply-optimizer first");
  if (isa<LinearCrossEntropyGradOp>(op)) {
    return op->emitOpError("cannot be fused; run chunk-loss first");
  }
  if (isa<CallOp>(op)) return op->emitOpError("is already fused");
  auto reduce = dyn_cast<ReduceOp>(op);
  bool mixes_axes = reduce && !reduce.isRowwise() &&
                    llvm::is_contained(reduce.getAxes(), reduce.getX().getType().getRank() - 1);
  if (mixes_axes || isa<StreamOp>(op) || (isa<CompositeOp>(op) && !isa<AttentionOp>(op))) {
    return op->emitOpError("cannot be fused; run decompose first");
  }
  return success();
}

/// Copies each operand that a library could not read where it lies.
void copyIrregularOperands(EntryOp entry) {
  for (ContractionOp op : entry.getOps<ContractionOp>()) {
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (isLibraryOperand(operand)) continue;
      operand.set(Builder(op).make<ConvertOp>(operand.get().getType(), operand.get()));
    }
  }
}

LogicalResult fuse(EntryOp entry, KernelTable& kernels, bool library_calls) {
  mergeLoads(entry);
  eraseDeadOps(entry);
  if (library_calls) copyIrregularOperands(entry);
  SmallVector<Operation*> sinks;
  for (Operation& op : *entry.getBody()) {
    if (failed(checkFusible(&op))) return failure();
    if (op.getNumResults() == 0) sinks.push_back(&op);
  }

  mlir::IRMapping written;
  for (const FusionGroup& group : findFusionGroups(entry, library_calls)) {
    buildCall(entry, group, kernels, written);
  }
  for (Operation* sink : sinks) {
    sink->moveBefore(entry.getBody(), entry.getBody()->end());
    for (mlir::OpOperand& operand : sink->getOpOperands()) {
      operand.set(written.lookupOrDefault(operand.get()));
    }
  }
  eraseDeadOps(entry);
  insertCopies(entry, kernels);
  return success();
}

struct Fuse : impl::FusePassBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    KernelTable kernels(getOperation());
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      if (failed(fuse(entry, kernels, library_calls))) signalPassFailure();
    }
  }
};

}  // namespace
}  // namespace reprise
