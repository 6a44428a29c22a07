// Reading a file of JSON objects: JSON Lines, or one array of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/text_reader.h"

namespace reprise::runtime {

struct Field {
  /// Null counts as absent, since tables are exported with it in their empty cells.
  enum class Kind { kAbsent, kString, kScalar, kNested };

  Kind kind = Kind::kAbsent;
  /// A string's characters, or the spelling of a number, `true` or `false`.
  std::string text;
  /// Whether the string goes on beyond `text`.
  bool is_clipped = false;
};

struct Record {
  /// Where it starts.
  int64_t line = 0;
  Field text;
  Field prompt;
  Field completion;
  Field label;
  /// Its first few keys, for messages.
  std::vector<std::string> keys;
};

/// Unlike a JSON library, this never holds a whole string or line, which may be a whole book. It
/// also takes the NaN and Infinity that Python writes.
class RecordReader {
 public:
  /// Keeps about `max_string_bytes` of each field.
  RecordReader(TextReader& reader, size_t max_string_bytes)
      : reader_(reader), max_string_bytes_(max_string_bytes) {}

  /// Valid until the next call; null at the end of the file.
  absl::StatusOr<const Record*> next();

 private:
  static constexpr int kEnd = -1;

  /// The next byte; `kEnd` also after a failure to read.
  int peek();
  void skip();
  /// Skips white space, and then `expected` if that comes next.
  bool take(char expected);
  absl::Status fail(std::string_view problem) const;
  absl::Status unexpected(std::string_view expected);

  /// These start after the opening character, and keep nothing if `field` is null.
  absl::Status readObject(size_t depth);
  absl::Status readArray(size_t depth);
  absl::Status readString(Field* field, size_t max_bytes);
  absl::StatusOr<char32_t> readEscape();

  absl::Status readValue(Field* field, size_t depth);
  absl::Status readScalar(Field* field);
  Field* fieldFor(const std::string& key);

  TextReader& reader_;
  size_t max_string_bytes_;
  std::string_view rest_;
  absl::Status read_status_;
  int64_t line_ = 1;
  /// Where the array of records started; 0 outside one.
  int64_t array_line_ = 0;
  Record record_;
};

}  // namespace reprise::runtime
