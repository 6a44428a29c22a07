#include "compiler/tools/buffer_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise {
namespace {

constexpr size_t kMaxColumns = 256;
constexpr const char* kUsualHeader = "id,lower,upper,size";

using Fields = std::vector<std::string>;

/// Splits CSV into records, whichever of the usual separators and line ends it has.
class RecordReader {
 public:
  explicit RecordReader(std::string_view text) : rest_(text) {}

  /// The next record that is neither blank nor a comment above the header; empty at the end.
  absl::StatusOr<Fields> next() {
    while (!rest_.empty()) {
      line_ = next_line_;
      if (!has_header_) {
        const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
        if (line.starts_with('#')) rest_.remove_prefix(line.size());
        const size_t first = line.find_first_of(",;\t");
        separator_ = first == std::string_view::npos ? ',' : line[first];
      }
      ASSIGN_OR_RETURN(Fields fields, readRecord());
      if (std::ranges::all_of(fields, &std::string::empty)) continue;
      has_header_ = true;
      return fields;
    }
    return Fields();
  }

  /// Where the latest record begins.
  [[nodiscard]] int line() const { return line_; }

 private:
  absl::StatusOr<Fields> readRecord() {
    Fields fields;
    do {
      if (fields.size() == kMaxColumns) return badInput("there are over %d columns", kMaxColumns);
      ASSIGN_OR_RETURN(fields.emplace_back(), readField());
    } while (consume(separator_));
    consume('\r');
    consume('\n');
    ++next_line_;
    return fields;
  }

  absl::StatusOr<std::string> readField() {
    while (consume(' ')) continue;
    std::string field;
    for (bool is_first = true; consume('"'); is_first = false) {
      const size_t end = rest_.find('"');
      if (end == std::string_view::npos) return badInput("a quotation mark is never closed");
      absl::StrAppend(&field, is_first ? "" : "\"", take(end));
      consume('"');
    }
    next_line_ += static_cast<int>(std::ranges::count(field, '\n'));
    const std::array ends = {separator_, '\r', '\n'};
    const size_t end = rest_.find_first_of(ends.data(), 0, ends.size());
    return field + std::string(absl::StripTrailingAsciiWhitespace(take(end)));
  }

  bool consume(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string take(size_t count) {
    std::string head(rest_.substr(0, count));
    rest_.remove_prefix(head.size());
    return head;
  }

  std::string_view rest_;
  char separator_ = ',';
  bool has_header_ = false;
  int line_ = 1;
  int next_line_ = 1;
};

/// Where each column of meaning stands. Any others are only passed through.
struct Columns {
  size_t count = 0;
  std::optional<size_t> id;
  std::optional<size_t> lower;
  std::optional<size_t> upper;
  std::optional<size_t> size;
  std::optional<size_t> alignment;
  std::optional<size_t> offset;
};

absl::StatusOr<Columns> findColumns(Fields& header) {
  if (header.empty()) return badInput("the file is empty; begin it with %s", kUsualHeader);
  while (header.back().empty()) header.pop_back();
  Columns columns{.count = header.size()};
  const auto find = [&](const char* name, std::optional<size_t>& column) {
    for (size_t index = 0; index < header.size(); ++index) {
      if (absl::AsciiStrToLower(header[index]) != name) continue;
      if (column) return badInput("two columns are named '%s'; remove one", name);
      column = index;
      header[index] = name;
    }
    return absl::OkStatus();
  };
  for (const auto& [name, column] : {std::pair("id", &columns.id),
                                     {"lower", &columns.lower},
                                     {"upper", &columns.upper},
                                     {"size", &columns.size}}) {
    RETURN_IF_ERROR(find(name, *column));
    if (!*column) {
      return badInput("there is no column '%s'; begin the file with %s", name, kUsualHeader);
    }
  }
  RETURN_IF_ERROR(find("alignment", columns.alignment));
  RETURN_IF_ERROR(find("offset", columns.offset));
  return columns;
}

std::string joinFields(const Fields& fields, const Columns& columns) {
  std::string text;
  for (size_t index = 0; index < columns.count; ++index) {
    if (index == columns.offset) continue;
    const std::string& field = fields[index];
    text += field.find_first_of(",\"\r\n") == std::string::npos
                ? field
                : '"' + absl::StrReplaceAll(field, {{"\"", "\"\""}}) + '"';
    text += ',';
  }
  text.pop_back();
  return text;
}

/// Also spells `field` plainly. Data frames write "64.0", but "64.000" may mean 64,000.
absl::StatusOr<int64_t> readInteger(std::string& field, const char* name) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(absl::StripSuffix(field, ".0"), &value)) {
    return badInput("%s is %s; write a whole number below 2^63, in digits alone", name,
                    field.empty() ? "empty" : quote(field));
  }
  field = absl::StrCat(value);
  return value;
}

