#include "runtime/tokenizer/decoder.h"

#include <numeric>
#include <utility>

#include "support/text.h"

namespace reprise::runtime {
namespace {

/// How many bytes at the start of `text`, which is no character, more bytes could make into one.
size_t unfinishedBytes(std::string_view text) {
  size_t bytes = 0;
  for (; bytes < text.size() && bytes + 1 < kMaxCharacterBytes; ++bytes) {
    // Whatever starts a character is completed by the lowest bytes or by the highest.
    const std::string start(text.substr(0, bytes + 1));
    if (!firstCharacter(start + "\x80\x80\x80") && !firstCharacter(start + "\xBF\xBF\xBF")) break;
  }
  return bytes;
}

}  // namespace

Decoder::Decoder(int64_t id_limit, absl::FunctionRef<void(TokenVisitor)> for_each_token,
                 std::vector<DecodingRule> rules)
    : offsets_(id_limit + 1), rules_(std::move(rules)) {
  for_each_token(
      [&](int32_t id, std::string_view spelling) { offsets_[id + 1] = spelling.size(); });
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  spellings_.resize(offsets_.back());
  for_each_token([&](int32_t id, std::string_view spelling) {
    spelling.copy(&spellings_[offsets_[id]], offsets_[id + 1] - offsets_[id]);
  });
}

void Decoder::start(bool continues) {
  starts_text_ = !continues;
  held_.clear();
}

std::string Decoder::append(int32_t id) {
  if (id < 0 || id >= std::ssize(offsets_) - 1 || offsets_[id] == offsets_[id + 1]) return {};
  std::string token = spellings_.substr(offsets_[id], offsets_[id + 1] - offsets_[id]);
  for (const DecodingRule& rule : rules_) rule(token, starts_text_);
  starts_text_ = false;
  held_ += token;
  return takeCharacters(/*is_final=*/false);
}

std::string Decoder::finish() { return takeCharacters(/*is_final=*/true); }

std::string Decoder::takeCharacters(bool is_final) {
  std::string text;
  std::string_view rest = held_;
  while (!rest.empty()) {
    if (const std::optional<Character> character = firstCharacter(rest)) {
      text += rest.substr(0, character->bytes);
      rest.remove_prefix(character->bytes);
      continue;
    }
    const size_t bytes = unfinishedBytes(rest);
    if (bytes == rest.size() && !is_final) break;
    text += "\uFFFD";
    rest.remove_prefix(std::max<size_t>(bytes, 1));
  }
  held_.erase(0, held_.size() - rest.size());
  return text;
}

}  // namespace reprise::runtime
