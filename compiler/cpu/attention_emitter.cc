// Attention in blocks of queries and keys, with no matrix of scores in either direction.
//
// A block of scores is held as [keys, queries], so that lanes run along the queries. The softmax
// over keys then needs no operation across lanes, and the four keys that share one draw of random
// numbers are four whole vectors.

#include <limits>

#include "compiler/codegen/scalar_bodies.h"
#include "compiler/cpu/tiles.h"

namespace reprise::cpu {
namespace {

using codegen::kColumnsPerDraw;
using graph::shapeOf;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

/// The sizes that both directions share.
struct Geometry {
  template <typename Op>
  Geometry(Op op, const Target& target)
      : tile(target),
        batch(shapeOf(op.getQuery())[0]),
        queries(shapeOf(op.getQuery())[1]),
        heads(shapeOf(op.getQuery())[2]),
        size(shapeOf(op.getQuery())[3]),
        keys(shapeOf(op.getKey())[1]),
        groups(shapeOf(op.getKey())[2]),
        padded_size(roundUp(size, target.lanes)),
        block(std::min<int64_t>(kMaxBlock, roundUp(std::max(queries, keys), kLineElements))),
        scale(op.getScale().convertToDouble()),
        dropout(op.getDropout().convertToDouble()),
        causal(op.getCausal()),
        stream(op.getStream()),
        key_mask(op.getKeyMask()) {}

  /// With heads of 64, each block is 16 KiB, and two of them fit the first-level cache.
  static constexpr int64_t kMaxBlock = 64;

  int64_t blockElements() const { return block * padded_size; }

  TileShape tile;
  int64_t batch;
  int64_t queries;
  int64_t heads;
  int64_t size;
  int64_t keys;
  int64_t groups;
  int64_t padded_size;
  /// The queries, and the keys, of one block.
  int64_t block;
  double scale;
  double dropout;
  bool causal;
  Value stream;
  Value key_mask;
};

/// Hands out the matrices of a thread's scratch. Without a buffer, it only measures them.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Buffer buffer) : buffer_(buffer) {}

  Matrix take(int64_t rows, int64_t columns) {
    int64_t offset = std::exchange(used_, used_ + roundUp(rows * columns, kLineElements));
    return {buffer_ ? buffer_->from(offset) : Buffer(), columns};
  }
  int64_t used() const { return used_; }

 private:
  std::optional<Buffer> buffer_;
  int64_t used_ = 0;
};

/// The steps that both directions take on one head.
class Head {
 public:
  Head(const Frame& f, const Geometry& g, Expr batch, Expr head, int64_t heads)
      : f_(f),
        g_(g),
        number_(batch * heads + head),
        batch_(f.elements.variable(batch, g.batch)),
        head_(f.elements.variable(head, heads)) {}

  /// Copies a block of positions as [positions, size].
  void load(Value tensor, Expr first, const Matrix& into, double scale = 1) const {
    readBlock(f_, sourceOf(tensor), {first, first + g_.block}, {0, g_.size}, kLineElements,
              [&](Expr row, Expr column, Expr x) { into.at(row, column).store(0, x * scale); });
  }

  /// Copies a block of positions as [size, positions].
  void loadTransposed(Value tensor, Expr first, const Matrix& into, double scale = 1) const {
    readBlockTransposed(
        f_, sourceOf(tensor), {first, first + g_.block}, {0, g_.size}, g_.tile.lanes,
        [&](Expr row, Expr column, Expr x) { into.at(row, column).store(0, x * scale); });
  }

  void store(unsigned output, const Matrix& from) const {
    f_.code.loop(0, g_.keys, 1, [&](Expr key) {
      f_.code.forEachVector(0, g_.size, g_.size, kLineElements, [&](Expr column, int64_t lanes) {
        write(output, key, g_.keys, column, from.at(key, column).load(0, lanes));
      });
    });
  }

