// Matmul, blocked for the caches, with the rest of the kernel as its epilogue.
//
// A unit is a strip of rows within a block of columns. For each stretch of the depth, a call takes
// one block of the right operand, which stays in the second-level cache, and passes its strips over
// it. Either operand is packed only where that pays. Sums collect in scratch memory, so the output
// is written once, by the epilogue, and may share its memory with one of the epilogue's inputs.
// Tiles at the edges are computed whole, on whatever the scratch holds; the epilogue takes only
// what is real.
//
// A tile goes through its stretch in short legs. Each leg asks for a few lines of what will be read
// next, since asking for many at once would stall the tile as much as reading them.

#include "compiler/cpu/matmul_blocking.h"
#include "compiler/cpu/pairs.h"

namespace reprise::cpu {
namespace {

using graph::shapeOf;

/// The last strips of a run fetch the next block.
constexpr int64_t kLookaheadStrips = 4;
/// So few rows do not repay the packing of a block.
constexpr int64_t kMaxUnpackedRows = 256;

/// Whether tiles can read an operand at full speed where it lies. If each step of the depth is in
/// another row of memory, a tile must use much of each line that it touches, and the rows must not
/// be whole pages apart, or they would compete for a few of the cache's sets.
bool isReadInPlace(Value operand, int64_t depth_axis, bool is_paired, const Target& target) {
  constexpr int64_t kPageElements = 1024;
  if (is_paired) return codegen::isContiguousAlong(operand, depth_axis);
  if (!graph::isF32(graph::throughViews(operand))) return false;
  if (codegen::isContiguousAlong(operand, depth_axis)) return true;
  int64_t last_axis = std::ssize(shapeOf(operand)) - 1;
  int64_t other_axis = depth_axis == last_axis ? last_axis - 1 : last_axis;
  return target.lanes >= kLineElements && codegen::isContiguousAlong(operand, other_axis) &&
         graph::stridedViewOf(operand)->strides[depth_axis] % kPageElements != 0;
}

/// Reads a block with the widest vectors that its rows allow. Those of a convolution's windows lie
/// in memory piece by piece, and an image of three channels makes for very short pieces.
void readPieces(const Frame& f, const Source& source, Range rows, Range columns, int64_t lanes,
                bool has_whole_rows, Sink sink) {
  constexpr int64_t kMinPieceLanes = 4;
  int64_t dense = codegen::denseLanesOf(source.tensor, lanes);
  if (dense == lanes || graph::stridedViewOf(source.tensor)) {
    readBlock(f, source, rows, columns, lanes, sink);
  } else if (dense < kMinPieceLanes && has_whole_rows) {
    readWholeRows(f, source, rows, lanes, sink);
  } else {
    readBlock(f, source, rows, columns, dense, sink);
  }
}

class MatmulEmitter : public Emitter {
 public:
  MatmulEmitter(graph::MatmulOp op, const Target& target)
      : product_(op),
        lhs_(op.getLhs()),
        rhs_(op.getRhs()),
        batches_(shapeOf(op).drop_back(2)),
        target_(target),
        depth_step_(isMultipliedInPairs(op, target) ? 2 : 1),
        b_(shapeOf(op).end()[-2], shapeOf(op).back(), shapeOf(lhs_).back() / depth_step_, target),
        leg_depth_(target.lanes >= kLineElements ? 16 : 64),
        lhs_is_transposed_(codegen::isContiguousAlong(lhs_, std::ssize(batches_))),
        rhs_is_transposed_(codegen::isContiguousAlong(rhs_, std::ssize(batches_))),
        packs_lhs_(!isReadInPlace(lhs_, std::ssize(batches_) + 1, isPaired(), target)),
        packs_rhs_(b_.rows > kMaxUnpackedRows || b_.columns % b_.tile.columns != 0 ||
                   rhs_is_transposed_ ||
                   !isReadInPlace(rhs_, std::ssize(batches_), isPaired(), target)) {}

