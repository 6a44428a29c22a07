#include "compiler/cpu/tiles.h"

namespace reprise::cpu {
namespace {

AffineExpr clampedRow(const Frame& f, const Source& source, Expr row) {
  return f.elements.variable(minimum(row, source.rows - 1), source.rows);
}

}  // namespace

Buffer Matrix::at(Term row, Term column) const {
  auto scaled = [](Term index, int64_t stride) {
    return index.expr ? Term(index.expr * stride)
                      : Term(index.number * static_cast<double>(stride));
  };
  return data.from(scaled(row, row_stride)).from(scaled(column, column_stride));
}

Exprs accumulateTile(ArrayRef<Expr> sums, int64_t rows, Factors lhs, Factors rhs, Term begin,
                     Term end, int64_t unroll) {
  int64_t lanes = sums.front().lanes();
  int64_t vectors = std::ssize(sums) / rows;
  return sums.front().code().loop(begin, end, unroll, sums, [&](Expr k, ArrayRef<Expr> carried) {
    Exprs next(carried);
    for (int64_t step = 0; step < unroll; ++step) {
      Exprs row;
      for (int64_t v = 0; v < vectors; ++v) row.push_back(rhs(v * lanes, k + step));
      for (int64_t r = 0; r < rows; ++r) {
        Expr factor = splat(lhs(r, k + step), lanes);
        for (int64_t v = 0; v < vectors; ++v) {
          next[r * vectors + v] = multiplyAdd(factor, row[v], next[r * vectors + v]);
        }
      }
    }
    return next;
  });
}

void multiplyBlocks(Code& code, TileShape tile, const Matrix& lhs, const Matrix& rhs, int64_t rows,
                    int64_t columns, int64_t depth, function_ref<void(Expr, Expr, Expr)> finish) {
  code.forEachVector(0, columns, columns, tile.columns, [&](Expr column, int64_t width) {
    code.forEachVector(0, rows, rows, tile.rows, [&](Expr row, int64_t height) {
      int64_t vectors = width / tile.lanes;
      Exprs sums(height * vectors, code.floats(0, tile.lanes));
      auto left = [&](int64_t r, Expr k) { return lhs.from(row, k).at(r, 0).load(0); };
      auto right = [&](int64_t c, Expr k) {
        return rhs.from(k, column).at(0, c).load(0, tile.lanes);
      };
      sums = accumulateTile(sums, height, left, right, 0, depth,
                            depth % tile.unroll == 0 ? tile.unroll : 1);
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        finish(row + i / vectors, column + i % vectors * tile.lanes, sums[i]);
      }
    });
  });
}

Exprs transposeSquare(Exprs rows) {
  // Swaps the two off-diagonal quarters of every square of size 2, then 4, and so on.
  int64_t size = std::ssize(rows);
  for (int64_t half = 1; half < size; half *= 2) {
    SmallVector<int64_t> upper;
    SmallVector<int64_t> lower;
    for (int64_t lane = 0; lane < size; ++lane) {
      upper.push_back((lane & half) == 0 ? lane : size + lane - half);
      lower.push_back(upper.back() + half);
    }
    for (int64_t row = 0; row < size; ++row) {
      if ((row & half) != 0) continue;
      Expr first = rows[row];
      rows[row] = pickLanes(first, rows[row + half], upper);
      rows[row + half] = pickLanes(first, rows[row + half], lower);
    }
  }
  return rows;
}

Source Source::transposed() const {
  return {tensor, columns, rows,
          [index = index](AffineExpr r, AffineExpr c) { return index(c, r); }};
}

void readBlock(const Frame& f, const Source& source, Range rows, Range columns, int64_t lanes,
               Sink sink) {
  f.code.loop(rows.begin, rows.end, 1, [&](Expr row) {
    AffineExpr r = clampedRow(f, source, row);
    f.code.forEachVector(columns.begin, columns.end, source.columns, lanes,
                         [&](Expr column, int64_t count) {
                           AffineExpr c = f.elements.variable(column, source.columns, count, lanes);
                           Expr vector = f.elements.read(source.tensor, source.index(r, c));
                           sink(row - rows.begin, column - columns.begin, splat(vector, count));
                         });
  });
}

void readWholeRows(const Frame& f, const Source& source, Range rows, int64_t lanes, Sink sink) {
  f.code.loop(rows.begin, rows.end, 1, [&](Expr row) {
    AffineExpr r = clampedRow(f, source, row);
    for (int64_t first = 0; first < source.columns; first += lanes) {
      Exprs scalars;
      for (int64_t column = first; column < std::min(first + lanes, source.columns); ++column) {
        AffineExpr c = f.code.ops().getAffineConstantExpr(column);
        scalars.push_back(f.elements.read(source.tensor, source.index(r, c)));
      }
      sink(row - rows.begin, f.code.index(first), codegen::fromLanes(scalars));
    }
  });
}

void readBlockTransposed(const Frame& f, const Source& source, Range rows, Range columns,
                         int64_t lanes, Sink sink) {
  f.code.loop(rows.begin, rows.end, lanes, [&](Expr row) {
    Index each_row;
    for (int64_t i = 0; i < lanes; ++i) each_row.push_back(clampedRow(f, source, row + i));
    f.code.forEachVector(
        columns.begin, columns.end, source.columns, lanes, [&](Expr column, int64_t count) {
          AffineExpr c = f.elements.variable(column, source.columns, count);
          Exprs square = transposeSquare(llvm::map_to_vector(each_row, [&](AffineExpr r) {
            return resize(f.elements.read(source.tensor, source.index(r, c)), lanes);
          }));
          for (int64_t i = 0; i < count; ++i) {
            sink(column - columns.begin + i, row - rows.begin, square[i]);
          }
        });
  });
}

Lookahead::Lookahead(const Source& source, bool is_transposed, Side rows, Side columns, Expr turns)
    : source_(is_transposed ? source.transposed() : source),
      rows_(is_transposed ? columns : rows),
      columns_(is_transposed ? rows : columns),
      // A row that begins within a line reaches into one more.
      row_lines_(ceilDiv(columns_.length, kLineElements) +
                 (source_.columns % kLineElements != 0 ? 1 : 0)),
      turn_lines_((turns + (rows_.length * row_lines_ - 1)) / turns),
      first_turn_(turns.code().index(0)) {}

Lookahead Lookahead::from(Expr turn) const {
  Lookahead rest = *this;
  rest.first_turn_ = turn;
  return rest;
}

void Lookahead::prefetch(const Frame& f, Expr turn) const {
  Expr first = (first_turn_ + turn) * turn_lines_;
  Expr end = minimum(first + turn_lines_, rows_.length * row_lines_);
  f.code.loop(maximum(first, 0), end, 1, [&](Expr line) {
    Expr column = minimum(columns_.first + line % row_lines_ * kLineElements, source_.columns - 1);
    f.elements.prefetch(source_.tensor,
                        source_.index(clampedRow(f, source_, rows_.first + line / row_lines_),
                                      f.elements.variable(column, source_.columns)));
  });
}

}  // namespace reprise::cpu
