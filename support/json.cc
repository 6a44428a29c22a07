// Implements json.h and json_events.h, so that the parser is compiled once.
#include "support/json.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "support/file.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise {
namespace {

using Kind = JsonValue::Kind;

/// The cause in the library's message, without its prefix or its echo of the input.
std::string_view causeOf(std::string_view message) {
  size_t start = message.find(" - ");
  if (start != std::string_view::npos) {
    message.remove_prefix(start + 3);
  } else if (start = message.find("] "); start != std::string_view::npos) {
    message.remove_prefix(start + 2);
  }
  constexpr size_t kMaxBytes = 160;
  return message.substr(0, std::min(message.find("; last read"), kMaxBytes));
}

class EventAdapter final : public nlohmann::json::json_sax_t {
 public:
  EventAdapter(std::string_view text, std::string_view file_name, const JsonVisitor& visitor)
      : text_(text), file_name_(file_name), visitor_(visitor) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return visit({.kind = Kind::kNull}); }
  bool boolean(bool value) override { return visit({.kind = Kind::kBoolean, .integer = value}); }
  bool number_integer(int64_t value) override {
    return visit({.kind = Kind::kInteger, .integer = value, .real = static_cast<double>(value)});
  }
  bool number_unsigned(uint64_t value) override {
    return value <= std::numeric_limits<int64_t>::max()
               ? number_integer(static_cast<int64_t>(value))
               : visit({.kind = Kind::kReal, .real = static_cast<double>(value)});
  }
  bool number_float(double value, const std::string&) override {
    return visit({.kind = Kind::kReal, .real = value});
  }
  bool string(std::string& value) override {
    return visit({.kind = Kind::kString, .string = value});
  }
  bool binary(binary_t&) override { return false; }  // Text has none.
  bool start_object(size_t) override { return open(Kind::kObject); }
  bool key(std::string& name) override {
    path_.back().key = name;
    return true;
  }
  bool end_object() override { return close(); }
  bool start_array(size_t) override { return open(Kind::kArray); }
  bool end_array() override { return close(); }

  bool parse_error(size_t bytes_read, const std::string&,
                   const nlohmann::json::exception& error) override {
    const std::string_view before = text_.substr(0, std::max<size_t>(bytes_read, 1) - 1);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    status_ = badInput("%s: line %d, column %d: not valid JSON: %s", file_name_,
                       std::ranges::count(before, '\n') + 1,
                       std::ranges::count_if(line, starts_character) + 1, causeOf(error.what()));
    return false;
  }

 private:
  bool visit(const JsonValue& value) {
    status_ = visitor_(path_, value);
    if (value.kind != Kind::kObject && value.kind != Kind::kArray) advance();
    return status_.ok();
  }

  bool open(Kind kind) {
    if (path_.size() == kMaxJsonDepth) {
      status_ = badInput("%s: JSON is nested more than %d levels deep", file_name_, kMaxJsonDepth);
      return false;
    }
    if (!visit({.kind = kind})) return false;
    path_.push_back({.index = kind == Kind::kArray ? 0 : -1});
    return true;
  }

  bool close() {
    path_.pop_back();
    advance();
    return true;
  }

  void advance() {
    if (!path_.empty() && path_.back().index >= 0) ++path_.back().index;
  }

  std::string_view text_;
  std::string_view file_name_;
  const JsonVisitor& visitor_;
  std::vector<JsonStep> path_;
  absl::Status status_;
};

}  // namespace

absl::Status visitJson(std::string_view text, std::string_view file_name,
                       const JsonVisitor& visitor) {
  if (const auto encoding = detectWideEncoding(text)) {
    return badInput("%s is saved as %s; save it as UTF-8", file_name, *encoding);
  }
  if (text.starts_with(kUtf8ByteOrderMark)) text.remove_prefix(kUtf8ByteOrderMark.size());
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return badInput("%s is empty, but should hold JSON", file_name);
  }
  EventAdapter adapter(text, file_name, visitor);
  nlohmann::json::sax_parse(text, &adapter);
  return adapter.status();
}

std::string jsonString(std::string_view text) {
  return nlohmann::json(text).dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

absl::StatusOr<nlohmann::json> parseJson(std::string_view text, std::string_view file_name) {
  // A first pass finds every error, so building the tree can neither throw nor run too deep.
  RETURN_IF_ERROR(
      visitJson(text, file_name, [](JsonPath, const JsonValue&) { return absl::OkStatus(); }));
  if (text.starts_with(kUtf8ByteOrderMark)) text.remove_prefix(kUtf8ByteOrderMark.size());
  // In place, since a json would also convert to a status.
  return absl::StatusOr<nlohmann::json>(absl::in_place, nlohmann::json::parse(text));
}

absl::StatusOr<nlohmann::json> readJsonFile(const std::filesystem::path& path,
                                            int64_t limit_bytes) {
  ASSIGN_OR_RETURN(const std::string text, readFile(path, limit_bytes));
  return parseJson(text, path.string());
}

}  // namespace reprise
