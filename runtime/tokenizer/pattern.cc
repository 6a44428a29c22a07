#include "runtime/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "runtime/tokenizer/unicode.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

absl::Status refuse(std::string_view construct) { return badInput("it uses %s", quote(construct)); }

/// Rewrites an expression so that PCRE2 matches what Oniguruma would.
class Translator {
 public:
  explicit Translator(std::string_view expression) : rest_(expression) {}

  absl::StatusOr<std::string> translate() && {
    while (!rest_.empty()) RETURN_IF_ERROR(rest_.front() == '\\' ? takeEscape() : takePlain());
    return std::move(result_);
  }

 private:
  absl::Status takePlain() {
    const char character = rest_.front();
    if (in_class_) {
      if (character == '[' || rest_.starts_with("&&")) return refuse(rest_.substr(0, 2));
      in_class_ = character != ']';
    } else {
      if (character == '^' || character == '$') return refuse(rest_.substr(0, 1));
      if (rest_.starts_with("}+") || rest_.starts_with("{,")) return refuse(rest_.substr(0, 2));
      if (rest_.starts_with("(?") && rest_.find_first_of(":=!>", 2) != 2 &&
          !rest_.starts_with("(?i:")) {
        return refuse(rest_.substr(0, 4));
      }
      in_class_ = character == '[';
    }
    copy(1);
    return absl::OkStatus();
  }

  absl::Status takeEscape() {
    const char letter = rest_.size() > 1 ? rest_[1] : '\0';
    if (!absl::ascii_isalnum(letter) || std::string_view("dDfnrt").find(letter) != kNowhere) {
      copy(2);
      return absl::OkStatus();
    }
    if (rest_.starts_with("\\x{") && rest_.find('}') != kNowhere) {
      copy(rest_.find('}') + 1);
      return absl::OkStatus();
    }

    std::string_view escape = rest_.substr(0, 2);
    std::optional<std::string> members;
    bool is_negated = absl::ascii_isupper(letter);
    if (letter == 'u') {
      escape = rest_.substr(0, 6);
      members = absl::StrFormat(R"(\x{%s})", escape.substr(2));
    } else if (letter == 's' || letter == 'S') {
      // PCRE2's own has U+180E too.
      members = R"(\t-\r\x{85}\p{Z})";
    } else if (letter == 'w' || letter == 'W') {
      members = *categoryClass("L") + *categoryClass("M") + R"(\p{Alphabetic}\p{Nd}\p{Pc})";
    } else if ((letter == 'p' || letter == 'P') && rest_.find('{') == 2 &&
               rest_.find('}') != kNowhere) {
      escape = rest_.substr(0, rest_.find('}') + 1);
      members = categoryClass(escape.substr(3, escape.size() - 4));
    }
    if (in_class_ && letter == 'S') {
      members = R"(\x{180E}\S)";
      is_negated = false;
    }
    if (!members || (in_class_ && is_negated)) return refuse(escape);
    result_ += in_class_ ? *members : absl::StrFormat("[%s%s]", is_negated ? "^" : "", *members);
    rest_.remove_prefix(escape.size());
    return absl::OkStatus();
  }

  void copy(size_t bytes) {
    const std::string_view text = rest_.substr(0, bytes);
    result_ += text;
    rest_.remove_prefix(text.size());
  }

  static constexpr size_t kNowhere = std::string_view::npos;

  std::string_view rest_;
  std::string result_;
  bool in_class_ = false;
};

}  // namespace

absl::StatusOr<Pattern> Pattern::compile(std::string_view expression) {
  ASSIGN_OR_RETURN(const std::string native, Translator(expression).translate());
  return compileNative(native, PCRE2_UCP);
}

absl::StatusOr<Pattern> Pattern::literal(std::string_view text) {
  return compileNative(text, PCRE2_LITERAL);
}

absl::StatusOr<Pattern> Pattern::compileNative(std::string_view expression, uint32_t options) {
  int error = 0;
  size_t error_offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                    options | PCRE2_UTF, &error, &error_offset, /*ccontext=*/nullptr);
  if (code == nullptr) {
    std::array<PCRE2_UCHAR, 128> message = {};
    pcre2_get_error_message(error, message.data(), message.size());
    return badInput("%s", reinterpret_cast<const char*>(message.data()));
  }
  Pattern pattern;
  pattern.code_.reset(code, pcre2_code_free);
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) return badInput("it can match empty text");
  // Where this fails, as without executable memory, the interpreter gives the same matches.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
  return pattern;
}

Matcher::Matcher(Pattern pattern)
    : pattern_(std::move(pattern)),
      data_(pcre2_match_data_create(/*ovecsize=*/1, /*gcontext=*/nullptr), pcre2_match_data_free) {}

Match Matcher::find(std::string_view text, bool is_whole) {
  const int result =
      pcre2_match(pattern_.code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                  PCRE2_NO_UTF_CHECK | (is_whole ? 0 : PCRE2_PARTIAL_HARD), data_.get(),
                  /*mcontext=*/nullptr);
  const size_t* bounds = pcre2_get_ovector_pointer(data_.get());
  using enum Match::Kind;
  if (result >= 0) return {kWhole, bounds[0], bounds[1]};
  if (result == PCRE2_ERROR_PARTIAL) return {kUndecided, bounds[0], text.size()};
  return {result == PCRE2_ERROR_NOMATCH ? kNone : kFailed, text.size(), text.size()};
}

}  // namespace reprise::runtime
