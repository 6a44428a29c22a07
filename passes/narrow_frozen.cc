#include "dialects/graph/builder.h"
#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_NARROWFROZENPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

struct NarrowFrozen : impl::NarrowFrozenPassBase<NarrowFrozen> {
  void runOnOperation() override {
    for (VariableOp variable : getOperation().getOps<VariableOp>()) {
      if (!variable.getFrozen() || variable.getType().getRank() < 2) continue;
      variable.setType(variable.getType().clone(mlir::BFloat16Type::get(&getContext())));
    }
    mlir::SymbolTable symbols(getOperation());
    getOperation().walk([&](LoadOp load) {
      auto variable = symbols.lookup<VariableOp>(load.getVariable());
      if (variable.getType() == load.getType()) return;
      Builder b(load);
      load.replaceAllUsesWith(Value(toFloats(b.load(variable))));
      load.erase();
    });
  }
};

}  // namespace
}  // namespace reprise
