// Turning token ids back into text, one at a time.
#pragma once

#include <cstdint>
#include <string>

namespace reprise::runtime {

class Decoder {
 public:
  /// Starts a text. Some tokenizers drop the space that a text begins with, which must stay if the
  /// text continues a prompt.
  void start(bool /*continues*/) {}

  /// The whole characters that `id` completes, which may be none. Special tokens are spelled out,
  /// an id without a token gives nothing, and bytes that are not UTF-8 become U+FFFD.
  std::string append(int32_t /*id*/) { return {}; }

  /// What is left of a character that the last token did not complete.
  std::string finish() { return {}; }
};

}  // namespace reprise::runtime
