// The pieces that matmul and attention share: the register tile, and the copies that feed it.
#pragma once

#include <functional>

#include "compiler/cpu/emitter.h"

namespace reprise::cpu {

/// A tile of sums that fills the registers, with some left for one row of the right operand and one
/// element of the left: 6 by 16 on AVX2 and NEON, 6 by 64 on AVX-512.
struct TileShape {
  explicit TileShape(const Target& target)
      : lanes(target.lanes),
        columns(target.lanes * (target.registers >= 32 ? 4 : 2)),
        unroll(target.registers >= 32 ? 2 : 4) {}

  int64_t lanes;
  int64_t rows = 6;
  int64_t columns;
  /// The steps of depth in one turn of the innermost loop.
  int64_t unroll;
};

/// A matrix in a thread's scratch memory.
struct Matrix {
  Buffer at(Term row, Term column) const;
  Matrix from(Term row, Term column) const { return {at(row, column), row_stride, column_stride}; }
  Matrix transposed() const { return {data, column_stride, row_stride}; }

  Buffer data;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// What a tile reads at a depth: an element in a row of its left operand, or the vector that starts
/// in a column of its right one.
using Factors = function_ref<Expr(int64_t place, Expr k)>;

using MultiplyAdd = function_ref<Expr(Expr, Expr, Expr)>;

/// Adds `lhs[0:rows, begin:end] * rhs[begin:end, 0:columns]` to `sums`, which holds the tile's
/// vectors row by row. `end - begin` is a multiple of `unroll`.
Exprs accumulateTile(ArrayRef<Expr> sums, int64_t rows, Factors lhs, Factors rhs, Term begin,
                     Term end, int64_t unroll, MultiplyAdd multiply_add = codegen::multiplyAdd);

/// Multiplies matrices of fixed sizes, tile by tile. `columns` is a multiple of the lanes. Hands
/// each vector of the product to `finish`, with its row and column.
void multiplyBlocks(Code& code, TileShape tile, const Matrix& lhs, const Matrix& rhs, int64_t rows,
                    int64_t columns, int64_t depth, function_ref<void(Expr, Expr, Expr)> finish);

/// Transposes a square of vectors whose size is a power of two.
Exprs transposeSquare(Exprs rows);

/// A value of the kernel, seen as a matrix.
struct Source {
  Source transposed() const;
  /// Some lanes of a row. `column` is a multiple of `alignment`.
  Expr read(const Frame& f, AffineExpr row, Expr column, int64_t lanes, int64_t alignment) const;

  Value tensor;
  int64_t rows = 0;
  int64_t columns = 0;
  /// Takes a row and a column of the tensor.
  std::function<Index(AffineExpr, AffineExpr)> index;
  /// One of these is 2 in a matrix of pairs, where a row or a column stands for two of the tensor.
  int64_t row_step = 1;
  int64_t column_step = 1;
};

struct Range {
  Term begin;
  Term end;
};

/// Takes a vector, and its place relative to the block's corner.
using Sink = function_ref<void(Expr row, Expr column, Expr vector)>;

// These read a block of a source. Rows past its end repeat its last row, so that whole tiles can
// be computed on finite numbers. Columns are bounded as for `Code::forEachVector`.

/// Delivers vectors that run along the rows.
void readBlock(const Frame& f, const Source& source, Range rows, Range columns, int64_t lanes,
               Sink sink);
/// The same for short rows of scattered elements, whose places are worked out when compiling.
void readWholeRows(const Frame& f, const Source& source, Range rows, int64_t lanes, Sink sink);
/// Delivers the transposed block, `lanes` rows at a time.
void readBlockTransposed(const Frame& f, const Source& source, Range rows, Range columns,
                         int64_t lanes, Sink sink);

/// Fetches a block of a source into the cache, an equal share in each of a number of turns.
class Lookahead {
 public:
  struct Side {
    Expr first;
    int64_t length;
  };

  /// `is_transposed` tells that the source's columns lie along memory.
  Lookahead(const Source& source, bool is_transposed, Side rows, Side columns, Expr turns);

  /// The same, with its turns counted from this one. Those below 0 fetch nothing.
  Lookahead from(Expr turn) const;
  void prefetch(const Frame& f, Expr turn) const;

 private:
  /// With its rows along memory.
  Source source_;
  /// In the tensor's own elements.
  Side rows_;
  Side columns_;
  int64_t line_elements_;
  int64_t row_lines_;
  Expr turn_lines_;
  Expr first_turn_;
};

}  // namespace reprise::cpu