  Work work() const override {
    constexpr int64_t kGrainMultiplyAdds = int64_t{1} << 19;
    // A single strip does not pay for packing a block.
    int64_t least_strips = std::min<int64_t>(b_.strips(), 2);
    int64_t unit_multiply_adds = b_.strip_rows * b_.block_columns * b_.depth;
    return {.units = llvm::product_of(batches_) * b_.blocks * b_.strips(),
            .grain = std::max(least_strips, ceilDiv(kGrainMultiplyAdds, unit_multiply_adds)),
            .scratch_elements = b_.scratchElements()};
  }

  void emit(const Frame& f) const override {
    f.forEachRun(b_.strips(), [&](Expr group, Expr first, Expr last) {
      Index batch = f.elements.indexAt(group / b_.blocks, batches_);
      auto index = [batch](AffineExpr r, AffineExpr c) { return extended(batch, {r, c}); };
      Range columns = b_.columnsOf(group % b_.blocks);
      f.code.loop(first, last, b_.runStrips(), [&](Expr begin) {
        Expr end = minimum(begin + b_.runStrips(), last);
        Expr ends_block = equal(end, b_.strips());
        emitRun(f, {.lhs = {lhs_, b_.rows, b_.depth, index, 1, depth_step_},
                    .rhs = {rhs_, b_.depth, b_.columns, index, depth_step_, 1},
                    .columns = columns,
                    .strips = {begin, end},
                    .next_strip = select(ends_block, 0, end),
                    .next_column = select(ends_block, columns.end, columns.begin)});
      });
    });
  }

 private:
  /// Strips that share each packing of a block.
  struct Run {
    Source lhs;
    Source rhs;
    Range columns;
    Range strips;
    /// Where the next run will likely begin.
    Expr next_strip;
    Expr next_column;
  };

  /// One strip's way through one stretch of the depth.
  struct Pass {
    const Run& run;
    /// Counted from the start of the run.
    Expr strip;
    Range rows;
    Range depth;
    Expr finishes;
    Lookahead lhs;
    Lookahead rhs;
  };

  bool isPaired() const { return depth_step_ == 2; }
  int64_t tileLegs() const { return ceilDiv(b_.block_depth, leg_depth_); }
  int64_t tilesInRow() const { return b_.block_columns / b_.tile.columns; }

  void emitRun(const Frame& f, const Run& run) const {
    int64_t strip_legs = b_.strip_rows / b_.tile.rows * tilesInRow() * tileLegs();
    Expr early_strips = maximum(run.strips.end - run.strips.begin - kLookaheadStrips, 0);
    Expr lookahead_legs = (run.strips.end - run.strips.begin - early_strips) * strip_legs;

    f.code.loop(0, b_.depth, b_.block_depth, [&](Expr k) {
      Range depth = {k, minimum(k + b_.block_depth, b_.depth)};
      Expr finishes = equal(depth.end, b_.depth);
      Expr next_k = select(finishes, 0, depth.end);
      Lookahead rhs(run.rhs, rhs_is_transposed_, {next_k, b_.block_depth},
                    {select(finishes, run.next_column, run.columns.begin), b_.block_columns},
                    lookahead_legs);
      if (packs_rhs_) packRight(f, run, depth);

      f.code.loop(run.strips.begin, run.strips.end, 1, [&](Expr strip) {
        Expr is_last = equal(strip + 1, run.strips.end);
        Expr next_strip =
            select(is_last, select(finishes, run.next_strip, run.strips.begin), strip + 1);
        Expr number = strip - run.strips.begin;
        emitPass(f, {.run = run,
                     .strip = number,
                     .rows = {strip * b_.strip_rows, minimum((strip + 1) * b_.strip_rows, b_.rows)},
                     .depth = depth,
                     .finishes = finishes,
                     .lhs = Lookahead(
                         run.lhs, lhs_is_transposed_, {next_strip * b_.strip_rows, b_.strip_rows},
                         {select(is_last, next_k, k), b_.block_depth}, f.code.index(strip_legs)),
                     .rhs = rhs.from((number - early_strips) * strip_legs)});
      });
    });
  }

