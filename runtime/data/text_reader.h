// Reading a text file of any size, in pieces.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "support/file.h"

namespace reprise::runtime {

/// Drops a byte order mark and keeps every other byte. Refuses what is not UTF-8 text.
class TextReader {
 public:
  explicit TextReader(File file) : file_(std::move(file)) {}

  /// The next whole characters, valid until the next call; empty at the end of the file.
  absl::StatusOr<std::string_view> next();

 private:
  absl::Status notText(std::string_view rest) const;

  File file_;
  std::string buffer_;
  /// How much of `buffer_` has been handed out.
  size_t used_bytes_ = 0;
  bool at_start_ = true;
  int64_t line_ = 1;
};

}  // namespace reprise::runtime
