#include "compiler/codegen/workload.h"

#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/indexing.h"

namespace reprise::codegen {
namespace {

using namespace graph;

/// For one element of the op's result, about.
double instructionsOf(Operation* op) {
  return llvm::TypeSwitch<Operation*, double>(op)
      .Case<SinOp, CosOp>([](auto) { return 60; })
      .Case([](RandomOp) { return 30; })
      .Case<ExpOp, LogOp, TanhOp, ErfOp>([](auto) { return 15; })
      .Case<DivOp, SqrtOp>([](auto) { return 8; })
      .Default([](Operation* other) { return isElementwise(other) ? 1 : 0; });
}

/// Only a few rows of a table are touched.
bool isTable(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation* user) {
    return isa<GatherOp>(user) || (isWidening(user) && isTable(user->getResult(0)));
  });
}

}  // namespace

Workload workloadOf(KernelOp kernel) {
  Workload load;
  for (Operation& op : kernel.getBody()->without_terminator()) {
    if (auto contraction = dyn_cast<ContractionOp>(op)) {
      (isa<MatmulOp>(op) ? load.matmul_flops : load.attention_flops) += contraction.flops();
    }
    if (isWidening(&op) && isTable(op.getResult(0))) continue;
    load.instructions +=
        instructionsOf(&op) * static_cast<double>(typeOf(op.getResult(0)).getNumElements());
  }
  for (Value tensor : llvm::concat<Value>(ValueRange(kernel.getInputs()), kernel.getOutputs())) {
    if (isTable(tensor)) continue;
    load.bytes += static_cast<double>(sizeBytes(tensor.getType()));
  }
  return load;
}

}  // namespace reprise::codegen