  /// Stores a block of queries that is held as [size, queries], each times its own factor.
  void storeTransposed(unsigned output, Expr first, const Matrix& from,
                       function_ref<Expr(Expr)> factors) const {
    int64_t lanes = g_.tile.lanes;
    f_.code.loop(0, g_.block, lanes, [&](Expr query) {
      Expr factor = factors(query);
      f_.code.forEachVector(0, g_.size, g_.size, lanes, [&](Expr column, int64_t count) {
        Exprs square;
        for (int64_t i = 0; i < lanes; ++i) {
          square.push_back(from.at(column + i, query).load(0, lanes) * factor);
        }
        for (auto [i, row] : llvm::enumerate(transposeSquare(square))) {
          Expr position = first + query + i;
          f_.code.when(position < g_.queries,
                       [&] { write(output, position, g_.queries, column, resize(row, count)); });
        }
      });
    });
  }

  /// Visits the block's real queries, with each one's index in the logsumexp.
  void forEachQuery(Expr first, function_ref<void(Expr, const Index&)> body) const {
    f_.code.loop(first, minimum(first + g_.block, g_.queries), 1, [&](Expr query) {
      body(query - first, {batch_, head_, f_.elements.variable(query, g_.queries)});
    });
  }

  /// Whether a key lies past the end, or is masked.
  Expr isHidden(Expr key) const {
    Expr is_past_end = key > g_.keys - 1;
    if (!g_.key_mask) return is_past_end;
    AffineExpr position = f_.elements.variable(minimum(key, g_.keys - 1), g_.keys);
    return is_past_end | equal(f_.elements.read(g_.key_mask, {batch_, position}), 0);
  }

  /// What dropout multiplies a draw's keys by, for a vector of queries; null without dropout.
  std::array<Expr, kColumnsPerDraw> dropoutFactors(Expr query, Expr key, int64_t lanes) const {
    if (!g_.stream) return {};
    Expr rows = f_.code.ramp(convert(number_ * g_.queries + query, f_.code.i32()), lanes);
    auto factors =
        codegen::emitUniforms(f_.elements.readAll(g_.stream), rows, key / kColumnsPerDraw);
    for (Expr& x : factors) x = select(x < g_.dropout, 0, f_.code.floats(1 / (1 - g_.dropout), 1));
    return factors;
  }

 private:
  Source sourceOf(Value tensor) const {
    return {tensor, shapeOf(tensor)[1], g_.size, [this](AffineExpr row, AffineExpr column) {
              return Index{batch_, row, head_, column};
            }};
  }

  void write(unsigned output, Expr position, int64_t positions, Expr column, Expr x) const {
    f_.elements.write(output,
                      {batch_, f_.elements.variable(position, positions), head_,
                       f_.elements.variable(column, g_.size, x.lanes())},
                      x);
  }

  const Frame& f_;
  const Geometry& g_;
  Expr number_;
  AffineExpr batch_;
  AffineExpr head_;
};

void fill(const Frame& f, const Geometry& g, const Matrix& matrix, int64_t rows, double value) {
  f.code.loop(0, rows * matrix.row_stride, g.tile.lanes,
              [&](Expr i) { matrix.data.store(i, f.code.floats(value, g.tile.lanes)); });
}

void multiplyInto(const Frame& f, const Geometry& g, const Matrix& product, const Matrix& lhs,
                  const Matrix& rhs) {
  multiplyBlocks(f.code, g.tile, lhs, rhs, g.block, g.block, g.size,
                 [&](Expr row, Expr column, Expr x) { product.at(row, column).store(0, x); });
}

void forEachKeyBlock(const Frame& f, const Geometry& g, Expr query, function_ref<void(Expr)> body) {
  f.code.loop(0, g.causal ? query + 1 : f.code.index(g.keys), g.block, body);
}

/// Computes a block of scores, with minus infinity for keys that are hidden or past the end.
void computeScores(const Frame& f, const Geometry& g, const Head& head, const Matrix& scores,
                   const Matrix& keys, const Matrix& queries, Expr first_key, Expr first_query) {
  multiplyInto(f, g, scores, keys, queries);
  Expr is_partial = g.causal ? equal(first_key, first_query) : first_key + g.block > g.keys;
  if (g.key_mask) is_partial = f.code.constant(1, is_partial.elementType());
  f.code.when(is_partial, [&] {
    f.code.loop(0, g.block, 1, [&](Expr key) {
      f.code.loop(0, g.block, g.tile.lanes, [&](Expr query) {
        Expr hidden = head.isHidden(first_key + key);
        if (g.causal) {
          hidden = hidden | (convert(first_key + key, f.code.i32()) >
                             f.code.ramp(convert(first_query + query, f.code.i32()), g.tile.lanes));
        }
        Buffer score = scores.at(key, query);
        score.store(0, select(hidden, kMinusInfinity, score.load(0, g.tile.lanes)));
      });
    });
  });
}

/// A unit is one block of queries of one head. Its softmax is kept relative to the largest score so
/// far, and rescaled as each block of keys arrives.
class ForwardEmitter : public Emitter {
 public:
  ForwardEmitter(graph::AttentionOp op, const Target& target)
      : query_(op.getQuery()), key_(op.getKey()), value_(op.getValue()), g_(op, target) {}

