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

/// A unit is one band of queries of one head. Their softmax is kept relative to the largest score
/// so far, and rescaled as each block of keys arrives.
class ForwardEmitter : public Emitter {
 public:
  ForwardEmitter(graph::AttentionOp op, const Target& target)
      : query_(op.getQuery()), key_(op.getKey()), value_(op.getValue()), g_(op, target) {}

  Work work() const override {
    return {.units = g_.batch * g_.heads * bands(), .scratch_elements = Memory::elements(g_)};
  }

  void emit(const Frame& f) const override {
    Memory memory(g_, f.scratch);
    Shared s = memory.shared();
    f.code.loop(f.begin, f.end, 1, [&](Expr unit) {
      Expr batch = unit / (bands() * g_.heads);
      Expr number = unit / bands() % g_.heads;
      // A causal head's last bands are its longest, and should not be left for the end.
      Range band = g_.bandAt((bands() - 1 - unit % bands()) * g_.band_queries);
      Head head = Head::ofQueries(f, g_, batch, number);
      Head group = Head::ofKeys(f, g_, batch, number / (g_.heads / g_.groups));

      f.code.loop(band.begin, band.end, g_.block_queries,
                  [&](Expr query) { begin(f, memory.ownOf(query), head, query); });
      head.forEachPair(
          band,
          [&](Expr key) {
            group.load(key_, key, s.keys);
            group.load(value_, key, s.values);
          },
          [&](const BlockPair& pair) {
            addPair(f, s, memory.ownOf(pair.first_query), head, pair);
          });
      f.code.loop(band.begin, band.end, g_.block_queries,
                  [&](Expr query) { finish(f, memory.ownOf(query), head, query); });
    });
  }

 private:
  struct Shared {
    Shared(const Geometry& g, Scratch memory)
        : scratch(memory),
          keys(scratch.take(g.block_keys, g.padded_size)),
          values(scratch.take(g.block_keys, g.padded_size)),
          scores(scratch.take(g.block_keys, g.block_queries)),
          rescale(scratch.take(1, g.block_queries)) {}

    Scratch scratch;
    Matrix keys;
    Matrix values;
    Matrix scores;
    Matrix rescale;
  };

  struct Own {
    Own(const Geometry& g, Scratch memory)
        : scratch(memory),
          queries(scratch.take(g.padded_size, g.block_queries)),
          output(scratch.take(g.padded_size, g.block_queries)),
          largest(scratch.take(1, g.block_queries)),
          total(scratch.take(1, g.block_queries)) {}

    Scratch scratch;
    Matrix queries;
    Matrix output;
    Matrix largest;
    Matrix total;
  };

  using Memory = BandScratch<Shared, Own>;

  int64_t bands() const { return ceilDiv(g_.queries, g_.band_queries); }

  void begin(const Frame& f, const Own& own, const Head& head, Expr query) const {
    head.loadTransposed(query_, query, own.queries, g_.scale);
    fill(f, g_, own.output, g_.padded_size, 0);
    // Finite, so that a block whose keys are all hidden gives weights of zero and not NaN.
    fill(f, g_, own.largest, 1, std::numeric_limits<float>::lowest());
    fill(f, g_, own.total, 1, 0);
  }

  void addPair(const Frame& f, const Shared& s, const Own& own, const Head& head,
               const BlockPair& pair) const {
    multiplyInto(f, g_, s.scores, s.keys, own.queries);
    head.hide(s.scores, pair);
    exponentiate(f, s, own, head, pair);
    multiplyBlocks(f.code, g_.tile, s.values.transposed(), s.scores, g_.size, g_.block_queries,
                   g_.block_keys, [&](Expr row, Expr column, Expr x) {
                     Buffer sum = own.output.at(row, column);
                     Expr rescale = s.rescale.data.load(column, x.lanes());
                     sum.store(0, multiplyAdd(sum.load(0, x.lanes()), rescale, x));
                   });
  }

  void finish(const Frame& f, const Own& own, const Head& head, Expr query) const {
    head.storeTransposed(0, query, own.output, [&](Expr i) {
      Expr total = own.total.data.load(i, g_.tile.lanes);
      return select(equal(total, 0), 0, 1 / total);
    });
    head.forEachQuery(query, [&](Expr i, const Index& index) {
      Expr total = own.total.data.load(i);
      Expr logsumexp = log(total) + own.largest.data.load(i);
      f.elements.write(1, index, select(equal(total, 0), -kMinusInfinity, logsumexp));
    });
  }

