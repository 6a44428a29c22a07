#include "runtime/tokenizer/added_tokens.h"

#include <algorithm>

#include "runtime/tokenizer/unicode.h"
#include "support/byte_size.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

constexpr size_t kBatchBytes = 4 * kKibibyte;
/// The most white space that is held back in case a token swallows it.
constexpr size_t kMaxStrippedBytes = 64 * kKibibyte;

std::string_view soughtOf(const AddedToken* token) { return token->sought; }

std::optional<Character> lastCharacter(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return firstCharacter(text.substr(characterStart(text, text.size() - 1)));
}

size_t trailingWhiteSpaceBytes(std::string_view text) {
  size_t bytes = 0;
  while (bytes < kMaxStrippedBytes) {
    const std::optional<Character> last = lastCharacter(text.substr(0, text.size() - bytes));
    if (!last || !isWhiteSpace(last->code_point)) break;
    bytes += last->bytes;
  }
  return bytes;
}

}  // namespace

AddedTokenSplitter::AddedTokenSplitter(std::span<const AddedToken> tokens, bool normalized,
                                       Stage& next, std::vector<int32_t>& ids)
    : next_(next), ids_(ids) {
  for (const AddedToken& token : tokens) {
    if (token.normalized != normalized || token.sought.empty()) continue;
    tokens_.push_back(&token);
    first_bytes_.set(static_cast<uint8_t>(token.sought.front()));
    longest_bytes_ = std::max(longest_bytes_, token.sought.size());
  }
  std::ranges::sort(tokens_, {}, soughtOf);
}

void AddedTokenSplitter::append(std::string_view text) {
  held_ += text;
  const size_t lookahead_bytes = longest_bytes_ + kMaxCharacterBytes;
  if (held_.size() - searched_ < lookahead_bytes + kBatchBytes) return;
  findTokens(lookahead_bytes);

  const std::string_view held = held_;
  const size_t decided = characterStart(held, searched_);
  passOn(decided - trailingWhiteSpaceBytes(held.substr(passed_, decided - passed_)));
  const size_t spent_bytes = passed_ > 0 ? characterStart(held, passed_ - 1) : 0;
  held_.erase(0, spent_bytes);
  passed_ -= spent_bytes;
  searched_ -= spent_bytes;
}

void AddedTokenSplitter::end(End end) {
  findTokens(1);
  passOn(held_.size());
  held_.clear();
  passed_ = searched_ = 0;
  drops_white_space_ = false;
  next_.end(end);
}

const AddedToken* AddedTokenSplitter::longestPrefix(std::string_view text) const {
  if (!first_bytes_[static_cast<uint8_t>(text.front())]) return nullptr;
  while (true) {
    const auto above = std::ranges::upper_bound(tokens_, text, {}, soughtOf);
    if (above == tokens_.begin()) return nullptr;
    const AddedToken* nearest = *std::prev(above);
    if (text.starts_with(nearest->sought)) return nearest;
    // A token that does start the text sorts before this one, so it starts this one too.
    text = text.substr(0, std::ranges::mismatch(text, nearest->sought).in1 - text.begin());
  }
}

bool AddedTokenSplitter::touchesWord(size_t begin, size_t end) const {
  const std::string_view held = held_;
  const std::optional<Character> before = lastCharacter(held.substr(0, begin));
  const std::optional<Character> after = firstCharacter(held.substr(end));
  return (before && isWordCharacter(before->code_point)) ||
         (after && isWordCharacter(after->code_point));
}

void AddedTokenSplitter::findTokens(size_t lookahead_bytes) {
  const std::string_view held = held_;
  while (held.size() - searched_ >= lookahead_bytes) {
    const size_t begin = searched_;
    const AddedToken* token = longestPrefix(held.substr(begin));
    searched_ += token != nullptr ? token->sought.size() : 1;
    if (token == nullptr || (token->single_word && touchesWord(begin, searched_))) continue;
    const std::string_view before = held.substr(passed_, begin - passed_);
    passOn(begin - (token->strips_left ? trailingWhiteSpaceBytes(before) : 0));
    next_.end(End::kPiece);
    ids_.push_back(token->id);
    passed_ = searched_;
    drops_white_space_ = token->strips_right;
  }
}

void AddedTokenSplitter::passOn(size_t end) {
  std::string_view text = std::string_view(held_).substr(passed_, end - passed_);
  passed_ = end;
  while (drops_white_space_ && !text.empty()) {
    const Character first = *firstCharacter(text);
    drops_white_space_ = isWhiteSpace(first.code_point);
    if (drops_white_space_) text.remove_prefix(first.bytes);
  }
  next_.append(text);
}

}  // namespace reprise::runtime