  Work work() const override {
    return {.units = g_.batch * g_.heads * ceilDiv(g_.queries, g_.block),
            .scratch_elements = Blocks(g_, Scratch()).scratch.used()};
  }

  void emit(const Frame& f) const override {
    Blocks s(g_, Scratch(f.scratch));
    int64_t blocks = ceilDiv(g_.queries, g_.block);
    f.code.loop(f.begin, f.end, 1, [&](Expr unit) {
      Expr batch = unit / (blocks * g_.heads);
      Expr number = unit / blocks % g_.heads;
      // A causal head's last blocks are its longest, and should not be left for the end.
      Expr query = (blocks - 1 - unit % blocks) * g_.block;
      Head head(f, g_, batch, number, g_.heads);
      Head group(f, g_, batch, number / (g_.heads / g_.groups), g_.groups);

      head.loadTransposed(query_, query, s.queries, g_.scale);
      fill(f, g_, s.output, g_.padded_size, 0);
      // Finite, so that a block whose keys are all hidden gives weights of zero and not NaN.
      fill(f, g_, s.largest, 1, std::numeric_limits<float>::lowest());
      fill(f, g_, s.total, 1, 0);
      forEachKeyBlock(f, g_, query, [&](Expr key) {
        group.load(key_, key, s.keys);
        computeScores(f, g_, head, s.scores, s.keys, s.queries, key, query);
        exponentiate(f, s, head, query, key);
        group.load(value_, key, s.keys);
        multiplyBlocks(f.code, g_.tile, s.keys.transposed(), s.scores, g_.size, g_.block, g_.block,
                       [&](Expr row, Expr column, Expr x) {
                         Buffer sum = s.output.at(row, column);
                         Expr rescale = s.rescale.data.load(column, x.lanes());
                         sum.store(0, multiplyAdd(sum.load(0, x.lanes()), rescale, x));
                       });
      });

      head.storeTransposed(0, query, s.output, [&](Expr i) {
        Expr total = s.total.data.load(i, g_.tile.lanes);
        return select(equal(total, 0), 0, 1 / total);
      });
      head.forEachQuery(query, [&](Expr i, const Index& index) {
        Expr total = s.total.data.load(i);
        Expr logsumexp = log(total) + s.largest.data.load(i);
        f.elements.write(1, index, select(equal(total, 0), -kMinusInfinity, logsumexp));
      });
    });
  }

 private:
  struct Blocks {
    Blocks(const Geometry& g, Scratch memory)
        : scratch(memory),
          queries(scratch.take(g.padded_size, g.block)),
          output(scratch.take(g.padded_size, g.block)),
          keys(scratch.take(g.block, g.padded_size)),
          scores(scratch.take(g.block, g.block)),
          largest(scratch.take(1, g.block)),
          total(scratch.take(1, g.block)),
          rescale(scratch.take(1, g.block)) {}

    Scratch scratch;
    Matrix queries;
    Matrix output;
    /// Holds the keys, and then the values.
    Matrix keys;
    Matrix scores;
    Matrix largest;
    Matrix total;
    Matrix rescale;
  };

