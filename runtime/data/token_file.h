// A text's tokens, kept on disk so that its size does not count against the budget.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/tokenizer/tokenizer.h"
#include "support/file.h"

namespace reprise::runtime {

class TokenFile {
 public:
  /// Tokenizes a text file or a pipe, in bounded memory, into a nameless temporary file.
  static absl::StatusOr<TokenFile> fromText(const std::filesystem::path& path,
                                            const Tokenizer& tokenizer);

  int64_t tokens() const { return tokens_; }
  /// -1 if there are no tokens.
  int32_t largestId() const { return largest_id_; }

  /// Reads from token `first` on, wrapping around from the last token to the first.
  absl::Status read(int64_t first, std::span<int32_t> ids) const;

 private:
  explicit TokenFile(File file) : file_(std::move(file)) {}

  absl::Status append(std::span<const int32_t> ids);

  File file_;
  int64_t tokens_ = 0;
  int32_t largest_id_ = -1;
};

}  // namespace reprise::runtime
