// Attention in blocks of queries and keys, with no matrix of scores in either direction.

#include "compiler/cpu/attention_blocks.h"

namespace reprise::cpu {
namespace {

using namespace attention;
using codegen::kColumnsPerDraw;

void fill(const Frame& f, const Geometry& g, const Matrix& matrix, int64_t rows, double value) {
  f.code.loop(0, rows * matrix.row_stride, g.tile.lanes,
              [&](Expr i) { matrix.data.store(i, f.code.floats(value, g.tile.lanes)); });
}

void multiplyInto(const Frame& f, const Geometry& g, const Matrix& product, const Matrix& lhs,
                  const Matrix& rhs) {
  multiplyBlocks(f.code, g.tile, lhs, rhs, g.block_keys, g.block_queries, g.size,
                 [&](Expr row, Expr column, Expr x) { product.at(row, column).store(0, x); });
}

/// A unit is one block of queries of one head. Its softmax is kept relative to the largest score so
/// far, and rescaled as each block of keys arrives.
class ForwardEmitter : public Emitter {
 public:
  ForwardEmitter(graph::AttentionOp op, const Target& target)
      : query_(op.getQuery()), key_(op.getKey()), value_(op.getValue()), g_(op, target) {}

  Work work() const override {
    return {.units = g_.batch * g_.heads * ceilDiv(g_.queries, g_.block_queries),
            .scratch_elements = Blocks(g_, Scratch()).scratch.used()};
  }

