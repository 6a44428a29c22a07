// The kernels whose threads combine their results, by warp shuffles and through shared memory.

#include <bit>

#include "compiler/codegen/scalar_bodies.h"
#include "compiler/cuda/emitter.h"
#include "dialects/graph/kernels.h"

namespace reprise::cuda {
namespace {

using namespace graph;
using codegen::combine;
using codegen::identityOf;

/// Groups reductions into rounds, so that each needs only the results of the rounds before it.
SmallVector<SmallVector<ReduceOp>> inRounds(KernelOp kernel) {
  SmallVector<SmallVector<ReduceOp>> rounds;
  DenseMap<Value, size_t> rounds_before;
  for (Operation& op : kernel.getBody()->without_terminator()) {
    size_t count = 0;
    for (Value operand : op.getOperands()) count = std::max(count, rounds_before.lookup(operand));
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      rounds.resize(std::max(rounds.size(), count + 1));
      rounds[count++].push_back(reduce);
    }
    rounds_before[op.getResult(0)] = count;
  }
  return rounds;
}

/// A team of threads takes a row: one warp, or a whole block. If the row fits the team's registers,
/// its code is unrolled, and memory is read once however many rounds there are.
class RowsEmitter : public Emitter {
 public:
  explicit RowsEmitter(KernelOp kernel)
      : space_(rowSpaceOf(kernel)),
        rounds_(inRounds(kernel)),
        rows_(llvm::product_of(space_.rows)),
        is_held_(space_.columns <= kMaxHeldElements * kBlockThreads),
        team_(is_held_ ? std::max<int64_t>(kWarpThreads, std::bit_ceil<uint64_t>(ceilDiv(
                                                             space_.columns, kMaxHeldElements)))
                       : kLongRowThreads) {
    SmallVector<Value> streamed;
    for (Value tensor : inputsAndOutputs(kernel)) {
      (isWeight(tensor) && weights_.size() < kMaxWeights ? weights_ : streamed).push_back(tensor);
    }
    lanes_ = lanesFor(streamed, space_.columns);
  }

  SmallVector<Grid> grids() const override { return {{ceilDiv(rows_, blockRows()), threads()}}; }

  void emit(const Frame& f, size_t /*launch*/) const override {
    stageWeights(f);
    if (team_ > kWarpThreads) {
      emitRow(f, f.block);
      return;
    }
    Expr first = f.block * blockRows();
    f.code.loop(first + f.thread / team_, minimum(first + blockRows(), rows_), threads() / team_,
                [&](Expr row) { emitRow(f, row); });
  }

 private:
  static constexpr int64_t kBlockThreads = 256;
  /// Few long rows are in flight at once, so that each round finds its row still in the cache.
  static constexpr int64_t kLongRowThreads = 1024;
  static constexpr int64_t kMaxHeldElements = 32;
  static constexpr size_t kMaxWeights = 4;

  /// One of a thread's vectors of a row. Past the end of the row, it repeats the last one.
  struct Piece {
    Index index;
    /// Null if it is real in every thread.
    Expr is_real;
  };

  /// A vector that every row reads, in a block of enough rows to pay for a copy.
  bool isWeight(Value tensor) const {
    auto spreads = [](Operation* user) {
      auto broadcast = dyn_cast<BroadcastOp>(user);
      return broadcast && broadcast.getAxes().back() == broadcast.getType().getRank() - 1;
    };
    return team_ == kWarpThreads && isa<mlir::BlockArgument>(tensor) && isF32(tensor) &&
           hasShape(tensor.getType(), space_.columns) && llvm::all_of(tensor.getUsers(), spreads);
  }

  int64_t threads() const { return team_ > kWarpThreads ? team_ : kBlockThreads; }
  int64_t blockRows() const { return threads() / team_ * (weights_.empty() ? 1 : 4); }
  int64_t vectors() const { return space_.columns / lanes_; }

  void stageWeights(const Frame& f) const {
    for (Value weight : weights_) {
      Buffer copy = f.shared(space_.columns);
      f.code.loop(f.thread, space_.columns, threads(), [&](Expr i) {
        copy.store(i, f.elements.read(weight, f.elements.variable(i, space_.columns)));
      });
      f.elements.redirect(cast<mlir::BlockArgument>(weight), copy);
    }
    if (!weights_.empty()) f.barrier();
  }

