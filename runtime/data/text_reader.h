// Reading a text file of any size, in pieces.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "support/file.h"

namespace reprise::runtime {

/// Drops a byte order mark and keeps every other character. Takes UTF-8, and UTF-16 or UTF-32 with
/// a mark; refuses what is not such text.
class TextReader {
 public:
  explicit TextReader(File file) : file_(std::move(file)) {}

  const std::string& name() const { return file_.name(); }

  /// The next whole characters as UTF-8, valid until the next call; empty at the end of the file.
  absl::StatusOr<std::string_view> next();
  /// What `next` will give.
  absl::StatusOr<std::string_view> peek();

 private:
  /// Tops `bytes` up from the file.
  absl::Status fill(std::string& bytes);
  absl::Status readMark();
  absl::Status convert();
  absl::Status notText(std::string_view rest) const;

  File file_;
  bool at_start_ = true;
  bool at_end_ = false;
  /// Null for UTF-8.
  std::shared_ptr<void> converter_;
  std::string unconverted_;

  std::string buffer_;
  /// How much of `buffer_` is known to be text, and whether that has been handed out.
  size_t checked_bytes_ = 0;
  bool is_taken_ = true;
  int64_t line_ = 1;
};

}  // namespace reprise::runtime
