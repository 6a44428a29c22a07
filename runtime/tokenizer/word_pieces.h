// WordPiece: a word becomes the longest token that starts it, and so on with the rest.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tokenizer/stage.h"
#include "runtime/tokenizer/vocabulary.h"

namespace reprise::runtime {

struct WordPieceModel {
  /// Marks the tokens that continue a word.
  std::string continuing_prefix;
  /// Stands for a whole word that is too long, or that the vocabulary cannot spell.
  int32_t unknown_id;
  int64_t max_word_characters;
};

class WordPieceMatcher final : public Stage {
 public:
  /// Appends each word's tokens to `ids`.
  WordPieceMatcher(const Vocabulary& vocabulary, const WordPieceModel& model,
                   std::vector<int32_t>& ids)
      : vocabulary_(vocabulary), model_(model), ids_(ids) {}

  void append(std::string_view text) override;
  void end(End end) override;

 private:
  bool appendTokens();

  const Vocabulary& vocabulary_;
  const WordPieceModel& model_;
  std::vector<int32_t>& ids_;
  /// Stops growing once it has too many characters.
  std::string word_;
  int64_t characters_ = 0;
  std::string candidate_;
};

}  // namespace reprise::runtime
