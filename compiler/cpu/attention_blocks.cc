#include "compiler/cpu/attention_blocks.h"
#include <numbers>

namespace reprise::cpu::attention {

Expr expOfNegative(Expr x) {
  using std::numbers::ln2;

  // A sum with this has no bits left for a fraction, and its last ones are a float's exponent.
  constexpr double kRounder = 0x1.8p23 + 127;
  // This gives an exponent of 0, and so a result of 0.
  constexpr double kLeast = -127 * ln2;
  Code& code = x.code();
  auto all = [&](double value) { return code.floats(value, x.lanes()); };
  x = select(x < kLeast, kLeast, x);
  Expr rounded = multiplyAdd(x, all(1 / ln2), all(kRounder));
  Expr rest = multiplyAdd(rounded - kRounder, all(-ln2), x);

  // Within half of ln 2, Taylor's series to the 6th power is good to 1.7e-7.
  Expr series = all(1.0 / 720);
  for (double factorial : {120, 24, 6, 2, 1, 1})
    series = multiplyAdd(series, rest, all(1 / factorial));
  return series * reinterpret(reinterpret(rounded, code.i32()) << 23, code.f32());
}

Matrix Scratch::take(int64_t rows, int64_t columns) {
  int64_t offset = std::exchange(used_, used_ + roundUp(rows * columns, kLineElements));
  return {buffer_ ? buffer_->from(offset) : Buffer(), columns};
}

Head::Head(const Frame& f, const Geometry& g, Expr batch, Expr head, int64_t heads,
           int64_t positions, int64_t block)
    : f_(f),
      g_(g),
      positions_(positions),
      block_(block),
      number_(batch * heads + head),
      batch_(f.elements.variable(batch, g.batch)),
      head_(f.elements.variable(head, heads)) {}

//===------------------------------------------------------------------------------------------===//
// Copies
//===------------------------------------------------------------------------------------------===//

Source Head::sourceOf(Value tensor) const {
  return {tensor, positions_, g_.size,
          [this](AffineExpr row, AffineExpr column) { return Index{batch_, row, head_, column}; }};
}

void Head::load(Value tensor, Expr first, const Matrix& into, double scale) const {
  readBlock(f_, sourceOf(tensor), {first, first + block_}, {0, g_.size}, kLineElements,
            [&](Expr row, Expr column, Expr x) { into.at(row, column).store(0, x * scale); });
}

void Head::loadTransposed(Value tensor, Expr first, const Matrix& into, double scale) const {
  readBlockTransposed(
      f_, sourceOf(tensor), {first, first + block_}, {0, g_.size}, g_.tile.lanes,
      [&](Expr row, Expr column, Expr x) { into.at(row, column).store(0, x * scale); });
}

void Head::write(unsigned output, Expr position, Expr column, Expr x) const {
  f_.elements.write(output,
                    {batch_, f_.elements.variable(position, positions_), head_,
                     f_.elements.variable(column, g_.size, x.lanes())},
                    x);
}

void Head::store(unsigned output, const Matrix& from) const {
  f_.code.loop(0, positions_, 1, [&](Expr position) {
    f_.code.forEachVector(0, g_.size, g_.size, kLineElements, [&](Expr column, int64_t lanes) {
      write(output, position, column, from.at(position, column).load(0, lanes));
    });
  });
}

void Head::storeTransposed(unsigned output, Expr first, const Matrix& from,
                           function_ref<Expr(Expr)> factors) const {
  int64_t lanes = g_.tile.lanes;
  f_.code.loop(0, block_, lanes, [&](Expr offset) {
    Expr factor = factors(offset);
    f_.code.forEachVector(0, g_.size, g_.size, lanes, [&](Expr column, int64_t count) {
      Exprs square;
      for (int64_t i = 0; i < lanes; ++i) {
        square.push_back(from.at(column + i, offset).load(0, lanes) * factor);
      }
      for (auto [i, row] : llvm::enumerate(transposeSquare(square))) {
        Expr position = first + offset + i;
        f_.code.when(position < positions_,
                     [&] { write(output, position, column, resize(row, count)); });
      }
    });
  });
}

void Head::forEachQuery(Expr first, function_ref<void(Expr, const Index&)> body) const {
  f_.code.loop(first, minimum(first + block_, positions_), 1, [&](Expr query) {
    body(query - first, {batch_, head_, f_.elements.variable(query, positions_)});
  });
}

//===------------------------------------------------------------------------------------------===//
// Masks
//===------------------------------------------------------------------------------------------===//

Expr Head::firstKeyOf(Expr query) const {
  AffineExpr position = f_.elements.variable(minimum(query, g_.queries - 1), g_.queries);
  return f_.elements.read(g_.first_key, {batch_, position});
}

std::pair<Expr, Expr> Head::firstKeyRange(Range queries) const {
  Code& code = f_.code;
  if (!g_.first_key) return {code.index(0), code.index(0)};
  Exprs range = code.loop(queries.begin, queries.end, 1, {code.index(g_.keys), code.index(0)},
                          [&](Expr query, ArrayRef<Expr> so_far) {
                            Expr own = convert(maximum(firstKeyOf(query), 0), code.indexType());
                            return Exprs{minimum(so_far[0], own), maximum(so_far[1], own)};
                          });
  return {range[0], range[1]};
}

Expr Head::isShown(Expr key) const {
  if (!g_.key_mask) return key < g_.keys;
  AffineExpr position = f_.elements.variable(minimum(key, g_.keys - 1), g_.keys);
  return (key < g_.keys) & f_.elements.read(g_.key_mask, {batch_, position});
}

Expr Head::countShown(Expr first_key) const {
  Code& code = f_.code;
  if (!g_.key_mask) return minimum(g_.keys - first_key, g_.block_keys);
  return code.loop(first_key, first_key + g_.block_keys, 1, code.index(0),
                   [&](Expr key, ArrayRef<Expr> so_far) {
                     return Exprs{so_far[0] + convert(isShown(key), code.indexType())};
                   })[0];
}

void Head::forEachPair(Range band, function_ref<void(Expr)> take_keys,
                       function_ref<void(const BlockPair&)> body) const {
  Code& code = f_.code;
  Expr begin = firstKeyRange(band).first / g_.block_keys * g_.block_keys;
  code.loop(begin, g_.causal ? band.end : g_.keys, g_.block_keys, [&](Expr first_key) {
    Expr shown = countShown(first_key);
    code.when(shown > 0, [&] {
      take_keys(first_key);
      Term from = g_.causal ? maximum(band.begin, first_key) : band.begin;
      code.loop(from, band.end, block_, [&](Expr first_query) {
        auto [earliest, latest] = firstKeyRange({first_query, first_query + block_});
        Expr is_partial = (shown < g_.block_keys) | (first_key < latest);
        if (g_.causal) is_partial = is_partial | equal(first_key, first_query);
        code.when(earliest < first_key + g_.block_keys,
                  [&] { body({first_query, first_key, is_partial}); });
      });
    });
  });
}

void Head::hide(const Matrix& scores, const BlockPair& block) const {
  Code& code = f_.code;
  int64_t lanes = g_.tile.lanes;
  code.when(block.is_partial, [&] {
    code.loop(0, block_, lanes, [&](Expr column) {
      Expr query = block.first_query + column;
      Expr first = g_.first_key ? firstKeyOf(code.ramp(query, lanes)) : Expr();
      code.loop(0, g_.block_keys, 1, [&](Expr row) {
        Expr key = convert(block.first_key + row, code.i32());
        Expr is_hidden = equal(isShown(block.first_key + row), 0);
        if (g_.causal) is_hidden = is_hidden | (key > code.ramp(convert(query, code.i32()), lanes));
        if (first) is_hidden = is_hidden | (key < first);
        Buffer score = scores.at(row, column);
        score.store(0, select(is_hidden, kMinusInfinity, score.load(0, lanes)));
      });
    });
  });
}

std::array<Expr, codegen::kColumnsPerDraw> Head::dropoutFactors(Expr query, Expr key) const {
  if (!g_.stream) return {};
  Expr rows = f_.code.ramp(convert(number_ * g_.queries + query, f_.code.i32()), g_.tile.lanes);
  auto factors =
      codegen::emitUniforms(f_.elements.readAll(g_.stream), rows, key / codegen::kColumnsPerDraw);
  for (Expr& x : factors) x = select(x < g_.dropout, 0, f_.code.floats(1 / (1 - g_.dropout), 1));
  return factors;
}

}  // namespace reprise::cpu::attention
