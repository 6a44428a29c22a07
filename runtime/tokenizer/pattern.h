// The regular expressions of a tokenizer.json, which are Oniguruma's, run by PCRE2.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct pcre2_real_code_8;
struct pcre2_real_match_data_8;

namespace reprise::runtime {

/// Copies share the compiled code.
class Pattern {
 public:
  /// Refuses what the two engines would read differently, what looks behind, and what can match
  /// nothing. The message is the bare cause.
  static absl::StatusOr<Pattern> compile(std::string_view expression);
  static absl::StatusOr<Pattern> literal(std::string_view text);

 private:
  friend class Matcher;

  static absl::StatusOr<Pattern> compileNative(std::string_view expression, uint32_t options);

  std::shared_ptr<pcre2_real_code_8> code_;
};

struct Match {
  enum class Kind {
    kNone,
    kWhole,
    /// More text is needed to tell what matches from `begin` on.
    kUndecided,
    /// The engine ran out of its time or its stack.
    kFailed,
  };

  Kind kind;
  /// Both are the text's size if there is no match.
  size_t begin;
  size_t end;
};

class Matcher {
 public:
  explicit Matcher(Pattern pattern);

  /// The first match in `text`, which is valid UTF-8, and may go on unless `is_whole`.
  Match find(std::string_view text, bool is_whole);

 private:
  Pattern pattern_;
  std::unique_ptr<pcre2_real_match_data_8, void (*)(pcre2_real_match_data_8*)> data_;
};

}  // namespace reprise::runtime