  void packRight(const Frame& f, const Run& run, Range depth) const {
    auto pack = [&](Expr k, Expr column, Expr vector) {
      b_.panelAt(f.scratch, column).at(k, column % b_.tile.columns).store(0, vector);
    };
    if (rhs_is_transposed_) {
      readBlockTransposed(f, run.rhs.transposed(), run.columns, depth, b_.tile.lanes, pack);
    } else {
      readPieces(f, run.rhs, depth, run.columns, b_.tile.columns, b_.blocks == 1, pack);
    }
  }

  Matrix sliverAt(const Frame& f, Expr row) const {
    return b_.sliverAt(f.scratch, row, lhs_is_transposed_);
  }

  void packLeft(const Frame& f, const Pass& pass) const {
    auto pack = [&](Expr row, Expr k, Expr vector) { sliverAt(f, row).at(0, k).store(0, vector); };
    if (lhs_is_transposed_) {
      readBlock(f, pass.run.lhs.transposed(), pass.depth, pass.rows, b_.tile.rows,
                [&](Expr k, Expr row, Expr vector) { pack(row, k, vector); });
    } else {
      readPieces(f, pass.run.lhs, pass.rows, pass.depth, kLineElements, b_.isShallow(), pack);
    }
  }

  void emitPass(const Frame& f, const Pass& pass) const {
    if (packs_lhs_) packLeft(f, pass);
    f.code.loop(0, pass.rows.end - pass.rows.begin, b_.tile.rows, [&](Expr row) {
      f.code.loop(0, pass.run.columns.end - pass.run.columns.begin, b_.tile.columns,
                  [&](Expr column) { emitTile(f, pass, row, column); });
      f.code.when(pass.finishes, [&] { emitEpilogue(f, pass, row); });
    });
  }

  void emitTile(const Frame& f, const Pass& pass, Expr row, Expr column) const {
    const TileShape& tile = b_.tile;
    Index rows;
    for (int64_t r = 0; r < tile.rows; ++r) {
      Expr own = pass.rows.begin + row + r;
      rows.push_back(
          f.elements.variable(b_.rows % tile.rows == 0 ? own : minimum(own, b_.rows - 1), b_.rows));
    }
    auto lhs = [&](int64_t r, Expr k) {
      if (packs_lhs_) return sliverAt(f, row).at(r, k).load(0);
      return pass.run.lhs.read(f, rows[r], pass.depth.begin + k, 1, 1);
    };
    Matrix panel = b_.panelAt(f.scratch, column);
    auto rhs = [&](int64_t c, Expr k) {
      if (packs_rhs_) return panel.at(k, c).load(0, tile.lanes);
      return pass.run.rhs.read(f, f.elements.variable(pass.depth.begin + k, b_.depth),
                               pass.run.columns.begin + column + c, tile.lanes, tile.lanes);
    };
    auto multiply_add = [&](Expr x, Expr y, Expr sum) {
      return isPaired() ? multiplyAddPairs(x, y, sum, target_) : multiplyAdd(x, y, sum);
    };

    Expr depth = pass.depth.end - pass.depth.begin;
    Expr unrolled = depth / tile.unroll * tile.unroll;
    Exprs sums(tile.rows * tile.columns / tile.lanes, f.code.floats(0, tile.lanes));
    sums = f.code.loop(0, unrolled, leg_depth_, sums, [&](Expr k, ArrayRef<Expr> so_far) {
      prefetch(f, pass, row, column, k / leg_depth_);
      return accumulateTile(so_far, tile.rows, lhs, rhs, k, minimum(k + leg_depth_, unrolled),
                            tile.unroll, multiply_add);
    });
    if (b_.depth % tile.unroll != 0) {
      sums = accumulateTile(sums, tile.rows, lhs, rhs, unrolled, depth, 1, multiply_add);
    }

    Buffer held = b_.sumsAt(f.scratch, pass.strip, row, column).data;
    auto save = [&](bool adds) {
      for (auto [i, sum] : llvm::enumerate(sums)) {
        held.store(i * tile.lanes, adds ? held.load(i * tile.lanes, tile.lanes) + sum : sum);
      }
    };
    f.code.when(equal(pass.depth.begin, 0), [&] { save(false); }, [&] { save(true); });
  }

