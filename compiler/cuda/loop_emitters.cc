// The kernels in which no thread needs another's arithmetic.

#include "compiler/cuda/emitter.h"
#include "dialects/graph/kernels.h"

namespace reprise::cuda {
namespace {

using namespace graph;

constexpr int64_t kThreads = 256;

/// Shares the elements of a shape among blocks, a vector at a time.
class Sweep {
 public:
  Sweep(KernelOp kernel, ArrayRef<int64_t> shape)
      : rows_(shape.drop_back()),
        columns_(shape.back()),
        lanes_(lanesFor(inputsAndOutputs(kernel), columns_)),
        vectors_(llvm::product_of(shape) / lanes_) {}

  int64_t blocks() const { return ceilDiv(vectors_, kBlockVectors); }
  int64_t lanes() const { return lanes_; }

  /// Visits this thread's vectors. `block` counts from the sweep's first.
  void visit(const Frame& f, Expr block, function_ref<void(Index)> body) const {
    Expr first = block * kBlockVectors;
    int64_t row_vectors = columns_ / lanes_;
    f.code.loop(first + f.thread, minimum(first + kBlockVectors, vectors_), kThreads, [&](Expr i) {
      body(extended(f.elements.indexAt(i / row_vectors, rows_),
                    f.elements.variable(i % row_vectors * lanes_, columns_, lanes_, lanes_)));
    });
  }

 private:
  /// Four vectors for each thread pay for the scalars that it loads first.
  static constexpr int64_t kBlockVectors = 4 * kThreads;

  ArrayRef<int64_t> rows_;
  int64_t columns_;

  int64_t lanes_;
  int64_t vectors_;
};

class LoopEmitter : public Emitter {
 public:
  explicit LoopEmitter(KernelOp kernel) : sweep_(kernel, shapeOf(kernel.getOutputs().front())) {}

  SmallVector<Grid> grids() const override { return {{sweep_.blocks(), kThreads}}; }

  void emit(const Frame& f, size_t /*launch*/) const override {
    sweep_.visit(f, f.block, [&](const Index& i) { f.elements.writeOutputs(i, sweep_.lanes()); });
  }

 private:
  Sweep sweep_;
};

/// A loop over a transpose that moves the last axis. A block reads a square along the operand's
/// rows into shared memory, and uses it along the result's.
class TransposeEmitter : public Emitter {
 public:
  /// The result's axis that runs along the operand's rows, if squares would be mostly full.
  static std::optional<int64_t> crossAxisOf(TransposeOp op) {
    ArrayRef<int64_t> shape = shapeOf(op);
    int64_t last = std::ssize(shape) - 1;
    int64_t axis = llvm::find(op.getAxes(), last) - op.getAxes().begin();
    if (!isF32(op) || axis >= last || std::min(shape[axis], shape[last]) < kSide / 2) return {};
    return axis;
  }

  explicit TransposeEmitter(TransposeOp op)
      : transposed_(op), shape_(shapeOf(op)), axis_(*crossAxisOf(op)), squares_(shape_) {
    for (int64_t* extent : {&squares_[axis_], &squares_.back()}) *extent = ceilDiv(*extent, kSide);
  }

  SmallVector<Grid> grids() const override { return {{llvm::product_of(squares_), kThreads}}; }

  void emit(const Frame& f, size_t /*launch*/) const override {
    // The extra column puts each row of the square in another bank.
    Buffer square = f.shared(kSide * (kSide + 1));
    visit(f, /*along_result=*/false, [&](const Index& index, Expr place) {
      square.store(place, f.elements.read(transposed_, index));
    });
    f.barrier();
    visit(f, /*along_result=*/true, [&](const Index& index, Expr place) {
      f.elements.bind(transposed_, index, square.load(place));
      f.elements.writeOutputs(index, 1);
    });
  }

 private:
  static constexpr int64_t kSide = kWarpThreads;

  void visit(const Frame& f, bool along_result, function_ref<void(const Index&, Expr)> body) const {
    Exprs corner(shape_.size());
    Expr rest = f.block;
    for (size_t axis = shape_.size(); axis-- > 0; rest = rest / squares_[axis]) {
      corner[axis] = rest % squares_[axis];
    }
    f.code.loop(f.thread / kSide, kSide, kThreads / kSide, [&](Expr row) {
      Expr column = f.thread % kSide;
      if (!along_result) std::swap(row, column);
      Exprs at = corner;
      at[axis_] = at[axis_] * kSide + row;
      at.back() = at.back() * kSide + column;
      f.code.when((at[axis_] < shape_[axis_]) & (at.back() < shape_.back()), [&] {
        Index index;
        for (auto [i, extent] : llvm::zip(at, shape_))
          index.push_back(f.elements.variable(i, extent));
        body(index, row * (kSide + 1) + column);
      });
    });
  }

  Value transposed_;
  ArrayRef<int64_t> shape_;
  int64_t axis_;
  /// How many there are along each axis.
  Shape squares_;
};

/// Each part has a range of the blocks.
class ConcatEmitter : public Emitter {
 public:
  ConcatEmitter(KernelOp kernel, ConcatOp op) : parts_(op.getParts()), axis_(op.getAxis()) {
    for (Value part : parts_) sweeps_.emplace_back(kernel, shapeOf(part));
  }

  SmallVector<Grid> grids() const override {
    int64_t blocks = 0;
    for (const Sweep& sweep : sweeps_) blocks += sweep.blocks();
    return {{blocks, kThreads}};
  }

