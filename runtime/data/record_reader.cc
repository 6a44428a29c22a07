#include "runtime/data/record_reader.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "runtime/tokenizer/unicode.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

constexpr size_t kMaxKeys = 8;
/// Of a key or a number.
constexpr size_t kMaxWordBytes = 64;

bool isHighSurrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool isLowSurrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

void clear(Field& field) {
  field.kind = Field::Kind::kAbsent;
  field.text.clear();
  field.is_clipped = false;
}

}  // namespace

absl::StatusOr<const Record*> RecordReader::next() {
  while (true) {
    const bool opens = take('{');
    record_.line = line_;
    if (opens) break;
    if (take(',')) continue;
    if (array_line_ == 0 && take('[')) {
      array_line_ = line_;
    } else if (array_line_ > 0 && take(']')) {
      array_line_ = 0;
    } else if (rest_.starts_with(kUtf8ByteOrderMark)) {
      // Files that were concatenated keep their marks.
      rest_.remove_prefix(kUtf8ByteOrderMark.size());
    } else if (peek() != kEnd) {
      return unexpected(R"(an object such as {"text": "..."})");
    } else if (array_line_ > 0) {
      return unexpected(absl::StrFormat("the ']' for the '[' of line %d", array_line_));
    } else {
      RETURN_IF_ERROR(read_status_);
      return nullptr;
    }
  }
  for (Field* field : {&record_.text, &record_.prompt, &record_.completion, &record_.label}) {
    clear(*field);
  }
  record_.keys.clear();
  RETURN_IF_ERROR(readObject(0));
  return &record_;
}

int RecordReader::peek() {
  if (rest_.empty() && read_status_.ok()) {
    const absl::StatusOr<std::string_view> piece = reader_.next();
    read_status_ = piece.status();
    if (piece.ok()) rest_ = *piece;
  }
  return rest_.empty() ? kEnd : static_cast<uint8_t>(rest_.front());
}

void RecordReader::skip() { rest_.remove_prefix(1); }

bool RecordReader::take(char expected) {
  for (bool follows_return = false; peek() != kEnd && absl::ascii_isspace(rest_.front()); skip()) {
    if (peek() == '\r' || (peek() == '\n' && !follows_return)) ++line_;
    follows_return = peek() == '\r';
  }
  if (peek() != expected) return false;
  skip();
  return true;
}

absl::Status RecordReader::fail(std::string_view problem) const {
  RETURN_IF_ERROR(read_status_);
  return badInput("%s: line %d: not valid JSON: %s%s; mend or remove the line", reader_.name(),
                  record_.line, problem,
                  line_ > record_.line ? absl::StrFormat(", in line %d", line_) : "");
}

absl::Status RecordReader::unexpected(std::string_view expected) {
  const std::string found =
      peek() == kEnd ? "the end of the file" : quote(rest_.substr(0, rest_.find_first_of("\r\n")));
  return fail(absl::StrFormat("expected %s, but found %s", expected, found));
}

Field* RecordReader::fieldFor(const std::string& key) {
  if (record_.keys.size() < kMaxKeys) record_.keys.push_back(key);
  if (key == "text") return &record_.text;
  if (key == "prompt") return &record_.prompt;
  if (key == "completion") return &record_.completion;
  return key == "label" ? &record_.label : nullptr;
}

absl::Status RecordReader::readObject(size_t depth) {
  if (take('}')) return absl::OkStatus();
  do {
    if (!take('"')) return unexpected("a key in double quotes");
    Field key;
    RETURN_IF_ERROR(readString(depth == 0 ? &key : nullptr, kMaxWordBytes));
    if (!take(':')) return unexpected("':'");
    RETURN_IF_ERROR(readValue(depth == 0 ? fieldFor(key.text) : nullptr, depth + 1));
  } while (take(','));
  return take('}') ? absl::OkStatus() : unexpected("',' or '}'");
}

absl::Status RecordReader::readArray(size_t depth) {
  if (take(']')) return absl::OkStatus();
  do {
    RETURN_IF_ERROR(readValue(nullptr, depth + 1));
  } while (take(','));
  return take(']') ? absl::OkStatus() : unexpected("',' or ']'");
}

absl::Status RecordReader::readValue(Field* field, size_t depth) {
  if (depth > kMaxJsonDepth) {
    return fail(absl::StrFormat("it is nested more than %d levels deep", kMaxJsonDepth));
  }
  if (field != nullptr) {
    clear(*field);
    field->kind = Field::Kind::kNested;
  }
  if (take('"')) return readString(field, max_string_bytes_);
  if (take('{')) return readObject(depth);
  return take('[') ? readArray(depth) : readScalar(field);
}

absl::Status RecordReader::readScalar(Field* field) {
  std::string word;
  for (; peek() != kEnd &&
         (absl::ascii_isalnum(rest_.front()) || peek() == '+' || peek() == '-' || peek() == '.');
       skip()) {
    if (word.size() < kMaxWordBytes) word += rest_.front();
  }
  if (word.empty()) return unexpected("a value");
  if (double number = 0;
      word != "true" && word != "false" && word != "null" && !absl::SimpleAtod(word, &number)) {
    return fail(quote(word) + " is no value; text needs double quotes");
  }
  if (field == nullptr) return absl::OkStatus();
  field->kind = word == "null" ? Field::Kind::kAbsent : Field::Kind::kScalar;
  field->text = word;
  return absl::OkStatus();
}

absl::Status RecordReader::readString(Field* field, size_t max_bytes) {
  if (field != nullptr) field->kind = Field::Kind::kString;
  while (peek() != '"') {
    if (peek() == kEnd || peek() == '\n' || peek() == '\r') {
      return fail(R"(a string is not closed, or has a line break that is not written as \n)");
    }
    if (field != nullptr && field->text.size() >= max_bytes) {
      field->is_clipped = true;
      field = nullptr;
    }
    if (peek() != '\\') {
      const std::string_view plain = rest_.substr(0, rest_.find_first_of("\"\\\n\r"));
      if (field != nullptr) field->text += plain;
      rest_.remove_prefix(plain.size());
      continue;
    }
    ASSIGN_OR_RETURN(char32_t code_point, readEscape());
    if (field == nullptr) continue;
    if (isHighSurrogate(code_point) && peek() == '\\') {
      ASSIGN_OR_RETURN(const char32_t low, readEscape());
      if (isLowSurrogate(low)) code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
    }
    if (isHighSurrogate(code_point) || isLowSurrogate(code_point)) {
      return fail(absl::StrFormat(R"(\u%04x is half of a character)", uint32_t{code_point}));
    }
    appendUtf8(code_point, field->text);
  }
  skip();
  return absl::OkStatus();
}

absl::StatusOr<char32_t> RecordReader::readEscape() {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  skip();
  if (const size_t index = kLetters.find(static_cast<char>(peek())); index < kLetters.size()) {
    skip();
    return kMeanings[index];
  }
  if (peek() != 'u') return unexpected(R"(an escape such as \n, or \\ for a backslash)");
  skip();
  char32_t unit = 0;
  for (int digit = 0; digit < 4; ++digit, skip()) {
    if (peek() == kEnd || !absl::ascii_isxdigit(rest_.front())) {
      return unexpected(R"(four hexadecimal digits after \u)");
    }
    const char letter = absl::ascii_tolower(rest_.front());
    unit = unit << 4 | (letter <= '9' ? letter - '0' : letter - 'a' + 10);
  }
  return unit;
}

}  // namespace reprise::runtime
