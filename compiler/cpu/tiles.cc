#include "compiler/cpu/tiles.h"

#include "compiler/cpu/pairs.h"

namespace reprise::cpu {
namespace {

AffineExpr clampedRow(const Frame& f, const Source& source, Expr row) {
  return f.elements.variable(minimum(row, source.rows - 1), source.rows);
}

Lookahead::Side scaled(Lookahead::Side side, int64_t step) {
  return {side.first * step, side.length * step};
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
                     Term end, int64_t unroll, MultiplyAdd multiply_add) {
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
          next[r * vectors + v] = multiply_add(factor, row[v], next[r * vectors + v]);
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
  auto swapped = [index = index](AffineExpr r, AffineExpr c) { return index(c, r); };
  return {tensor, columns, rows, swapped, column_step, row_step};
}

Expr Source::read(const Frame& f, AffineExpr row, Expr column, int64_t lanes,
                  int64_t alignment) const {
  AffineExpr first = f.elements.variable(column * column_step, columns * column_step,
                                         lanes * column_step, alignment * column_step);
  if (row_step == 1 && column_step == 1) return f.elements.read(tensor, index(row, first));
  auto stored = [&](AffineExpr own_row) {
    Index at = index(own_row, first);
    Value narrow = graph::throughViews(tensor, at);
    return splat(f.elements.read(narrow, at), lanes * column_step);
  };
  return row_step == 1 ? pairNeighbours(stored(row))
                       : pairLanes(stored(row * 2), stored(row * 2 + 1));
}

void readBlock(const Frame& f, const Source& source, Range rows, Range columns, int64_t lanes,
               Sink sink) {
  f.code.loop(rows.begin, rows.end, 1, [&](Expr row) {
    AffineExpr r = clampedRow(f, source, row);
    f.code.forEachVector(columns.begin, columns.end, source.columns, lanes,
                         [&](Expr column, int64_t count) {
                           Expr vector = source.read(f, r, column, count, lanes);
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
          Exprs square = transposeSquare(llvm::map_to_vector(each_row, [&](AffineExpr r) {
            return resize(source.read(f, r, column, count, 1), lanes);
          }));
          for (int64_t i = 0; i < count; ++i) {
            sink(column - columns.begin + i, row - rows.begin, square[i]);
          }
        });
  });
}

Lookahead::Lookahead(const Source& source, bool is_transposed, Side rows, Side columns, Expr turns)
    : source_(is_transposed ? source.transposed() : source),
      rows_(scaled(is_transposed ? columns : rows, source_.row_step)),
      columns_(scaled(is_transposed ? rows : columns, source_.column_step)),
      line_elements_(kLineElements * source_.row_step * source_.column_step),
      // A row that begins within a line reaches into one more.
      row_lines_(ceilDiv(columns_.length, line_elements_) +
                 (source_.columns * source_.column_step % line_elements_ != 0 ? 1 : 0)),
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
    auto within = [&](Expr place, int64_t extent) {
      return f.elements.variable(minimum(place, extent - 1), extent);
    };
    AffineExpr row = within(rows_.first + line / row_lines_, source_.rows * source_.row_step);
    AffineExpr column = within(columns_.first + line % row_lines_ * line_elements_,
                               source_.columns * source_.column_step);
    f.elements.prefetch(source_.tensor, source_.index(row, column));
  });
}

}  // namespace reprise::cpu
