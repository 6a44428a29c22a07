// Splits PTX into words, strings and single punctuation marks.
#pragma once

#include <cstdint>
#include <string_view>

namespace reprise::simulator {

/// Dots and double colons belong to words, so `ld.shared::cta.f32` and `%tid.x` are one each.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return token_; }
  uint32_t line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// For the few directives that end with their line.
  void skipLine();

  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  void advance();
  void skipBlanks();

  std::string_view rest_;
  std::string_view token_;
  uint32_t line_ = 1;
};

}  // namespace reprise::simulator
