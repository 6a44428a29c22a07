#include "dialects/graph/builder.h"
#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_CLIPGRADIENTSPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

void clip(EntryOp entry, double max_norm) {
  SmallVector<GradientOp> gradients(entry.getOps<GradientOp>());
  if (gradients.empty()) return;
  Operation* end = entry.getBody()->getTerminator();
  Builder b(end);
  b.setTag(Phase::Update, "clipping");

  // Each gradient is measured where it is made, while it is still in the cache.
  Tensor squares;
  for (GradientOp op : gradients) {
    b.moveBefore(op);
    Tensor own = sumAll(b(op.getValue()) * b(op.getValue()));
    squares = squares ? squares + own : own;
  }

  b.moveBefore(end);
  Tensor factor = minimum(max_norm / (sqrt(squares) + 1e-6), 1);
  for (GradientOp op : gradients) {
    op.getValueMutable().assign(b(op.getValue()) * factor);
    op->moveBefore(end);
  }
}

struct ClipGradients : impl::ClipGradientsPassBase<ClipGradients> {
  using Base::Base;

  void runOnOperation() override {
    if (max_norm <= 0) return;
    for (EntryOp entry : getOperation().getOps<EntryOp>()) clip(entry, max_norm);
  }
};

}  // namespace
}  // namespace reprise