absl::StatusOr<BufferRow> readRow(Fields& fields, const Columns& columns, int64_t alignment_bytes) {
  while (fields.size() > columns.count && fields.back().empty()) fields.pop_back();
  if (fields.size() != columns.count) {
    return badInput("the row has %s, but the header has %d", formatCount(fields.size(), "field"),
                    columns.count);
  }
  BufferRow row;
  ASSIGN_OR_RETURN(row.lower, readInteger(fields[*columns.lower], "lower"));
  ASSIGN_OR_RETURN(row.upper, readInteger(fields[*columns.upper], "upper"));
  ASSIGN_OR_RETURN(const int64_t bytes, readInteger(fields[*columns.size], "size"));
  if (row.upper < row.lower) {
    return badInput("upper, %d, is less than lower, %d; a buffer lives over [lower, upper)",
                    row.upper, row.lower);
  }
  if (bytes < 0 || bytes > kMaxTotalBufferBytes) {
    return badInput("size is %d; it must lie between 0 and 2^60", bytes);
  }
  if (columns.alignment && !fields[*columns.alignment].empty()) {
    ASSIGN_OR_RETURN(const int64_t wanted, readInteger(fields[*columns.alignment], "alignment"));
    if (wanted < 1 || alignment_bytes % wanted != 0) {
      return badInput("alignment is %d, but all rows share one; give --alignment a multiple of it",
                      wanted);
    }
  }
  row.bytes = bytes == 0 ? 0 : ((bytes - 1) / alignment_bytes + 1) * alignment_bytes;
  row.text = joinFields(fields, columns);
  return row;
}

absl::StatusOr<BufferFile> readRecords(RecordReader& reader, int64_t alignment_bytes) {
  ASSIGN_OR_RETURN(Fields fields, reader.next());
  ASSIGN_OR_RETURN(const Columns columns, findColumns(fields));
  BufferFile file{.header = joinFields(fields, columns)};
  std::unordered_map<std::string, int> line_of_id;
  for (int64_t total_bytes = 0;;) {
    ASSIGN_OR_RETURN(fields, reader.next());
    if (fields.empty()) return file;
    if (file.rows.size() == kMaxBufferFileRows) {
      return badInput("there are more buffers than the limit of %s",
                      formatCount(kMaxBufferFileRows));
    }
    ASSIGN_OR_RETURN(BufferRow row, readRow(fields, columns, alignment_bytes));
    if (row.bytes > kMaxTotalBufferBytes - total_bytes) {
      return badInput("the sizes add up to more than the limit of 2^60 bytes");
    }
    total_bytes += row.bytes;
    if (const auto [first, is_new] = line_of_id.emplace(fields[*columns.id], reader.line());
        !is_new) {
      return badInput("the id %s is also on line %d; give each buffer its own", quote(first->first),
                      first->second);
    }
    file.rows.push_back(std::move(row));
  }
}

}  // namespace

absl::StatusOr<BufferFile> readBufferFile(const std::filesystem::path& path,
                                          int64_t alignment_bytes) {
  ASSIGN_OR_RETURN(std::string text, readFile(path, kMaxBufferFileBytes));
  if (const std::optional<std::string_view> encoding = detectWideEncoding(text)) {
    return badInput("%s is in %s; save it as UTF-8", path.string(), std::string(*encoding));
  }
  if (text.starts_with(kUtf8ByteOrderMark)) text.erase(0, kUtf8ByteOrderMark.size());
  RecordReader reader(text);
  absl::StatusOr<BufferFile> file = readRecords(reader, alignment_bytes);
  RETURN_IF_ERROR(withContext(file.status(), "%s:%d", path.string(), reader.line()));
  return file;
}

std::string formatBufferFile(const BufferFile& file, std::span<const int64_t> offsets) {
  std::string text = file.header + ",offset\n";
  for (size_t index = 0; index < file.rows.size(); ++index) {
    absl::StrAppend(&text, file.rows[index].text, ",", offsets[index], "\n");
  }
  return text;
}

}  // namespace reprise
