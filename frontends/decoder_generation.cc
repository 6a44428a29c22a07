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
/// With so few queries the scores are small, and plain matmuls serve better than the tiles of
/// `graph.attention`.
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
      return transpose(reshape(x, {context_tokens_, groups, size}), {1, 0, 2});
    };

    Tensor keys = by_group(append("reprise.keys." + llvm::Twine(a.layer), a.key));
    Tensor values = by_group(append("reprise.values." + llvm::Twine(a.layer), a.value));
    Tensor scores = hideUnseen(matmul(query, transpose(keys)) * a.scale, a.window);
    Tensor y = matmul(exp(scores - alongRows(rowLogSumExp(scores), scores)), values);
    y = transpose(reshape(y, {groups, tokens_, run, size}), {1, 0, 2, 3});
    return reshape(y, a.query.shape());
  }

  /// Returns the cache with the new tokens' rows in it. Those rows held zeros.
  Tensor append(const llvm::Twine& name, Tensor rows) {
    VariableOp cache = state(name, b_.floats({context_tokens_, rows.shape()[1]}));
    Tensor longer = scatterAdd(b_.load(cache), positions_, rows);
    b_.store(cache, longer);
    return longer;
  }

  /// `scores` is [groups, tokens * heads in a group, context_tokens].
  Tensor hideUnseen(Tensor scores, std::optional<int64_t> window) {
    ArrayRef<int64_t> shape = scores.shape();
    Tensor token = b_.iota({shape[0], tokens_, shape[1] / tokens_, shape[2]}, 1);
    Tensor query = reshape(token, shape) + start_;
    Tensor age = query - b_.iota(shape, 2);
    constexpr double kHidden = -std::numeric_limits<double>::infinity();
    scores = select(compare(Comparison::GreaterOrEqual, age, 0), scores, kHidden);
    if (!window) return scores;
    return select(compare(Comparison::Less, age, static_cast<double>(*window)), scores, kHidden);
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