  /// Turns the scores into weights, and updates each query's largest score and total weight.
  void exponentiate(const Frame& f, const Shared& s, const Own& own, const Head& head,
                    const BlockPair& pair) const {
    // A NaN that the maximum skips still reaches the total.
    auto larger = [](Expr a, Expr b) { return select(a > b, a, b); };
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block_queries, lanes, [&](Expr query) {
      auto score = [&](Expr key) { return s.scores.at(key, query).load(0, lanes); };
      Expr before = own.largest.data.load(query, lanes);
      Expr largest = f.code.loop(0, g_.block_keys, 4, before, [&](Expr key, ArrayRef<Expr> so_far) {
        Expr own =
            larger(larger(score(key), score(key + 1)), larger(score(key + 2), score(key + 3)));
        return Exprs{larger(own, so_far[0])};
      })[0];

      Expr rescale = expOfNegative(before - largest);
      Expr total = own.total.data.load(query, lanes) * rescale;
      total = f.code.loop(
          0, g_.block_keys, kColumnsPerDraw, total, [&](Expr key, ArrayRef<Expr> so_far) {
            Expr sum = so_far[0];
            auto factors = head.dropoutFactors(pair.first_query + query, pair.first_key + key);
            for (auto [i, factor] : llvm::enumerate(factors)) {
              Expr weight = expOfNegative(score(key + i) - largest);
              sum = sum + weight;
              s.scores.at(key + i, query).store(0, factor ? weight * factor : weight);
            }
            return Exprs{sum};
          })[0];
      own.largest.data.store(query, largest);
      s.rescale.data.store(query, rescale);
      own.total.data.store(query, total);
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
    return {.units = g_.batch * g_.groups, .scratch_elements = Memory::elements(g_)};
  }

  void emit(const Frame& f) const override {
    Shared s = Memory(g_, f.scratch).shared();
    int64_t group_heads = g_.heads / g_.groups;
    f.code.loop(f.begin, f.end, 1, [&](Expr unit) {
      Head group = Head::ofKeys(f, g_, unit / g_.groups, unit % g_.groups);
      fill(f, g_, s.key_grad, roundUp(g_.keys, g_.block_keys), 0);
      fill(f, g_, s.value_grad, roundUp(g_.keys, g_.block_keys), 0);
      f.code.loop(0, group_heads, 1, [&](Expr member) {
        Head head =
            Head::ofQueries(f, g_, unit / g_.groups, unit % g_.groups * group_heads + member);
        f.code.loop(0, g_.queries, g_.band_queries,
                    [&](Expr query) { addBand(f, s, head, group, g_.bandAt(query)); });
      });
      group.store(1, s.key_grad);
      group.store(2, s.value_grad);
    });
  }

 private:
  struct Shared {
    Shared(const Geometry& g, Scratch memory)
        : scratch(memory),
          keys(scratch.take(g.block_keys, g.padded_size)),
          values(scratch.take(g.block_keys, g.padded_size)),
          weights(scratch.take(g.block_keys, g.block_queries)),
          score_grad(scratch.take(g.block_keys, g.block_queries)),
          key_grad(scratch.take(roundUp(g.keys, g.block_keys), g.padded_size)),
          value_grad(scratch.take(roundUp(g.keys, g.block_keys), g.padded_size)) {}

    Scratch scratch;
    Matrix keys;
    Matrix values;
    Matrix weights;
    Matrix score_grad;
    Matrix key_grad;
    Matrix value_grad;
  };

  struct Own {
    Own(const Geometry& g, Scratch memory)
        : scratch(memory),
          queries(scratch.take(g.block_queries, g.padded_size)),
          output_grad(scratch.take(g.block_queries, g.padded_size)),
          queries_transposed(scratch.take(g.padded_size, g.block_queries)),
          output_grad_transposed(scratch.take(g.padded_size, g.block_queries)),
          query_grad(scratch.take(g.padded_size, g.block_queries)),
          logsumexp(scratch.take(1, g.block_queries)),
          expected(scratch.take(1, g.block_queries)) {}

    Scratch scratch;
    Matrix queries;
    Matrix output_grad;
    Matrix queries_transposed;
    Matrix output_grad_transposed;
    /// Transposed, too.
    Matrix query_grad;
    Matrix logsumexp;
    /// The mean of the weights' gradients under the weights, which is output . output_grad.
    Matrix expected;
  };

  using Memory = BandScratch<Shared, Own>;

  void addBand(const Frame& f, const Shared& s, const Head& head, const Head& group,
               Range band) const {
    graph::AttentionGradOp op = op_;
    Memory memory(g_, f.scratch);
    f.code.loop(band.begin, band.end, g_.block_queries,
                [&](Expr query) { loadQueries(f, memory.ownOf(query), head, query); });
    head.forEachPair(
        band,
        [&](Expr key) {
          group.load(op.getKey(), key, s.keys);
          group.load(op.getValue(), key, s.values);
        },
        [&](const BlockPair& pair) { addPair(f, s, memory.ownOf(pair.first_query), head, pair); });
    f.code.loop(band.begin, band.end, g_.block_queries, [&](Expr query) {
      head.storeTransposed(0, query, memory.ownOf(query).query_grad,
                           [&](Expr) { return f.code.floats(g_.scale, 1); });
    });
  }

  void loadQueries(const Frame& f, const Own& own, const Head& head, Expr query) const {
    graph::AttentionGradOp op = op_;
    head.load(op.getQuery(), query, own.queries, g_.scale);
    head.load(op.getOutputGrad(), query, own.output_grad);
    head.loadTransposed(op.getQuery(), query, own.queries_transposed, g_.scale);
    head.loadTransposed(op.getOutputGrad(), query, own.output_grad_transposed);

    // An infinite logsumexp gives the queries past the end weights of zero.
    fill(f, g_, own.logsumexp, 1, -kMinusInfinity);
    head.forEachQuery(query, [&](Expr i, const Index& index) {
      own.logsumexp.data.store(i, f.elements.read(op.getLogsumexp(), index));
    });

    const Matrix& output = own.query_grad;
    head.loadTransposed(op.getOutput(), query, output);
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block_queries, lanes, [&](Expr i) {
      Exprs sum =
          f.code.loop(0, g_.size, 1, f.code.floats(0, lanes), [&](Expr d, ArrayRef<Expr> x) {
            return Exprs{multiplyAdd(output.at(d, i).load(0, lanes),
                                     own.output_grad_transposed.at(d, i).load(0, lanes), x[0])};
          });
      own.expected.data.store(i, sum[0]);
    });
    fill(f, g_, own.query_grad, g_.padded_size, 0);
  }

