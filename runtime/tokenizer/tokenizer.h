// A tokenizer, as Hugging Face's tokenizer.json describes one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/tokenizer/added_tokens.h"
#include "runtime/tokenizer/decoder.h"
#include "runtime/tokenizer/stage.h"
#include "runtime/tokenizer/vocabulary.h"
#include "runtime/tokenizer/word_merger.h"
#include "runtime/tokenizer/word_pieces.h"
#include "support/byte_size.h"

namespace reprise::runtime {

inline constexpr std::string_view kTokenizerFileName = "tokenizer.json";
inline constexpr int64_t kMaxTokenizerBytes = 128 * kMebibyte;

/// The special tokens that go around a text, such as [CLS] and [SEP].
struct Frame {
  std::vector<int32_t> before;
  std::vector<int32_t> after;
};

/// The tables and rules; an `Encoder` applies them to text of any length.
struct Tokenizer {
  /// The ids of Hugging Face's `encode(text)`, frame included. Fails unless `text` is UTF-8.
  absl::StatusOr<std::vector<int32_t>> encode(std::string_view text) const;

  /// It is a fraction of the tokenizer's size, and may outlive it.
  absl::StatusOr<Decoder> decoder() const;

  /// The id of an added token, or of one that the vocabulary spells so.
  std::optional<int32_t> findToken(std::string_view spelling) const;

  Vocabulary vocabulary;
  std::vector<AddedToken> added_tokens;
  /// One more than the largest id.
  int64_t id_limit = 0;

  std::vector<Step> normalizer;
  std::vector<Step> pre_tokenizer;
  std::variant<BytePairModel, WordPieceModel> model;
  Frame frame;
  /// A decoder that is not supported matters only to those who decode.
  absl::StatusOr<std::vector<DecodingRule>> decoding_rules;
};

/// Reads the text of a tokenizer.json. A component that would change the ids, and that is not
/// supported, is refused by name.
absl::StatusOr<Tokenizer> parseTokenizer(std::string_view json, std::string_view file_name);

/// `path` if that is a file, or the tokenizer.json in it if it is a folder.
absl::StatusOr<std::filesystem::path> findTokenizerFile(const std::filesystem::path& path);

/// Reads the file that `findTokenizerFile` gives.
absl::StatusOr<Tokenizer> readTokenizer(const std::filesystem::path& path);

}  // namespace reprise::runtime
