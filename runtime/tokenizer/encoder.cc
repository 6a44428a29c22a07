#include "runtime/tokenizer/encoder.h"

namespace reprise::runtime {
namespace {

std::unique_ptr<Stage> modelStage(const Tokenizer& tokenizer, std::vector<int32_t>& ids) {
  if (const auto* model = std::get_if<BytePairModel>(&tokenizer.model)) {
    return std::make_unique<WordMerger>(tokenizer.vocabulary, *model, ids);
  }
  return std::make_unique<WordPieceMatcher>(tokenizer.vocabulary,
                                            std::get<WordPieceModel>(tokenizer.model), ids);
}

}  // namespace

Encoder::Encoder(const Tokenizer& tokenizer, std::vector<int32_t>& ids)
    : stages_(modelStage(tokenizer, ids)) {
  const auto prepend_added_tokens = [&](bool normalized) {
    stages_.prepend(std::make_unique<AddedTokenSplitter>(tokenizer.added_tokens, normalized,
                                                         stages_.front(), ids));
  };
  stages_.prepend(tokenizer.pre_tokenizer);
  prepend_added_tokens(/*normalized=*/true);
  stages_.prepend(tokenizer.normalizer);
  prepend_added_tokens(/*normalized=*/false);
}

}  // namespace reprise::runtime
