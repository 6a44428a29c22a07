// A byte-level BPE tokenizer, as Hugging Face's tokenizer.json describes one.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/tokenizer/decoder.h"
#include "support/byte_size.h"

namespace reprise::runtime {

inline constexpr std::string_view kTokenizerFileName = "tokenizer.json";
inline constexpr int64_t kMaxTokenizerBytes = 128 * kMebibyte;

/// Text such as "<|endoftext|>" that is one token wherever it stands.
struct AddedToken {
  std::string content;
  int32_t id = -1;
  /// Such tokens are looked for only in what the others leave.
  bool normalized = false;
};

struct Merge {
  /// Lower ranks merge first.
  int32_t rank;
  int32_t merged_id;
};

/// The tables alone; an `Encoder` applies them.
struct Tokenizer {
  static constexpr int32_t kNoToken = -1;

  /// The ids of Hugging Face's `encode(text)`, with the special tokens that it puts around a text.
  /// Fails unless `text` is UTF-8.
  absl::StatusOr<std::vector<int32_t>> encode(std::string_view text) const;

  /// It is a fraction of the tokenizer's size, and may outlive it.
  absl::StatusOr<Decoder> decoder() const {
    return absl::UnimplementedError("decoding is not supported yet");
  }

  std::vector<AddedToken> added_tokens;
  /// Whether a space goes before each stretch of text that does not start with one.
  bool add_prefix_space = true;
  /// Whether text is split into words by GPT-2's rule; if not, a stretch is one word.
  bool split_words = true;
  /// A byte with `kNoToken` is dropped, as Hugging Face drops it.
  std::array<int32_t, 256> byte_ids = {};
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Merge> merges;
};

/// Reads the text of a tokenizer.json. A component that would change the ids, and that is not
/// supported, is refused by name.
absl::StatusOr<Tokenizer> parseTokenizer(std::string_view json, std::string_view file_name);

/// `path` if that is a file, or the tokenizer.json in it if it is a folder.
absl::StatusOr<std::filesystem::path> findTokenizerFile(const std::filesystem::path& path);

}  // namespace reprise::runtime