  Piece pieceAt(const Frame& f, const Index& row, Expr vector, bool may_overrun) const {
    Expr column = (may_overrun ? minimum(vector, vectors() - 1) : vector) * lanes_;
    return {extended(row, f.elements.variable(column, space_.columns, lanes_, lanes_)),
            may_overrun ? vector < vectors() : Expr()};
  }

  void emitRow(const Frame& f, Expr position) const {
    Index row = f.elements.indexAt(position, space_.rows);
    Expr member = f.thread % team_;
    SmallVector<Piece> held;
    for (int64_t first = 0; is_held_ && first < vectors(); first += team_) {
      held.push_back(pieceAt(f, row, member + first, first + team_ > vectors()));
    }
    auto fold = [&](Exprs state, function_ref<Exprs(const Piece&, ArrayRef<Expr>)> step) {
      for (const Piece& piece : held) state = step(piece, state);
      if (is_held_) return state;
      return f.code.loop(member, vectors(), team_, state, [&](Expr vector, ArrayRef<Expr> carried) {
        return step(pieceAt(f, row, vector, false), carried);
      });
    };

    for (ArrayRef<ReduceOp> round : rounds_) {
      auto identity = [&](ReduceOp op) { return f.code.floats(identityOf(op.getReduction()), 1); };
      Exprs totals = fold(llvm::map_to_vector(round, identity),
                          [&](const Piece& piece, ArrayRef<Expr> so_far) {
                            return accumulate(f, round, piece, so_far);
                          });
      for (auto [op, total] : llvm::zip(round, totals)) {
        f.elements.bind(ReduceOp(op), row, acrossTeam(f, ReduceOp(op).getReduction(), total));
      }
    }
    if (space_.writes_columns) {
      fold({}, [&](const Piece& piece, ArrayRef<Expr>) {
        auto write = [&] { f.elements.writeOutputs(piece.index, lanes_); };
        piece.is_real ? f.code.when(piece.is_real, write) : write();
        return Exprs();
      });
    }
    if (space_.writes_rows) f.code.when(equal(member, 0), [&] { f.elements.writeOutputs(row, 1); });
  }

  Exprs accumulate(const Frame& f, ArrayRef<ReduceOp> round, const Piece& piece,
                   ArrayRef<Expr> totals) const {
    Exprs next;
    for (auto [i, total] : llvm::enumerate(totals)) {
      ReduceOp op = round[i];
      Expr own =
          reduceLanes(op.getReduction(), splat(f.elements.read(op.getX(), piece.index), lanes_));
      if (piece.is_real) own = select(piece.is_real, own, identityOf(op.getReduction()));
      next.push_back(combine(op.getReduction(), total, own));
    }
    return next;
  }

  Expr acrossTeam(const Frame& f, Reduction reduction, Expr x) const {
    auto step = [&](Expr a, Expr b) { return combine(reduction, a, b); };
    x = f.acrossWarp(x, step);
    int64_t warps = team_ / kWarpThreads;
    if (warps == 1) return x;
    Buffer totals = f.shared(warps);
    Expr lane = f.thread % kWarpThreads;
    f.code.when(equal(lane, 0), [&] { totals.store(f.thread / kWarpThreads, x); });
    f.barrier();
    return f.acrossWarp(select(lane < warps, totals.load(lane % warps), identityOf(reduction)),
                        step);
  }

  RowSpace space_;
  SmallVector<SmallVector<ReduceOp>> rounds_;
  int64_t rows_;
  bool is_held_;
  int64_t team_;
  /// Inputs that the block copies to shared memory.
  SmallVector<Value> weights_;
  int64_t lanes_;
};

/// A block takes a warp's width of the result and a slab of the reduced axes, which its warps
/// share. With several slabs, their totals go to the workspace, and a second launch combines them.
class ColumnsEmitter : public Emitter {
 public:
  ColumnsEmitter(KernelOp kernel, ReduceOp op)
      : op_(op),
        shape_(shapeOf(op)),
        elements_(llvm::product_of(shape_)),
        lanes_(lanesFor(llvm::filter_to_vector(ValueRange(kernel.getInputs()),
                                               [](Value x) { return shapeOf(x).size() > 1; }),
                        shape_.back())) {
    for (int64_t axis : op.getAxes()) reduced_.push_back(shapeOf(op.getX())[axis]);
    depth_ = llvm::product_of(reduced_);
    slab_depth_ = std::max(kMinSlabDepth, ceilDiv(depth_, ceilDiv(kEnoughBlocks, tiles(lanes_))));
  }

