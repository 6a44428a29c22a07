#include "passes/parallel/layout.h"

#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/builder.h"

namespace reprise::parallel {
namespace {

using namespace graph;

constexpr int64_t kNone = -1;

/// One index of an op's formula: by port, the axis that it runs along, or `kNone`. An operand
/// without it is needed whole, and a result without it is a sum over it.
using Dimension = SmallVector<int64_t>;

Port countPorts(Operation* op) { return op->getNumOperands() + op->getNumResults(); }

int64_t rankAt(Operation* op, Port port) { return std::ssize(shapeOf(valueAt(op, port))); }

int64_t positionIn(ArrayRef<int64_t> axes, int64_t axis) {
  const int64_t* found = llvm::find(axes, axis);
  return found == axes.end() ? kNone : found - axes.begin();
}

/// For an op whose ports all have the same axes, and which mixes elements along `excepted` alone.
SmallVector<Dimension> commonAxes(Operation* op, ArrayRef<int64_t> excepted = {}) {
  return llvm::map_to_vector(otherAxes(rankAt(op, 0), excepted),
                             [&](int64_t axis) { return Dimension(countPorts(op), axis); });
}

/// One dimension for each axis at `port`.
SmallVector<Dimension> byAxis(Operation* op, Port port, function_ref<Dimension(int64_t)> make) {
  return llvm::map_to_vector(llvm::seq(rankAt(op, port)), make);
}

SmallVector<Dimension> dimensionsOf(MatmulOp op) {
  int64_t last = op.getType().getRank() - 1;
  SmallVector<Dimension> dimensions = commonAxes(op, {last - 1, last});
  dimensions.append({{last - 1, kNone, last - 1}, {kNone, last, last}, {last, last - 1, kNone}});
  return dimensions;
}

SmallVector<Dimension> dimensionsOf(ReduceOp op) {
  SmallVector<int64_t> kept = otherAxes(rankAt(op, 0), op.getAxes());
  auto dimensions = byAxis(op, 0, [&](int64_t a) { return Dimension{a, positionIn(kept, a)}; });
  if (op.getReduction() == Reduction::Sum) return dimensions;
  return llvm::filter_to_vector(dimensions, [](const Dimension& d) { return d[1] != kNone; });
}

SmallVector<Dimension> dimensionsOf(NormalizeOp op) {
  return byAxis(op, 0, [&](int64_t axis) {
    Dimension dimension(countPorts(op), axis + 1 == rankAt(op, 0) ? 0 : kNone);
    dimension.front() = dimension.back() = axis;
    return dimension;
  });
}

SmallVector<Dimension> dimensionsOf(AttentionOp op) {
  Dimension heads = {2, 2, 2};
  heads.resize(op->getNumOperands(), kNone);
  heads.append({2, 1});
  return {heads};
}

SmallVector<Dimension> dimensionsOf(LinearCrossEntropyOp op) {
  return {op.getBias() ? Dimension{kNone, 0, kNone, 0, kNone} : Dimension{kNone, 0, kNone, kNone}};
}

SmallVector<Dimension> dimensionsOf(GatherOp op) {
  int64_t shift = rankAt(op, 1) - 1;
  if (!isF32(op.getTable())) return {};
  return byAxis(op, 0, [&](int64_t a) { return Dimension{a, kNone, a == 0 ? kNone : a + shift}; });
}

SmallVector<Dimension> dimensionsOf(ScatterAddOp op) {
  int64_t shift = rankAt(op, 1) - 1;
  return llvm::map_to_vector(otherAxes(rankAt(op, 0), {0}),
                             [&](int64_t a) { return Dimension{a, kNone, a + shift, a}; });
}

SmallVector<Dimension> dimensionsOfAny(Operation* op) {
  return llvm::TypeSwitch<Operation*, SmallVector<Dimension>>(op)
      .Case<MatmulOp, ReduceOp, NormalizeOp, AttentionOp, LinearCrossEntropyOp, GatherOp,
            ScatterAddOp>([](auto known) { return dimensionsOf(known); })
      .Case<IotaOp, SliceOp, ReverseOp, ConcatOp, SplitOp>(
          [](auto along) { return commonAxes(along, static_cast<int64_t>(along.getAxis())); })
      .Case<LoadOp, StoreOp>([&](auto) { return commonAxes(op); })
      .Case([&](DropoutOp) {
        return byAxis(op, 0, [](int64_t axis) { return Dimension{axis, kNone, axis}; });
      })
      .Case([&](BroadcastOp b) {
        return byAxis(op, 1, [&](int64_t a) { return Dimension{positionIn(b.getAxes(), a), a}; });
      })
      .Case([&](TransposeOp t) {
        return byAxis(op, 1, [&](int64_t axis) { return Dimension{t.getAxes()[axis], axis}; });
      })
      .Default(
          [&](Operation*) { return isPointwise(op) ? commonAxes(op) : SmallVector<Dimension>(); });
}

/// Each rank has its share of every `period` consecutive elements, whatever their shape.
std::optional<Signature> throughReshape(ReshapeOp op, Port port, Layout cut) {
  ArrayRef<int64_t> known = shapeOf(valueAt(op, port));
  ArrayRef<int64_t> other = shapeOf(valueAt(op, 1 - port));
  int64_t period = llvm::product_of(known.drop_front(cut.axis)) / cut.runs;
  for (int64_t axis : llvm::reverse(llvm::seq(std::ssize(other)))) {
    if (other[axis] % period == 0) {
      Signature signature(2, cut);
      signature[1 - port] = Layout::cut(axis, other[axis] / period);
      return signature;
    }
    if (period % other[axis] != 0) break;
    period /= other[axis];
  }
  return std::nullopt;
}

/// A rank has its share of each part, as of the queries, keys and values of one projection.
std::optional<Signature> throughSplit(SplitOp op, Port port, Layout cut) {
  int64_t parts = op.getNumResults();
  if (!llvm::all_equal(op.getResultTypes()) || (port == 0 && cut.runs % parts != 0)) {
    return std::nullopt;
  }
  if (port == 0) cut.runs /= parts;
  Signature signature(countPorts(op), cut);
  signature.front().runs *= parts;
  return signature;
}

std::optional<Signature> alongDimension(Operation* op, Port port, Layout cut) {
  for (const Dimension& dimension : dimensionsOfAny(op)) {
    if (dimension[port] != cut.axis) continue;
    Signature signature;
    for (auto [at, axis] : llvm::enumerate(dimension)) {
      // A loss combines its ranks by itself.
      bool is_sum = at >= op->getNumOperands() && !isa<LinearCrossEntropyOp>(op);
      signature.push_back(axis != kNone ? Layout::cut(axis, cut.runs)
                          : is_sum      ? Layout{Layout::Kind::kPartial}
                                        : Layout{});
    }
    return signature;
  }
  return std::nullopt;
}

/// Whether zeros at the end of a cut axis can never reach anything else. These are the ops that a
/// vocabulary passes through.
bool admitsPadding(Operation* op, const Signature& signature) {
  return isa<LoadOp, TransposeOp, BroadcastOp, AddOp, GatherOp, LinearCrossEntropyOp>(op) ||
         (isa<MatmulOp>(op) && signature.back().isCut());
}

bool fits(Operation* op, const Signature& signature, int64_t ranks) {
  return llvm::all_of(llvm::seq<Port>(countPorts(op)), [&](Port port) {
    Layout layout = signature[port];
    if (!layout.isCut()) return true;
    int64_t extent = shapeOf(valueAt(op, port))[layout.axis];
    if (layout.runs > 1) {
      return extent % (layout.runs * ranks) == 0 &&
             !isa<AttentionOp, GatherOp, LinearCrossEntropyOp>(op);
    }
    bool leaves_some_to_each = llvm::divideCeilSigned(extent, ranks) * (ranks - 1) < extent;
    return extent % ranks == 0 || (leaves_some_to_each && admitsPadding(op, signature));
  });
}

}  // namespace

Port portOf(mlir::OpResult result) {
  return result.getOwner()->getNumOperands() + result.getResultNumber();
}

Value valueAt(Operation* op, Port port) {
  if (port < op->getNumOperands()) return op->getOperand(port);
  return op->getResult(port - op->getNumOperands());
}

std::optional<Signature> signatureWith(Operation* op, Port port, Layout cut, int64_t ranks) {
  std::optional<Signature> signature;
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    signature = throughReshape(reshape, port, cut);
  } else if (auto split = dyn_cast<SplitOp>(op);
             split && std::cmp_equal(split.getAxis(), cut.axis)) {
    signature = throughSplit(split, port, cut);
  } else {
    signature = alongDimension(op, port, cut);
  }
  return signature && fits(op, *signature, ranks) ? signature : std::nullopt;
}

}  // namespace reprise::parallel
