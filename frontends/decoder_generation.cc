#include "frontends/decoder_generation.h"

#include <limits>

#include "frontends/decoder_stack.h"
#include "runtime/format/settings.h"

namespace reprise {
namespace {

using namespace graph;

/// Reading the weights dominates a call with this few tokens, so it takes little longer than a call
/// with one. More would leave a longer rest of the prompt to be fed one by one.
constexpr int64_t kPrefillTokens = 16;

/// Runs new tokens through the layers, and adds their keys and values to the cache.
///
/// The tokens attend to the cache as it was before the call, and separately to one another. Nothing
/// then reads the updated cache, so it is written in place. With so few queries the scores are
/// small, and plain matmuls serve better than the tiles of `graph.attention`.
class Continuation {
 public:
  Continuation(ModelBuilder& m, const Decoder& decoder, int64_t context_tokens, int64_t tokens)
      : m_(m), b_(m.graph()), decoder_(decoder), context_tokens_(context_tokens), tokens_(tokens) {}

  /// Returns [tokens, vocabulary].
  Tensor logits() {
    m_.role("embedding");
    int64_t chunk = std::min(kPrefillTokens, context_tokens_);
    Tensor ids = slice(b_.load(state(format::kTokens, b_.integers({chunk}))), 0, 0, tokens_);
    start_ = reshape(b_.load(state(format::kPosition, b_.integers({1}))), {});
    positions_ = b_.iota({tokens_}, 0) + start_;

    auto attend = [&](const DecoderStack::Attending& attending) { return attention(attending); };
    DecoderStack stack(m_, decoder_, attend);
    Tensor x = stack.hiddenStates(reshape(ids, {1, tokens_}), reshape(positions_, {1, tokens_}));
    m_.role("logits");
    return matmul(x, transpose(stack.head()));
  }

  VariableOp state(const llvm::Twine& name, RankedTensorType type) {
    return m_.variable(VariableKind::Generation, name, type);
  }

 private:
  Tensor attention(const DecoderStack::Attending& a) {
    int64_t groups = decoder_.attention.groups;
    int64_t run = decoder_.attention.heads / groups;
    int64_t size = decoder_.attention.head_size;
    // The heads of a group share its keys, so they are more rows of one matmul.
    Tensor query = transpose(reshape(a.query, {tokens_, groups, run, size}), {1, 0, 2, 3});
    query = reshape(query, {groups, tokens_ * run, size});
    auto by_group = [&](Tensor x) {
      return transpose(reshape(x, {x.shape()[0], groups, size}), {1, 0, 2});
    };

    Tensor old_keys = by_group(append("reprise.keys." + llvm::Twine(a.layer), a.key));
    Tensor old_values = by_group(append("reprise.values." + llvm::Twine(a.layer), a.value));
    Tensor old_scores = matmul(query, transpose(old_keys));
    Tensor new_scores = matmul(query, transpose(by_group(a.key)));
    Tensor scores = hideUnseen(concat({old_scores, new_scores}, 2) * a.scale, a.window);
    Tensor weights = exp(scores - alongRows(rowLogSumExp(scores), scores));

    Tensor old_share = matmul(slice(weights, 2, 0, context_tokens_), old_values);
    Tensor y = old_share + matmul(slice(weights, 2, context_tokens_, tokens_), by_group(a.value));
    y = transpose(reshape(y, {groups, tokens_, run, size}), {1, 0, 2, 3});
    return reshape(y, a.query.shape());
  }

  /// Puts the new tokens' rows in a cache, and returns it as it was without them.
  Tensor append(const llvm::Twine& name, Tensor rows) {
    VariableOp cache = state(name, b_.floats({context_tokens_, rows.shape()[1]}));
    Tensor old = b_.load(cache);
    b_.store(cache, scatterAdd(old, positions_, rows));
    return old;
  }

  /// A row of scores has those of the whole cache, and then those of the new tokens.
  Tensor hideUnseen(Tensor scores, std::optional<int64_t> window) {
    ArrayRef<int64_t> shape = scores.shape();
    Tensor token = b_.iota({shape[0], tokens_, shape[1] / tokens_, shape[2]}, 1);
    Tensor query = reshape(token, shape) + start_;
    Tensor column = b_.iota(shape, 2);
    auto context = static_cast<double>(context_tokens_);
    // The cache's empty rows count as lying past every query.
    Tensor cached = select(compare(Comparison::Less, column, start_), column, query + 1);
    Tensor key =
        select(compare(Comparison::Less, column, context), cached, column - context + start_);

    constexpr double kHidden = -std::numeric_limits<double>::infinity();
    scores = select(compare(Comparison::LessOrEqual, key, query), scores, kHidden);
    if (!window) return scores;
    Tensor is_near = compare(Comparison::Less, query - key, static_cast<double>(*window));
    return select(is_near, scores, kHidden);
  }

  ModelBuilder& m_;
  Builder& b_;
  const Decoder& decoder_;
  int64_t context_tokens_;
  int64_t tokens_;
  /// The position of the first new token, and those of all.
  Tensor start_;
  Tensor positions_;
};

}  // namespace

void addGenerationEntries(ModelBuilder& m, const Decoder& decoder, int64_t context_tokens) {
  m.beginEntry(format::kPrefillEntry);
  // Only the cache is kept, so the logits and most of the last layer are dead code.
  Continuation(m, decoder, context_tokens, std::min(kPrefillTokens, context_tokens)).logits();

  m.beginEntry(format::kGenerateEntry);
  Continuation next(m, decoder, context_tokens, 1);
  Tensor logits = next.logits();
  m.graph().store(next.state(format::kLogits, logits.type()), logits);
}

}  // namespace reprise
