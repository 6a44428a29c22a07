#include "runtime/tokenizer/tokenizer.h"

#include <algorithm>

#include "runtime/tokenizer/encoder.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {

absl::StatusOr<std::vector<int32_t>> Tokenizer::encode(std::string_view text) const {
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<Character> character = firstCharacter(rest);
    if (!character) return badInput("%s is not valid UTF-8", quote(text));
    rest.remove_prefix(character->bytes);
  }
  std::vector<int32_t> ids = frame.before;
  Encoder encoder(*this, ids);
  encoder.append(text);
  RETURN_IF_ERROR(encoder.finish());
  ids.insert(ids.end(), frame.after.begin(), frame.after.end());
  return ids;
}

absl::StatusOr<Decoder> Tokenizer::decoder() const {
  RETURN_IF_ERROR(decoding_rules.status());
  const auto for_each_token = [&](Decoder::TokenVisitor visit) {
    for (size_t number = 0; number < vocabulary.size(); ++number) {
      visit(vocabulary.idAt(number), vocabulary.spellingAt(number));
    }
    for (const AddedToken& token : added_tokens) visit(token.id, token.sought);
  };
  return Decoder(id_limit, for_each_token, *decoding_rules);
}

std::optional<int32_t> Tokenizer::findToken(std::string_view spelling) const {
  const auto added = std::ranges::find(added_tokens, spelling, &AddedToken::content);
  return added != added_tokens.end() ? added->id : vocabulary.find(spelling);
}

absl::StatusOr<std::filesystem::path> findTokenizerFile(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return path;
  if (entryExists(path / kTokenizerFileName)) return path / kTokenizerFileName;
  return badInput("%s has no %s; AutoTokenizer's save_pretrained writes one", path.string(),
                  kTokenizerFileName);
}

absl::StatusOr<Tokenizer> readTokenizer(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::filesystem::path file, findTokenizerFile(path));
  ASSIGN_OR_RETURN(const std::string json, readFile(file, kMaxTokenizerBytes));
  return parseTokenizer(json, file.string());
}

}  // namespace reprise::runtime