  void addPair(const Frame& f, const Shared& s, const Own& own, const Head& head,
               const BlockPair& pair) const {
    Expr key = pair.first_key;
    multiplyInto(f, g_, s.weights, s.keys, own.queries_transposed);
    head.hide(s.weights, pair);
    multiplyInto(f, g_, s.score_grad, s.values, own.output_grad_transposed);
    differentiateSoftmax(f, s, own, head, pair);

    auto add_product = [&](const Matrix& sum, const Matrix& lhs, const Matrix& rhs, int64_t rows,
                           int64_t depth) {
      multiplyBlocks(f.code, g_.tile, lhs, rhs, rows, sum.row_stride, depth,
                     [&](Expr row, Expr column, Expr x) {
                       Buffer held = sum.at(row, column);
                       held.store(0, held.load(0, x.lanes()) + x);
                     });
    };
    add_product(s.value_grad.from(key, 0), s.weights, own.output_grad, g_.block_keys,
                g_.block_queries);
    add_product(s.key_grad.from(key, 0), s.score_grad, own.queries, g_.block_keys,
                g_.block_queries);
    add_product(own.query_grad, s.keys.transposed(), s.score_grad, g_.size, g_.block_keys);
  }

  /// Turns the scores into weights, and the weights' gradients into the scores'.
  void differentiateSoftmax(const Frame& f, const Shared& s, const Own& own, const Head& head,
                            const BlockPair& pair) const {
    int64_t lanes = g_.tile.lanes;
    f.code.loop(0, g_.block_keys, kColumnsPerDraw, [&](Expr key) {
      f.code.loop(0, g_.block_queries, lanes, [&](Expr query) {
        Expr logsumexp = own.logsumexp.data.load(query, lanes);
        Expr expected = own.expected.data.load(query, lanes);
        auto factors = head.dropoutFactors(pair.first_query + query, pair.first_key + key);
        for (auto [i, factor] : llvm::enumerate(factors)) {
          auto dropped = [&](Expr x) { return factor ? x * factor : x; };
          Buffer weight = s.weights.at(key + i, query);
          Buffer gradient = s.score_grad.at(key + i, query);
          Expr probability = expOfNegative(weight.load(0, lanes) - logsumexp);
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