  /// Turns the scores into weights, and updates each query's largest score and total weight.
  void exponentiate(const Frame& f, const Blocks& s, const Head& head, Expr first_query,
                    Expr first_key) const {
    // A NaN that the maximum skips still reaches the total.
    auto larger = [](Expr a, Expr b) { return select(a > b, a, b); };
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block, lanes, [&](Expr query) {
      auto score = [&](Expr key) { return s.scores.at(key, query).load(0, lanes); };
      Expr before = s.largest.data.load(query, lanes);
      Expr largest = f.code.loop(0, g_.block, 4, before, [&](Expr key, ArrayRef<Expr> so_far) {
        Expr own =
            larger(larger(score(key), score(key + 1)), larger(score(key + 2), score(key + 3)));
        return Exprs{larger(own, so_far[0])};
      })[0];

      Expr rescale = exp(before - largest);
      Expr total = s.total.data.load(query, lanes) * rescale;
      total =
          f.code.loop(0, g_.block, kColumnsPerDraw, total, [&](Expr key, ArrayRef<Expr> so_far) {
            Expr sum = so_far[0];
            auto factors = head.dropoutFactors(first_query + query, first_key + key, lanes);
            for (auto [i, factor] : llvm::enumerate(factors)) {
              Expr weight = exp(score(key + i) - largest);
              sum = sum + weight;
              s.scores.at(key + i, query).store(0, factor ? weight * factor : weight);
            }
            return Exprs{sum};
          })[0];
      s.largest.data.store(query, largest);
      s.rescale.data.store(query, rescale);
      s.total.data.store(query, total);
    });
  }

  Value query_;
  Value key_;
  Value value_;
  Geometry g_;
};

/// A unit is one group of heads. It owns that group's key and value gradients, and sums them in a
/// fixed order.
class BackwardEmitter : public Emitter {
 public:
  BackwardEmitter(graph::AttentionGradOp op, const Target& target) : op_(op), g_(op, target) {}

  Work work() const override {
    return {.units = g_.batch * g_.groups,
            .scratch_elements = Blocks(g_, Scratch()).scratch.used()};
  }

  void emit(const Frame& f) const override {
    Blocks s(g_, Scratch(f.scratch));
    int64_t group_heads = g_.heads / g_.groups;
    f.code.loop(f.begin, f.end, 1, [&](Expr unit) {
      Head group(f, g_, unit / g_.groups, unit % g_.groups, g_.groups);
      fill(f, g_, s.key_grad, roundUp(g_.keys, g_.block), 0);
      fill(f, g_, s.value_grad, roundUp(g_.keys, g_.block), 0);
      f.code.loop(0, group_heads, 1, [&](Expr member) {
        Head head(f, g_, unit / g_.groups, unit % g_.groups * group_heads + member, g_.heads);
        f.code.loop(0, g_.queries, g_.block, [&](Expr query) {
          loadQueries(f, s, head, query);
          forEachKeyBlock(f, g_, query, [&](Expr key) { addBlock(f, s, head, group, query, key); });
          head.storeTransposed(0, query, s.query_grad,
                               [&](Expr) { return f.code.floats(g_.scale, 1); });
        });
      });
      group.store(1, s.key_grad);
      group.store(2, s.value_grad);
    });
  }

 private:
  struct Blocks {
    Blocks(const Geometry& g, Scratch memory)
        : scratch(memory),
          queries(scratch.take(g.block, g.padded_size)),
          output_grad(scratch.take(g.block, g.padded_size)),
          queries_transposed(scratch.take(g.padded_size, g.block)),
          output_grad_transposed(scratch.take(g.padded_size, g.block)),
          query_grad(scratch.take(g.padded_size, g.block)),
          keys(scratch.take(g.block, g.padded_size)),
          values(scratch.take(g.block, g.padded_size)),
          weights(scratch.take(g.block, g.block)),
          score_grad(scratch.take(g.block, g.block)),
          logsumexp(scratch.take(1, g.block)),
          expected(scratch.take(1, g.block)),
          key_grad(scratch.take(roundUp(g.keys, g.block), g.padded_size)),
          value_grad(scratch.take(roundUp(g.keys, g.block), g.padded_size)) {}

    Scratch scratch;
    Matrix queries;
    Matrix output_grad;
    Matrix queries_transposed;
    Matrix output_grad_transposed;
    /// Transposed, too.
    Matrix query_grad;
    Matrix keys;
    Matrix values;
    Matrix weights;
    Matrix score_grad;
    Matrix logsumexp;
    /// The mean of the weights' gradients under the weights, which is output . output_grad.
    Matrix expected;
    Matrix key_grad;
    Matrix value_grad;
  };