  /// Pairs leave out the last step of an odd depth.
  Expr addUnpaired(const Frame& f, const Run& run, AffineExpr row, AffineExpr column,
                   Expr sum) const {
    int64_t paired_depth = b_.depth * depth_step_;
    if (paired_depth == shapeOf(lhs_).back()) return sum;
    AffineExpr last = f.code.ops().getAffineConstantExpr(paired_depth);
    return f.elements.read(lhs_, run.lhs.index(row, last)) *
               f.elements.read(rhs_, run.rhs.index(last, column)) +
           sum;
  }

  void emitEpilogue(const Frame& f, const Pass& pass, Expr tile_row) const {
    Expr first = pass.rows.begin + tile_row;
    Range columns = pass.run.columns;
    f.code.loop(first, minimum(first + b_.tile.rows, b_.rows), 1, [&](Expr row) {
      AffineExpr r = f.elements.variable(row, b_.rows);
      f.code.forEachVector(
          columns.begin, columns.end, b_.columns, b_.tile.columns, [&](Expr column, int64_t lanes) {
            AffineExpr c = f.elements.variable(column, b_.columns, lanes, b_.tile.columns);
            Index index = pass.run.lhs.index(r, c);
            Matrix sums = b_.sumsAt(f.scratch, pass.strip, tile_row, column - columns.begin);
            Expr sum = sums.at(row - first, 0).load(0, lanes);
            f.elements.bind(product_, index, addUnpaired(f, pass.run, r, c, sum));
            f.elements.writeOutputs(index, lanes);
          });
    });
  }

  /// Asks for one leg's share of the next strip and block, and of this tile's sums and epilogue.
  void prefetch(const Frame& f, const Pass& pass, Expr row, Expr column, Expr leg) const {
    const TileShape& tile = b_.tile;
    Expr turn = (row / tile.rows * tilesInRow() + column / tile.columns) * tileLegs() + leg;
    pass.lhs.prefetch(f, turn);
    pass.rhs.prefetch(f, turn);

    Buffer sums = b_.sumsAt(f.scratch, pass.strip, row, column).data;
    int64_t lines =
        b_.isShallow() ? 0 : ceilDiv(tile.rows * tile.columns, kLineElements * tileLegs());
    for (int64_t i = 0; i < lines; ++i) sums.prefetch((leg * lines + i) * kLineElements);

    f.code.when(pass.finishes, [&] {
      int64_t share = ceilDiv(tile.rows, tileLegs());
      Expr first = pass.rows.begin + row;
      Expr end = minimum(first + minimum((leg + 1) * share, tile.rows), b_.rows);
      f.code.loop(first + leg * share, end, 1, [&](Expr each) {
        AffineExpr r = f.elements.variable(each, b_.rows);
        for (int64_t line = 0; line < tile.columns; line += kLineElements) {
          Expr c = minimum(pass.run.columns.begin + column + line, b_.columns - 1);
          f.elements.prefetchOutputs(pass.run.lhs.index(r, f.elements.variable(c, b_.columns)));
        }
      });
    });
  }

  Value product_;
  Value lhs_;
  Value rhs_;
  ArrayRef<int64_t> batches_;
  Target target_;
  /// The elements in one step of the depth: a pair, or one.
  int64_t depth_step_;
  Blocking b_;
  /// Wider vectors get through their lines sooner.
  int64_t leg_depth_;
  /// Whether the operand's columns, and not its rows, lie along memory.
  bool lhs_is_transposed_;
  bool rhs_is_transposed_;
  bool packs_lhs_;
  bool packs_rhs_;
};

}  // namespace

std::unique_ptr<Emitter> createMatmulEmitter(graph::MatmulOp op, const Target& target) {
  return std::make_unique<MatmulEmitter>(op, target);
}

}  // namespace reprise::cpu
