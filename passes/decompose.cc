#include "dialects/graph/collectives.h"
#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

void replace(Operation* op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

/// Reduces the last axis first, which gives every thread its own rows, and then what is left.
void splitReduction(ReduceOp op) {
  Builder b(op);
  Tensor x = b(op.getX());
  ArrayRef<int64_t> axes = op.getAxes();
  for (; !axes.empty() && axes.back() == x.rank() - 1; axes = axes.drop_back()) {
    x = reduce(op.getReduction(), x, axes.take_back());
  }
  replace(op, {reduce(op.getReduction(), x, axes)});
}

/// Makes each head a group of its own, and sums the heads' gradients afterwards. That costs memory,
/// but lets more threads share the work.
void separateHeads(AttentionGradOp op) {
  Builder b(op);
  Shape grouped(shapeOf(op.getKey()));
  Shape separate = grouped;
  separate[2] = shapeOf(op.getQuery())[2];
  if (separate == grouped) return;
  grouped.insert(&grouped[3], separate[2] / grouped[2]);
  for (mlir::OpOperand* operand : {&op.getKeyMutable(), &op.getValueMutable()}) {
    operand->set(reshape(broadcast(b(operand->get()), grouped, {0, 1, 2, 4}), separate));
  }
  b.ops().setInsertionPointAfter(op);
  for (Value gradient : op->getResults().drop_front()) {
    gradient.setType(b.floats(separate));
    Tensor by_group = reshape(b(gradient), grouped);
    gradient.replaceAllUsesExcept(reduce(Reduction::Sum, by_group, {3}),
                                  Value(by_group).getDefiningOp());
  }
}

void tabulateStreams(EntryOp entry) {
  llvm::MapVector<Value, SmallVector<StreamOp>> by_key;
  for (StreamOp stream : entry.getOps<StreamOp>()) by_key[stream.getKey()].push_back(stream);

  for (auto& [key, streams] : by_key) {
    int64_t sites = 0;
    for (StreamOp stream : streams) sites = std::max<int64_t>(sites, stream.getSite() + 1);
    int64_t words = streams.front().getType().getNumElements();

    Builder b(streams.front());
    b.setTag(Phase::Forward, "random streams");
    Tensor keys = broadcast(b(streams.front().getKey()), {sites, words - 1}, {1});
    Tensor table = reshape(concat({keys, b.iota({sites, 1}, 0)}, 1), {sites * words});
    SmallVector<Value> rows;
    for (StreamOp stream : streams)
      rows.push_back(slice(table, 0, stream.getSite() * words, words));
    for (auto [stream, row] : llvm::zip(streams, rows)) replace(stream, row);
  }
}

struct Decompose : impl::DecomposePassBase<Decompose> {
  using Base::Base;

  void runOnOperation() override {
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      for (CompositeOp op : llvm::to_vector(entry.getOps<CompositeOp>())) {
        if (isa<AttentionOp>(op) && !attention) continue;
        Builder b(op);
        replace(op, op.decompose(b));
      }
      for (AttentionGradOp op : entry.getOps<AttentionGradOp>()) {
        if (shapeOf(op.getKey())[0] * shapeOf(op.getKey())[2] < min_groups) separateHeads(op);
      }
      for (CollectiveOp op : llvm::to_vector(entry.getOps<CollectiveOp>())) {
        if (meshOf(op).size(axesOf(op.getAcross())) == 1) replace(op, op->getOperands());
      }
      for (ReduceOp op : llvm::to_vector(entry.getOps<ReduceOp>())) splitReduction(op);
      tabulateStreams(entry);
    }
  }
};

}  // namespace
}  // namespace reprise
