#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_BOUNDINPUTSPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

void tighten(VariableOp input, uint64_t limit, bool allows_ignored) {
  std::optional<uint64_t> known = input.getIndexLimit();
  input.setAllowsIgnored(allows_ignored && (!known || input.getAllowsIgnored()));
  input.setIndexLimit(std::min(limit, known.value_or(limit)));
}

/// Bounds every input that `indexes` holds the whole of. A slice says nothing about the rest: other
/// columns may index other tables.
void bound(mlir::SymbolTable& symbols, Value indexes, int64_t limit, bool allows_ignored) {
  llvm::SetVector<Operation*> sources;
  sources.insert(indexes.getDefiningOp());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (auto load = dyn_cast<LoadOp>(sources[i])) {
      auto variable = symbols.lookup<VariableOp>(load.getVariable());
      if (variable.getKind() == VariableKind::Input) tighten(variable, limit, allows_ignored);
    } else if (isa<BroadcastOp, ReshapeOp, TransposeOp, ReverseOp, ConcatOp>(sources[i])) {
      for (Value operand : sources[i]->getOperands()) sources.insert(operand.getDefiningOp());
    }
  }
}

struct BoundInputs : impl::BoundInputsPassBase<BoundInputs> {
  void runOnOperation() override {
    mlir::SymbolTable symbols(getOperation());
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      for (Operation& op : *entry.getBody()) {
        llvm::TypeSwitch<Operation*>(&op)
            .Case<GatherOp, ScatterAddOp>([&](auto lookup) {
              bound(symbols, lookup.getIndexes(), shapeOf(lookup.getTable())[0], false);
            })
            .Case([&](LinearCrossEntropyOp loss) {
              bound(symbols, loss.getLabels(), shapeOf(loss.getWeight())[0], true);
            });
      }
    }
  }
};

}  // namespace
}  // namespace reprise
