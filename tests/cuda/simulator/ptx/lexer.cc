#include "tests/cuda/simulator/ptx/lexer.h"

#include <algorithm>
#include <cctype>

#include "tests/cuda/simulator/fault.h"

namespace reprise::simulator {
namespace {

bool isWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

/// The length of `text` up to and including `end`, or all of it.
size_t through(std::string_view text, std::string_view end) {
  const size_t found = text.find(end, 1);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

}  // namespace

void Lexer::skipBlanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = through(rest_, "\n");
    } else if (rest_.starts_with("/*")) {
      length = through(rest_, "*/");
    } else if (!std::isspace(static_cast<unsigned char>(rest_[0]))) {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

void Lexer::advance() {
  skipBlanks();
  size_t length = 0;
  if (rest_.starts_with('"')) {
    length = through(rest_, "\"");
  } else {
    while (length < rest_.size() && isWordCharacter(rest_[length])) {
      // Directives may touch, as in `.reg.b32`.
      if (length > 0 && rest_[0] == '.' && rest_[length] == '.') break;
      ++length;
      if (rest_.substr(length).starts_with("::")) length += 2;
    }
  }
  token_ = rest_.substr(0, std::max<size_t>(length, 1));
  rest_.remove_prefix(token_.size());
}

std::string_view Lexer::next() {
  if (token_.empty()) unexpected("more");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) unexpected(concat("'", token, "'"));
}

void Lexer::skipLine() {
  const uint32_t line = line_;
  while (line_ == line && !token_.empty()) advance();
}

void Lexer::unexpected(std::string_view wanted) const {
  fail(CUDA_ERROR_INVALID_PTX, "PTX line ", line_, ": expected ", wanted, ", found ",
       token_.empty() ? "the end" : concat("'", token_, "'"));
}

}  // namespace reprise::simulator
