#include "frontends/onnx/totals.h"

#include "llvm/ADT/DenseSet.h"

#include "dialects/graph/builder.h"
#include "dialects/graph/indexing.h"

namespace reprise::onnx {
namespace {

using namespace graph;

/// A `graph.total` makes the whole loss a share of the step's, where it would else be averaged
/// over the step's batches. That holds for a sum of means over labels. Any other term of a sum is
/// divided by the number of batches, and any other use of a mean goes by each batch's own count.
class Shares {
 public:
  explicit Shares(EntryOp entry) : entry_(entry) {
    for (Operation& op : *entry.getBody()) {
      auto is_counted = [&](Value x) { return counted_.contains(x.getDefiningOp()); };
      if (isa<TotalOp>(op) || llvm::any_of(op.getOperands(), is_counted)) counted_.insert(&op);
    }
  }

  void settle(mlir::OpOperand& loss) {
    if (!counted_.contains(loss.get().getDefiningOp())) return;
    if (!findTerms(loss)) {
      for (TotalOp total : entry_.getOps<TotalOp>()) total.replaceAllUsesWith(total.getX());
      return;
    }
    for (mlir::OpOperand* term : plain_terms_) {
      Builder b(term->getOwner());
      Tensor batches = b.make<TotalOp>(b.constant(b.floats({}), 1));
      term->set(b(term->get()) / batches);
    }
  }

 private:
  static bool isConstant(Value x) { return isa<ConstantOp>(throughViews(x).getDefiningOp()); }

  static bool isTotal(Value x) {
    auto floor = x.getDefiningOp<MaxOp>();
    return isa<TotalOp>((floor ? floor.getLhs() : x).getDefiningOp());
  }

  /// Returns whether the loss is linear in its means.
  bool findTerms(mlir::OpOperand& loss) {
    SmallVector<mlir::OpOperand*> pending = {&loss};
    llvm::DenseSet<Operation*> seen;
    while (!pending.empty()) {
      mlir::OpOperand* use = pending.pop_back_val();
      Operation* op = use->get().getDefiningOp();
      if (!counted_.contains(op)) {
        plain_terms_.push_back(use);
      } else if (!seen.insert(op).second) {
        continue;
      } else if (isa<AddOp, SubOp, NegOp, ReshapeOp>(op)) {
        llvm::append_range(pending, llvm::make_pointer_range(op->getOpOperands()));
      } else if (isa<MulOp, DivOp>(op) && isConstant(op->getOperand(1))) {
        pending.push_back(&op->getOpOperand(0));
      } else if (isa<MulOp>(op) && isConstant(op->getOperand(0))) {
        pending.push_back(&op->getOpOperand(1));
      } else if (!isa<DivOp>(op) || !isTotal(op->getOperand(1)) ||
                 counted_.contains(op->getOperand(0).getDefiningOp())) {
        return false;
      }
    }
    return true;
  }

  EntryOp entry_;
  /// The ops that depend on a total.
  llvm::DenseSet<Operation*> counted_;
  SmallVector<mlir::OpOperand*> plain_terms_;
};

/// A total must be known before the step's first batch has run.
void dropTotalsOfWeights(EntryOp entry) {
  mlir::SymbolTable symbols(entry->getParentOp());
  llvm::DenseSet<Operation*> trained;
  for (Operation& op : *entry.getBody()) {
    auto load = dyn_cast<LoadOp>(op);
    bool varies =
        load ? !llvm::is_contained({VariableKind::Input, VariableKind::Constant},
                                   symbols.lookup<VariableOp>(load.getVariable()).getKind())
             : llvm::any_of(op.getOperands(),
                            [&](Value x) { return trained.contains(x.getDefiningOp()); });
    if (auto total = dyn_cast<TotalOp>(op); total && varies) total.replaceAllUsesWith(total.getX());
    if (varies || isa<TotalOp>(op)) trained.insert(&op);
  }
}

}  // namespace

void settleTotals(EntryOp entry) {
  dropTotalsOfWeights(entry);
  Shares(entry).settle(entry.getBody()->getTerminator()->getOpOperand(0));
}

}  // namespace reprise::onnx
