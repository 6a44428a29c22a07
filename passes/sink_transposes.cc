#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/windows.h"
#include "passes/passes.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_SINKTRANSPOSESPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

/// The image that a value shows with its channels first; null if it shows none.
Value imageBehind(Value value) {
  auto op = value.getDefiningOp<TransposeOp>();
  int64_t rank = typeOf(value).getRank();
  return op && rank >= 3 && llvm::equal(op.getAxes(), channelsFirstAxes(rank)) ? op.getX()
                                                                               : Value();
}

/// Takes numbers for each axis, such as extents, from channels first to channels last.
Shape rotated(ArrayRef<int64_t> numbers) {
  return joined({numbers.take_front(), numbers.drop_front(2), numbers.slice(1, 1)});
}

/// Some increasing axes of an image with its channels first, as they lie with its channels last.
struct MovedAxes {
  MovedAxes(ArrayRef<int64_t> axes, int64_t rank) : order(axesFrom(0, std::ssize(axes))) {
    Shape places = channelsFirstAxes(rank);
    llvm::sort(order, [&](int64_t a, int64_t b) { return places[axes[a]] < places[axes[b]]; });
    for (int64_t i : order) increasing.push_back(places[axes[i]]);
  }

  /// Which of the given axes comes first, second, and so on.
  Shape order;
  Shape increasing;
};

Tensor permuted(Tensor x, ArrayRef<int64_t> axes) {
  return llvm::is_sorted(axes) ? x : transpose(x, axes);
}

Tensor withChannelsLast(Builder& b, Value value) {
  if (Value image = imageBehind(value)) return b(image);
  int64_t rank = typeOf(value).getRank();
  auto repeated = value.getDefiningOp<BroadcastOp>();
  if (!repeated) return channelsLast(b(value));
  // Left in place, its gradient would be a sum across the grain of memory.
  MovedAxes axes(repeated.getAxes(), rank);
  return broadcast(permuted(b(repeated.getX()), axes.order), rotated(shapeOf(value)),
                   axes.increasing);
}

void sinkThroughReduction(ReduceOp op) {
  Builder b(op);
  int64_t rank = op.getX().getType().getRank();
  Tensor result = reduce(op.getReduction(), b(imageBehind(op.getX())),
                         MovedAxes(op.getAxes(), rank).increasing);
  Shape back(result.rank());
  MovedAxes kept(otherAxes(rank, op.getAxes()), rank);
  for (auto [place, axis] : llvm::enumerate(kept.order)) back[axis] = static_cast<int64_t>(place);
  op.replaceAllUsesWith(Value(permuted(result, back)));
}

/// Restates an op's attributes for channels last. Returns false if the op cannot work so.
bool moveAttributes(Operation* op, int64_t rank) {
  return llvm::TypeSwitch<Operation*, bool>(op)
      .Case<ConcatOp, SplitOp, SliceOp, ReverseOp>([&](auto along) {
        along.setAxis(channelsFirstAxes(rank)[along.getAxis()]);
        return true;
      })
      .Case([](PadOp pad) {
        pad.setBefore(rotated(pad.getBefore()));
        return true;
      })
      .Default(isPointwise);
}

void sinkThrough(Operation* op) {
  // Group norm comes between a reshape and its inverse.
  auto flat = isa<ReshapeOp>(op) ? op->getOperand(0).getDefiningOp<ReshapeOp>() : nullptr;
  if (flat && flat.getX().getType() == op->getResult(0).getType()) {
    op->getResult(0).replaceAllUsesWith(flat.getX());
    return;
  }
  auto shown = llvm::find_if(op->getOperands(), [](Value x) { return imageBehind(x) != nullptr; });
  if (shown == op->getOperands().end()) return;
  int64_t rank = typeOf(*shown).getRank();
  if (auto back = dyn_cast<TransposeOp>(op)) {
    if (llvm::equal(back.getAxes(), channelsLastAxes(rank))) {
      back.replaceAllUsesWith(imageBehind(*shown));
    }
    return;
  }
  if (auto reduction = dyn_cast<ReduceOp>(op)) {
    sinkThroughReduction(reduction);
    return;
  }
  if (!moveAttributes(op, rank)) return;

  Builder b(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    if (typeOf(operand.get()).getRank() == rank) operand.set(withChannelsLast(b, operand.get()));
  }
  b.ops().setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    result.setType(typeOf(result).clone(rotated(shapeOf(result))));
    Value view = channelsFirst(b(result));
    result.replaceAllUsesExcept(view, view.getDefiningOp());
  }
}

struct SinkTransposes : impl::SinkTransposesPassBase<SinkTransposes> {
  void runOnOperation() override {
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      auto ops = llvm::to_vector(llvm::make_pointer_range(*entry.getBody()));
      auto takes_images = [](Operation* op) {
        return isa<ConvolutionOp, TransposedConvolutionOp, MaxPoolOp, RescaleOp>(op);
      };
      if (llvm::none_of(ops, takes_images)) continue;
      for (Operation* op : ops) sinkThrough(op);
      eraseDeadOps(entry);
    }
  }
};

}  // namespace
}  // namespace reprise
