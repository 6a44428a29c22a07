#include "runtime/tokenizer/word_pieces.h"

#include <algorithm>

#include "runtime/tokenizer/unicode.h"

namespace reprise::runtime {

void WordPieceMatcher::append(std::string_view text) {
  characters_ += std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  if (characters_ <= model_.max_word_characters) word_ += text;
}

void WordPieceMatcher::end(End /*end*/) {
  const size_t earlier_tokens = ids_.size();
  if (characters_ > model_.max_word_characters || !appendTokens()) {
    ids_.resize(earlier_tokens);
    ids_.push_back(model_.unknown_id);
  }
  word_.clear();
  characters_ = 0;
}

bool WordPieceMatcher::appendTokens() {
  std::string_view prefix;
  for (std::string_view rest = word_; !rest.empty(); prefix = model_.continuing_prefix) {
    size_t bytes = characterStart(rest, std::min(rest.size(), vocabulary_.longestBytes()));
    for (;; bytes = characterStart(rest, bytes - 1)) {
      if (bytes == 0) return false;
      if (const auto id = vocabulary_.find(candidate_.assign(prefix).append(rest, 0, bytes))) {
        ids_.push_back(*id);
        break;
      }
    }
    rest.remove_prefix(bytes);
  }
  return true;
}

}  // namespace reprise::runtime
