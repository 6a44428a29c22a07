#include "runtime/tokenizer/splitters.h"

#include <algorithm>

#include "support/text.h"

namespace reprise::runtime {
namespace {

std::string_view contentOf(const AddedToken* token) { return token->content; }

size_t contractionBytes(std::string_view text) {
  if (text.front() != '\'') return 0;
  for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(contraction)) return contraction.size();
  }
  return 0;
}

}  // namespace

AddedTokenSplitter::AddedTokenSplitter(const Tokenizer& tokenizer, bool normalized, Splitter& next,
                                       std::vector<int32_t>& ids)
    : next_(next), ids_(ids) {
  for (const AddedToken& token : tokenizer.added_tokens) {
    if (token.normalized != normalized) continue;
    tokens_.push_back(&token);
    first_bytes_.set(static_cast<uint8_t>(token.content.front()));
    longest_bytes_ = std::max(longest_bytes_, token.content.size());
  }
  std::ranges::sort(tokens_, {}, contentOf);
}

void AddedTokenSplitter::append(std::string_view text) {
  held_ += text;
  split(longest_bytes_);
}

void AddedTokenSplitter::endStretch() {
  split(1);
  next_.endStretch();
}

const AddedToken* AddedTokenSplitter::longestPrefix(std::string_view text) const {
  if (!first_bytes_[static_cast<uint8_t>(text.front())]) return nullptr;
  while (true) {
    const auto above = std::ranges::upper_bound(tokens_, text, {}, contentOf);
    if (above == tokens_.begin()) return nullptr;
    const AddedToken* nearest = *std::prev(above);
    if (text.starts_with(nearest->content)) return nearest;
    // A token that does start the text sorts before this one, so it starts this one too.
    text = text.substr(0, std::ranges::mismatch(text, nearest->content).in1 - text.begin());
  }
}

void AddedTokenSplitter::split(size_t lookahead_bytes) {
  const std::string_view text = held_;
  size_t passed = 0;
  size_t position = 0;
  while (text.size() - position >= lookahead_bytes) {
    const AddedToken* token = longestPrefix(text.substr(position));
    if (token == nullptr) {
      ++position;
      continue;
    }
    next_.append(text.substr(passed, position - passed));
    next_.endStretch();
    ids_.push_back(token->id);
    passed = position += token->content.size();
  }
  next_.append(text.substr(passed, position - passed));
  held_.erase(0, position);
}

void WordSplitter::append(std::string_view text) {
  if (text.empty()) return;
  if (at_start_ && tokenizer_.add_prefix_space && text.front() != ' ') held_ += ' ';
  at_start_ = false;
  held_ += text;
  split(2 * kMaxCharacterBytes);
}

void WordSplitter::endStretch() {
  split(1);
  merger_.endWord();
  run_.reset();
  at_start_ = true;
}

void WordSplitter::split(size_t lookahead_bytes) {
  std::string_view text = held_;
  while (text.size() >= lookahead_bytes) {
    const size_t bytes = tokenizer_.split_words ? advance(text) : text.size();
    merger_.append(text.substr(0, bytes));
    text.remove_prefix(bytes);
  }
  held_.erase(0, held_.size() - text.size());
}

size_t WordSplitter::advance(std::string_view text) {
  using enum CharacterClass;
  const Character character = *firstCharacter(text);
  const CharacterClass own_class = classify(character.code_point);

  // The last white space before a word leaves its run: a plain space joins that word, and any other
  // stands alone.
  if (own_class == kSpace) {
    const std::optional<Character> next = firstCharacter(text.substr(character.bytes));
    if (const CharacterClass next_class = next ? classify(next->code_point) : kSpace;
        next_class != kSpace) {
      merger_.endWord();
      run_ = character.code_point == ' ' ? std::optional(next_class) : std::nullopt;
      return character.bytes;
    }
  }
  if (run_ == own_class) return character.bytes;

  merger_.endWord();
  if (const size_t bytes = contractionBytes(text); bytes > 0) {
    run_.reset();
    return bytes;
  }
  run_ = own_class;
  return character.bytes;
}

}  // namespace reprise::runtime