  void loadQueries(const Frame& f, const Blocks& s, const Head& head, Expr query) const {
    graph::AttentionGradOp op = op_;
    head.load(op.getQuery(), query, s.queries, g_.scale);
    head.load(op.getOutputGrad(), query, s.output_grad);
    head.loadTransposed(op.getQuery(), query, s.queries_transposed, g_.scale);
    head.loadTransposed(op.getOutputGrad(), query, s.output_grad_transposed);

    // An infinite logsumexp gives the queries past the end weights of zero.
    fill(f, g_, s.logsumexp, 1, -kMinusInfinity);
    head.forEachQuery(query, [&](Expr i, const Index& index) {
      s.logsumexp.data.store(i, f.elements.read(op.getLogsumexp(), index));
    });

    const Matrix& output = s.query_grad;
    head.loadTransposed(op.getOutput(), query, output);
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block, lanes, [&](Expr i) {
      Exprs sum =
          f.code.loop(0, g_.size, 1, f.code.floats(0, lanes), [&](Expr d, ArrayRef<Expr> x) {
            return Exprs{multiplyAdd(output.at(d, i).load(0, lanes),
                                     s.output_grad_transposed.at(d, i).load(0, lanes), x[0])};
          });
      s.expected.data.store(i, sum[0]);
    });
    fill(f, g_, s.query_grad, g_.padded_size, 0);
  }

  void addBlock(const Frame& f, const Blocks& s, const Head& head, const Head& group, Expr query,
                Expr key) const {
    graph::AttentionGradOp op = op_;
    group.load(op.getKey(), key, s.keys);
    computeScores(f, g_, head, s.weights, s.keys, s.queries_transposed, key, query);
    group.load(op.getValue(), key, s.values);
    multiplyInto(f, g_, s.score_grad, s.values, s.output_grad_transposed);
    differentiateSoftmax(f, s, head, query, key);

    auto add_product = [&](const Matrix& sum, const Matrix& lhs, const Matrix& rhs, int64_t rows) {
      multiplyBlocks(f.code, g_.tile, lhs, rhs, rows, sum.row_stride, g_.block,
                     [&](Expr row, Expr column, Expr x) {
                       Buffer held = sum.at(row, column);
                       held.store(0, held.load(0, x.lanes()) + x);
                     });
    };
    add_product(s.value_grad.from(key, 0), s.weights, s.output_grad, g_.block);
    add_product(s.key_grad.from(key, 0), s.score_grad, s.queries, g_.block);
    add_product(s.query_grad, s.keys.transposed(), s.score_grad, g_.size);
  }

  /// Turns the scores into weights, and the weights' gradients into the scores'.
  void differentiateSoftmax(const Frame& f, const Blocks& s, const Head& head, Expr first_query,
                            Expr first_key) const {
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block, kColumnsPerDraw, [&](Expr key) {
      f.code.loop(0, g_.block, lanes, [&](Expr query) {
        Expr logsumexp = s.logsumexp.data.load(query, lanes);
        Expr expected = s.expected.data.load(query, lanes);
        auto factors = head.dropoutFactors(first_query + query, first_key + key, lanes);
        for (auto [i, factor] : llvm::enumerate(factors)) {
          auto dropped = [&](Expr x) { return factor ? x * factor : x; };
          Buffer weight = s.weights.at(key + i, query);
          Buffer gradient = s.score_grad.at(key + i, query);
          Expr probability = exp(weight.load(0, lanes) - logsumexp);
          weight.store(0, dropped(probability));
          gradient.store(0, probability * (dropped(gradient.load(0, lanes)) - expected));
        }
      });
    });
  }

  graph::AttentionGradOp op_;
  Geometry g_;
};

}  // namespace

std::unique_ptr<Emitter> createAttentionEmitter(graph::AttentionOp op, const Target& target) {
  return std::make_unique<ForwardEmitter>(op, target);
}

std::unique_ptr<Emitter> createAttentionEmitter(graph::AttentionGradOp op, const Target& target) {
  return std::make_unique<BackwardEmitter>(op, target);
}

}  // namespace reprise::cpu
