#include "passes/kernel_table.h"

#include "mlir/IR/IRMapping.h"

#include "dialects/graph/kernels.h"

namespace reprise {

using namespace graph;

KernelTable::KernelTable(ModuleOp module) : symbols_(module), kernels_(module.getOps<KernelOp>()) {}

KernelOp KernelTable::outline(EntryOp entry, ArrayRef<Operation*> members, ValueRange outputs,
                              SmallVector<Value>& inputs) {
  mlir::OpBuilder b(entry.getContext());
  mlir::Location location = outputs.front().getLoc();
  mlir::OwningOpRef<KernelOp> kernel = KernelOp::create(b, location, "", /*seconds=*/nullptr);
  mlir::Block* body = b.createBlock(&kernel->getRegion());
  mlir::IRMapping inside;
  auto import = [&](Value value) {
    if (!inside.contains(value)) {
      inside.map(value, body->addArgument(value.getType(), location));
      inputs.push_back(value);
    }
    return inside.lookup(value);
  };
  for (Operation* member : members) {
    llvm::for_each(member->getOperands(), import);
    b.clone(*member, inside)->removeDiscardableAttr(kTagAttribute);
  }
  ReturnOp::create(b, location, llvm::map_to_vector(outputs, import));
  return add(entry, std::move(kernel));
}

KernelOp KernelTable::add(EntryOp entry, mlir::OwningOpRef<KernelOp> kernel) {
  for (KernelOp known : kernels_) {
    if (mlir::OperationEquivalence::isRegionEquivalentTo(
            &known.getRegion(), &kernel->getRegion(),
            mlir::OperationEquivalence::IgnoreLocations)) {
      return known;
    }
  }
  kernel->setSymName((nameOf(anchorOf(*kernel).kind) + "_" + llvm::Twine(kernels_.size())).str());
  kernels_.push_back(kernel.release());
  symbols_.insert(kernels_.back(), entry->getIterator());
  return kernels_.back();
}

}  // namespace reprise
