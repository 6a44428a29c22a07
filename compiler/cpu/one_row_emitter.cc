// A matmul of one row, as in generating a token. Each element of the right operand is used once, so
// packing it would only double the traffic: it is read where it lies.

#include "compiler/cpu/emitter.h"

namespace reprise::cpu {
namespace {

using graph::shapeOf;

/// A unit is a run of columns.
class OneRowEmitter : public Emitter {
 public:
  OneRowEmitter(graph::MatmulOp op, const Target& target)
      : product_(op),
        lhs_(op.getLhs()),
        rhs_(op.getRhs()),
        batches_(shapeOf(op).drop_back(2)),
        columns_(shapeOf(op).back()),
        depth_(shapeOf(lhs_).back()),
        lanes_(target.lanes),
        rhs_is_transposed_(codegen::isContiguousAlong(rhs_, std::ssize(batches_))),
        unit_columns_(rhs_is_transposed_ ? kSums : kSums * lanes_) {}

  Work work() const override {
    constexpr int64_t kGrainMultiplyAdds = int64_t{1} << 16;
    return {.units = llvm::product_of(batches_) * runs(),
            .grain = ceilDiv(kGrainMultiplyAdds, unit_columns_ * depth_)};
  }

  void emit(const Frame& f) const override {
    f.forEachRun(runs(), [&](Expr batch_number, Expr first, Expr last) {
      Index batch = f.elements.indexAt(batch_number, batches_);
      f.code.forEachVector(first * unit_columns_, minimum(last * unit_columns_, columns_), columns_,
                           unit_columns_,
                           [&](Expr column, int64_t count) { emitUnit(f, batch, column, count); });
    });
  }

 private:
  /// Independent vectors of sums, enough to hide the latency of an addition.
  static constexpr int64_t kSums = 8;

  int64_t runs() const { return ceilDiv(columns_, unit_columns_); }

  Expr termAt(const Frame& f, const Index& batch, AffineExpr k, AffineExpr column) const {
    return f.elements.read(lhs_, extended(batch, {f.code.ops().getAffineConstantExpr(0), k})) *
           f.elements.read(rhs_, extended(batch, {k, column}));
  }

  void emitUnit(const Frame& f, const Index& batch, Expr column, int64_t count) const {
    AffineExpr columns = f.elements.variable(column, columns_, count, unit_columns_);
    int64_t done = rhs_is_transposed_ ? depth_ / lanes_ * lanes_ : 0;
    Expr sums = done > 0 ? dotProducts(f, batch, column, count, done) : f.code.floats(0, count);
    sums = f.code.loop(done, depth_, 1, sums, [&](Expr k, ArrayRef<Expr> so_far) {
      if (!rhs_is_transposed_) prefetchBelow(f, batch, k, column, count);
      return Exprs{so_far[0] + termAt(f, batch, f.elements.variable(k, depth_), columns)};
    })[0];

    Index index = extended(batch, {f.code.ops().getAffineConstantExpr(0), columns});
    f.elements.bind(product_, index, sums);
    f.elements.writeOutputs(index, count);
  }

  /// Each column's sum over the first `depth` terms, with the lanes along the depth.
  Expr dotProducts(const Frame& f, const Index& batch, Expr column, int64_t count,
                   int64_t depth) const {
    Index columns;
    for (int64_t i = 0; i < count; ++i) {
      columns.push_back(f.elements.variable(column + i, columns_));
    }
    Exprs sums(count, f.code.floats(0, lanes_));
    sums = f.code.loop(0, depth, lanes_, sums, [&](Expr k, ArrayRef<Expr> so_far) {
      AffineExpr along = f.elements.variable(k, depth_, lanes_);
      Exprs next;
      for (auto [sum, each] : llvm::zip(so_far, columns)) {
        next.push_back(sum + termAt(f, batch, along, each));
      }
      return next;
    });
    for (Expr& sum : sums) sum = reduceLanes(graph::Reduction::Sum, sum);
    return codegen::fromLanes(sums);
  }

  /// The hardware does not follow a walk down the rows of a wide matrix.
  void prefetchBelow(const Frame& f, const Index& batch, Expr k, Expr column, int64_t count) const {
    constexpr int64_t kRowsAhead = 16;
    AffineExpr row = f.elements.variable(minimum(k + kRowsAhead, depth_ - 1), depth_);
    for (int64_t line = 0; line < count; line += kLineElements) {
      f.elements.prefetch(rhs_,
                          extended(batch, {row, f.elements.variable(column + line, columns_)}));
    }
  }

  Value product_;
  Value lhs_;
  Value rhs_;
  ArrayRef<int64_t> batches_;
  int64_t columns_;
  int64_t depth_;
  int64_t lanes_;
  /// Whether the operand's columns, and not its rows, lie along memory.
  bool rhs_is_transposed_;
  int64_t unit_columns_;
};

}  // namespace

std::unique_ptr<Emitter> createOneRowEmitter(graph::MatmulOp op, const Target& target) {
  return std::make_unique<OneRowEmitter>(op, target);
}

}  // namespace reprise::cpu
