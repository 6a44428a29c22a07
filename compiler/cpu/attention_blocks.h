// What both directions of attention do with a block of queries and a block of keys.
//
// A block of scores is held as [keys, queries], so that lanes run along the queries. The softmax
// over keys then needs no operation across lanes, and the four keys that share one draw of random
// numbers are four whole vectors.
#pragma once

#include <limits>

#include "compiler/codegen/scalar_bodies.h"
#include "compiler/cpu/tiles.h"

namespace reprise::cpu::attention {

inline constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

/// exp of a vector that is nowhere much above 0, in half the instructions of the general one.
Expr expOfNegative(Expr x);

struct Geometry {
  template <typename Op>
  Geometry(Op op, const Target& target)
      : tile(target),
        batch(graph::shapeOf(op.getQuery())[0]),
        queries(graph::shapeOf(op.getQuery())[1]),
        heads(graph::shapeOf(op.getQuery())[2]),
        size(graph::shapeOf(op.getQuery())[3]),
        keys(graph::shapeOf(op.getKey())[1]),
        groups(graph::shapeOf(op.getKey())[2]),
        padded_size(roundUp(size, target.lanes)),
        block_queries(std::min(kMaxBlock, roundUp(queries, target.lanes))),
        block_keys(std::min(kMaxBlock, roundUp(keys, target.lanes))),
        band_queries(std::min(kMaxBandBlocks * block_queries, roundUp(queries, block_queries))),
        scale(op.getScale().convertToDouble()),
        dropout(op.getDropout().convertToDouble()),
        causal(op.getCausal()),
        stream(op.getStream()),
        key_mask(op.getKeyMask()),
        first_key(op.getFirstKey()) {}

  /// With heads of 64, each block is 16 KiB, and two of them fit the first-level cache.
  static constexpr int64_t kMaxBlock = 64;
  /// The blocks of queries in a band, which share each copy of a block of keys.
  static constexpr int64_t kMaxBandBlocks = 4;

  Range bandAt(Expr first_query) const {
    return {first_query, minimum(first_query + band_queries, queries)};
  }

  TileShape tile;
  int64_t batch;
  int64_t queries;
  int64_t heads;
  int64_t size;
  int64_t keys;
  int64_t groups;
  int64_t padded_size;
  /// These are equal in causal attention.
  int64_t block_queries;
  int64_t block_keys;
  int64_t band_queries;
  double scale;
  double dropout;
  bool causal;
  Value stream;
  Value key_mask;
  Value first_key;
};

/// Hands out the matrices of a thread's scratch. Without a buffer, it only measures them.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Buffer buffer) : buffer_(buffer) {}

  Matrix take(int64_t rows, int64_t columns);
  int64_t used() const { return used_; }

 private:
  std::optional<Buffer> buffer_;
  int64_t used_ = 0;
};

/// A thread's scratch: the `Shared` matrices, and then the `Own` ones of each block of a band.
template <typename Shared, typename Own>
class BandScratch {
 public:
  static int64_t elements(const Geometry& g) {
    return sizeOf<Shared>(g) + g.band_queries / g.block_queries * sizeOf<Own>(g);
  }

  BandScratch(const Geometry& g, Buffer buffer) : g_(g), buffer_(buffer) {}

  Shared shared() const { return Shared(g_, Scratch(buffer_)); }
  Own ownOf(Expr first_query) const {
    Expr place = first_query % g_.band_queries / g_.block_queries;
    return Own(g_, Scratch(buffer_.from(place * sizeOf<Own>(g_) + sizeOf<Shared>(g_))));
  }

 private:
  template <typename Matrices>
  static int64_t sizeOf(const Geometry& g) {
    return Matrices(g, Scratch()).scratch.used();
  }

  const Geometry& g_;
  Buffer buffer_;
};

/// A block of queries, and a block of keys that some of them may see.
struct BlockPair {
  Expr first_query;
  Expr first_key;
  /// Whether some query may not see some key.
  Expr is_partial;
};

/// One head of one row of the batch, or one group of heads.
class Head {
 public:
  static Head ofQueries(const Frame& f, const Geometry& g, Expr batch, Expr head) {
    return {f, g, batch, head, g.heads, g.queries, g.block_queries};
  }
  static Head ofKeys(const Frame& f, const Geometry& g, Expr batch, Expr group) {
    return {f, g, batch, group, g.groups, g.keys, g.block_keys};
  }

  /// Copies a block of positions as [positions, size].
  void load(Value tensor, Expr first, const Matrix& into, double scale = 1) const;
  /// Copies a block of positions as [size, positions].
  void loadTransposed(Value tensor, Expr first, const Matrix& into, double scale = 1) const;
  /// Stores all positions.
  void store(unsigned output, const Matrix& from) const;
  /// Stores a block that is held as [size, positions], each position times its own factor.
  void storeTransposed(unsigned output, Expr first, const Matrix& from,
                       function_ref<Expr(Expr)> factors) const;

  // The rest is for a head of queries.

  /// Visits the block's real queries, with each one's index in the logsumexp.
  void forEachQuery(Expr first, function_ref<void(Expr, const Index&)> body) const;
  /// Goes through the blocks of keys, and pairs each with the band's blocks of queries. Skips those
  /// that masks hide wholly.
  void forEachPair(Range band, function_ref<void(Expr first_key)> take_keys,
                   function_ref<void(const BlockPair&)> body) const;
  /// Sets the scores of keys that are hidden, or past the end, to minus infinity.
  void hide(const Matrix& scores, const BlockPair& block) const;
  /// What dropout multiplies a draw's keys by, for a vector of queries; null without dropout.
  std::array<Expr, codegen::kColumnsPerDraw> dropoutFactors(Expr query, Expr key) const;

 private:
  Head(const Frame& f, const Geometry& g, Expr batch, Expr head, int64_t heads, int64_t positions,
       int64_t block);

  Source sourceOf(Value tensor) const;
  void write(unsigned output, Expr position, Expr column, Expr x) const;
  /// Queries past the end take the last one's.
  Expr firstKeyOf(Expr query) const;
  /// The least and the greatest among queries, as indexes of at least 0.
  std::pair<Expr, Expr> firstKeyRange(Range queries) const;
  /// Whether the mask shows a key that is not past the end.
  Expr isShown(Expr key) const;
  Expr countShown(Expr first_key) const;

  const Frame& f_;
  const Geometry& g_;
  int64_t positions_;
  int64_t block_;
  Expr number_;
  AffineExpr batch_;
  AffineExpr head_;
};

}  // namespace reprise::cpu::attention