  void emit(const Frame& f, size_t /*launch*/) const override {
    int64_t first_block = 0;
    int64_t start = 0;
    for (auto [part, sweep] : llvm::zip(parts_, sweeps_)) {
      Expr block = f.block - first_block;
      f.code.when((block > -1) & (block < sweep.blocks()), [&] {
        sweep.visit(f, block, [&](Index index) {
          Expr elements = splat(f.elements.read(part, index), sweep.lanes());
          index[axis_] = index[axis_] + start;
          f.elements.write(0, index, elements);
        });
      });
      first_block += sweep.blocks();
      start += shapeOf(part)[axis_];
    }
  }

 private:
  ValueRange parts_;
  uint64_t axis_;
  SmallVector<Sweep> sweeps_;
};

/// The first launch copies the table, even onto itself: indexes of 32 bits cannot tell addresses
/// apart. In the second, a warp owns some columns of every row whose number has one remainder. It
/// looks through all the indexes, 32 at a time, and adds those of its own rows in order.
class ScatterEmitter : public Emitter {
 public:
  ScatterEmitter(KernelOp kernel, ScatterAddOp op)
      : op_(op),
        copy_(kernel, shapeOf(op)),
        rows_(shapeOf(op)[0]),
        row_shape_(shapeOf(op).drop_front()),
        width_(llvm::product_of(row_shape_)),
        places_(shapeOf(op.getIndexes())),
        lanes_(lanesFor(op.getResult(), row_shape_.empty() ? 1 : row_shape_.back())),
        stretches_(ceilDiv(width_, kWarpThreads * lanes_)),
        owners_(std::min({rows_, llvm::product_of(places_), kMaxOwners})) {}

  SmallVector<Grid> grids() const override {
    return {{copy_.blocks(), kThreads}, {owners_ * stretches_, kWarpThreads}};
  }

  void emit(const Frame& f, size_t launch) const override {
    ScatterAddOp op = op_;
    if (launch > 0) {
      f.code.loop(0, llvm::product_of(places_), kWarpThreads,
                  [&](Expr first) { addGroup(f, first); });
      return;
    }
    copy_.visit(f, f.block, [&](const Index& index) {
      f.elements.write(0, index, splat(f.elements.read(op.getTable(), index), copy_.lanes()));
    });
  }

 private:
  /// Enough to fill a large GPU, since each owner reads every index.
  static constexpr int64_t kMaxOwners = 1024;

  Expr rowAt(const Frame& f, const Index& place) const {
    Expr given =
        convert(f.elements.read(ScatterAddOp(op_).getIndexes(), place), f.code.indexType());
    return minimum(maximum(given, 0), rows_ - 1);
  }

  void addGroup(const Frame& f, Expr first) const {
    int64_t count = llvm::product_of(places_);
    Expr own = first + f.thread;
    Expr row = rowAt(f, f.elements.indexAt(minimum(own, count - 1), places_));
    Expr is_ours = (own < count) & equal(row % owners_, f.block / stretches_);
    Expr bit = f.code.constant(1, f.code.i32()) << convert(f.thread, f.code.i32());
    Expr ours = f.acrossWarp(select(is_ours, bit, 0), [](Expr a, Expr b) { return a | b; });

    Expr column = (f.block % stretches_ * kWarpThreads + f.thread) * lanes_;
    f.code.when(compare(Comparison::NotEqual, ours, 0) & (column < width_), [&] {
      f.code.loop(0, kWarpThreads, 1, [&](Expr i) {
        Expr is_set = equal((ours >> convert(i, f.code.i32())) & 1, 1);
        f.code.when(is_set, [&] { addRow(f, f.elements.indexAt(first + i, places_), column); });
      });
    });
  }

  void addRow(const Frame& f, const Index& place, Expr column) const {
    Index within = delinearize(f.elements.variable(column, width_, lanes_, lanes_), row_shape_);
    Index index = extended({f.elements.variable(rowAt(f, place), rows_)}, within);
    Expr update = f.elements.read(ScatterAddOp(op_).getUpdates(), extended(place, within));
    f.elements.write(0, index, f.elements.readBack(0, index, lanes_) + update);
  }

  ScatterAddOp op_;
  Sweep copy_;
  int64_t rows_;
  ArrayRef<int64_t> row_shape_;
  int64_t width_;
  ArrayRef<int64_t> places_;
  int64_t lanes_;
  /// The warps that it takes to cover a row.
  int64_t stretches_;
  int64_t owners_;
};

}  // namespace

std::unique_ptr<Emitter> createLoopEmitter(KernelOp kernel) {
  for (TransposeOp op : kernel.getOps<TransposeOp>()) {
    if (shapeOf(op) == shapeOf(kernel.getOutputs().front()) && TransposeEmitter::crossAxisOf(op)) {
      return std::make_unique<TransposeEmitter>(op);
    }
  }
  return std::make_unique<LoopEmitter>(kernel);
}

std::unique_ptr<Emitter> createConcatEmitter(KernelOp kernel, ConcatOp op) {
  return std::make_unique<ConcatEmitter>(kernel, op);
}

std::unique_ptr<Emitter> createScatterEmitter(KernelOp kernel, ScatterAddOp op) {
  return std::make_unique<ScatterEmitter>(kernel, op);
}

}  // namespace reprise::cuda