  SmallVector<Grid> grids() const override {
    SmallVector<Grid> grids = {{tiles(lanes_) * slabs(), warpsFor(depth_) * kWarpThreads}};
    if (slabs() > 1) grids.push_back({tiles(1), warpsFor(slabs()) * kWarpThreads});
    return grids;
  }

  int64_t workspaceElements() const override { return slabs() > 1 ? slabs() * elements_ : 0; }

  void emit(const Frame& f, size_t launch) const override {
    auto write_result = [&](Expr position, Expr total) {
      f.elements.write(0, f.elements.indexAt(position, shape_), total);
    };
    if (launch > 0) {
      auto read = [&](Expr slab, Expr position) {
        return f.workspace.load(slab * elements_ + position);
      };
      reduceTile(f, f.block, 1, f.code.index(0), f.code.index(slabs()), warpsFor(slabs()), read,
                 write_result);
      return;
    }
    Expr slab = f.block / tiles(lanes_);
    auto write = [&](Expr position, Expr total) {
      slabs() > 1 ? f.workspace.store(slab * elements_ + position, total)
                  : write_result(position, total);
    };
    reduceTile(
        f, f.block % tiles(lanes_), lanes_, slab * slab_depth_,
        minimum((slab + 1) * slab_depth_, depth_), warpsFor(depth_),
        [&](Expr depth, Expr position) { return readInput(f, depth, position); }, write);
  }

 private:
  /// Deep enough that the workspace's traffic is small beside the input's.
  static constexpr int64_t kMinSlabDepth = 128;
  static constexpr int64_t kEnoughBlocks = 512;

  static int64_t warpsFor(int64_t depth) { return std::min<int64_t>(ceilDiv(depth, 2), 32); }
  int64_t tiles(int64_t lanes) const { return ceilDiv(elements_, kWarpThreads * lanes); }
  int64_t slabs() const { return ceilDiv(depth_, slab_depth_); }

  Expr readInput(const Frame& f, Expr depth, Expr position) const {
    ReduceOp op = op_;
    Index index =
        extended(f.elements.indexAt(position / shape_.back(), shape_.drop_back()),
                 f.elements.variable(position % shape_.back(), shape_.back(), lanes_, lanes_));
    for (auto [axis, at] : llvm::zip(op.getAxes(), f.elements.indexAt(depth, reduced_))) {
      index.insert(index.begin() + axis, at);
    }
    return f.elements.read(op.getX(), index);
  }

  /// Reduces depths [begin, end) of one tile of the result.
  void reduceTile(const Frame& f, Expr tile, int64_t lanes, Expr begin, Expr end, int64_t warps,
                  function_ref<Expr(Expr, Expr)> read, function_ref<void(Expr, Expr)> write) const {
    Reduction reduction = ReduceOp(op_).getReduction();
    int64_t width = kWarpThreads * lanes;
    Expr first = tile * width;
    Expr position = minimum(first + f.thread % kWarpThreads * lanes, elements_ - lanes);
    auto fold = [&](codegen::Term from, codegen::Term to, int64_t step, int64_t count,
                    function_ref<Expr(Expr)> term) {
      return f.code.loop(from, to, step, f.code.floats(identityOf(reduction), count),
                         [&](Expr i, ArrayRef<Expr> total) {
                           return Exprs{combine(reduction, total[0], term(i))};
                         })[0];
    };

    Buffer partial = f.shared(warps * width);
    Expr own = fold(begin + f.thread / kWarpThreads, end, warps, lanes,
                    [&](Expr depth) { return read(depth, position); });
    partial.store(f.thread * lanes, own, std::min<int64_t>(lanes, 4));
    f.barrier();
    f.code.loop(f.thread, minimum(elements_ - first, width), warps * kWarpThreads, [&](Expr i) {
      write(first + i,
            fold(0, warps, 1, 1, [&](Expr warp) { return partial.load(warp * width + i); }));
    });
  }

  ReduceOp op_;
  ArrayRef<int64_t> shape_;
  int64_t elements_;
  int64_t lanes_;
  Shape reduced_;
  int64_t depth_;
  int64_t slab_depth_;
};

}  // namespace

std::unique_ptr<Emitter> createRowsEmitter(KernelOp kernel) {
  return std::make_unique<RowsEmitter>(kernel);
}

std::unique_ptr<Emitter> createColumnsEmitter(KernelOp kernel, ReduceOp op) {
  return std::make_unique<ColumnsEmitter>(kernel, op);
}

}  // namespace reprise::cuda