  void emit(const Frame& f) const override {
    Blocks s(g_, Scratch(f.scratch));
    int64_t blocks = ceilDiv(g_.queries, g_.block_queries);
    f.code.loop(f.begin, f.end, 1, [&](Expr unit) {
      Expr batch = unit / (blocks * g_.heads);
      Expr number = unit / blocks % g_.heads;
      // A causal head's last blocks are its longest, and should not be left for the end.
      Expr query = (blocks - 1 - unit % blocks) * g_.block_queries;
      Head head = Head::ofQueries(f, g_, batch, number);
      Head group = Head::ofKeys(f, g_, batch, number / (g_.heads / g_.groups));

      head.loadTransposed(query_, query, s.queries, g_.scale);
      fill(f, g_, s.output, g_.padded_size, 0);
      // Finite, so that a block whose keys are all hidden gives weights of zero and not NaN.
      fill(f, g_, s.largest, 1, std::numeric_limits<float>::lowest());
      fill(f, g_, s.total, 1, 0);
      head.forEachKeyBlock(query, [&](const KeyBlock& block) {
        group.load(key_, block.first_key, s.keys);
        multiplyInto(f, g_, s.scores, s.keys, s.queries);
        head.hide(s.scores, block);
        exponentiate(f, s, head, block);
        group.load(value_, block.first_key, s.keys);
        multiplyBlocks(f.code, g_.tile, s.keys.transposed(), s.scores, g_.size, g_.block_queries,
                       g_.block_keys, [&](Expr row, Expr column, Expr x) {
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
          queries(scratch.take(g.padded_size, g.block_queries)),
          output(scratch.take(g.padded_size, g.block_queries)),
          keys(scratch.take(g.block_keys, g.padded_size)),
          scores(scratch.take(g.block_keys, g.block_queries)),
          largest(scratch.take(1, g.block_queries)),
          total(scratch.take(1, g.block_queries)),
          rescale(scratch.take(1, g.block_queries)) {}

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
  void exponentiate(const Frame& f, const Blocks& s, const Head& head,
                    const KeyBlock& block) const {
    // A NaN that the maximum skips still reaches the total.
    auto larger = [](Expr a, Expr b) { return select(a > b, a, b); };
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block_queries, lanes, [&](Expr query) {
      auto score = [&](Expr key) { return s.scores.at(key, query).load(0, lanes); };
      Expr before = s.largest.data.load(query, lanes);
      Expr largest = f.code.loop(0, g_.block_keys, 4, before, [&](Expr key, ArrayRef<Expr> so_far) {
        Expr own =
            larger(larger(score(key), score(key + 1)), larger(score(key + 2), score(key + 3)));
        return Exprs{larger(own, so_far[0])};
      })[0];

      Expr rescale = exp(before - largest);
      Expr total = s.total.data.load(query, lanes) * rescale;
      total = f.code.loop(
          0, g_.block_keys, kColumnsPerDraw, total, [&](Expr key, ArrayRef<Expr> so_far) {
            Expr sum = so_far[0];
            auto factors = head.dropoutFactors(block.first_query + query, block.first_key + key);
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
      Head group = Head::ofKeys(f, g_, unit / g_.groups, unit % g_.groups);
      fill(f, g_, s.key_grad, roundUp(g_.keys, g_.block_keys), 0);
      fill(f, g_, s.value_grad, roundUp(g_.keys, g_.block_keys), 0);
      f.code.loop(0, group_heads, 1, [&](Expr member) {
        Head head =
            Head::ofQueries(f, g_, unit / g_.groups, unit % g_.groups * group_heads + member);
        f.code.loop(0, g_.queries, g_.block_queries, [&](Expr query) {
          loadQueries(f, s, head, query);
          head.forEachKeyBlock(query,
                               [&](const KeyBlock& block) { addBlock(f, s, head, group, block); });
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
          queries(scratch.take(g.block_queries, g.padded_size)),
          output_grad(scratch.take(g.block_queries, g.padded_size)),
          queries_transposed(scratch.take(g.padded_size, g.block_queries)),
          output_grad_transposed(scratch.take(g.padded_size, g.block_queries)),
          query_grad(scratch.take(g.padded_size, g.block_queries)),
          keys(scratch.take(g.block_keys, g.padded_size)),
          values(scratch.take(g.block_keys, g.padded_size)),
          weights(scratch.take(g.block_keys, g.block_queries)),
          score_grad(scratch.take(g.block_keys, g.block_queries)),
          logsumexp(scratch.take(1, g.block_queries)),
          expected(scratch.take(1, g.block_queries)),
          key_grad(scratch.take(roundUp(g.keys, g.block_keys), g.padded_size)),
          value_grad(scratch.take(roundUp(g.keys, g.block_keys), g.padded_size)) {}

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
    f.code.loop(0, g_.block_queries, lanes, [&](Expr i) {
      Exprs sum =
          f.code.loop(0, g_.size, 1, f.code.floats(0, lanes), [&](Expr d, ArrayRef<Expr> x) {
            return Exprs{multiplyAdd(output.at(d, i).load(0, lanes),
                                     s.output_grad_transposed.at(d, i).load(0, lanes), x[0])};
          });
      s.expected.data.store(i, sum[0]);
    });
    fill(f, g_, s.query_grad, g_.padded_size, 0);
  }

  void addBlock(const Frame& f, const Blocks& s, const Head& head, const Head& group,
                const KeyBlock& block) const {
    graph::AttentionGradOp op = op_;
    Expr key = block.first_key;
    group.load(op.getKey(), key, s.keys);
    multiplyInto(f, g_, s.weights, s.keys, s.queries_transposed);
    head.hide(s.weights, block);
    group.load(op.getValue(), key, s.values);
    multiplyInto(f, g_, s.score_grad, s.values, s.output_grad_transposed);
    differentiateSoftmax(f, s, head, block);

    auto add_product = [&](const Matrix& sum, const Matrix& lhs, const Matrix& rhs, int64_t rows,
                           int64_t depth) {
      multiplyBlocks(f.code, g_.tile, lhs, rhs, rows, sum.row_stride, depth,
                     [&](Expr row, Expr column, Expr x) {
                       Buffer held = sum.at(row, column);
                       held.store(0, held.load(0, x.lanes()) + x);
                     });
    };
    add_product(s.value_grad.from(key, 0), s.weights, s.output_grad, g_.block_keys,
                g_.block_queries);
    add_product(s.key_grad.from(key, 0), s.score_grad, s.queries, g_.block_keys, g_.block_queries);
    add_product(s.query_grad, s.keys.transposed(), s.score_grad, g_.size, g_.block_keys);
  }

  /// Turns the scores into weights, and the weights' gradients into the scores'.
  void differentiateSoftmax(const Frame& f, const Blocks& s, const Head& head,
                            const KeyBlock& block) const {
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block_keys, kColumnsPerDraw, [&](Expr key) {
      f.code.loop(0, g_.block_queries, lanes, [&](Expr query) {
        Expr logsumexp = s.logsumexp.data.load(query, lanes);
        Expr expected = s.expected.data.load(query, lanes);
        auto factors = head.dropoutFactors(block.first_query + query, block.first_key + key);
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
