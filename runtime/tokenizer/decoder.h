// Turning token ids back into text, one at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace reprise::runtime {

/// One step from a token's spelling to the bytes that it stands for.
using DecodingRule = std::function<void(std::string& token, bool starts_text)>;

class Decoder {
 public:
  using TokenVisitor = absl::FunctionRef<void(int32_t id, std::string_view spelling)>;

  /// Of two tokens with one id, the later counts.
  Decoder(int64_t id_limit, absl::FunctionRef<void(TokenVisitor)> for_each_token,
          std::vector<DecodingRule> rules);

  /// Starts a text. Some tokenizers drop the space that a text begins with, which must stay if the
  /// text continues a prompt.
  void start(bool continues);

  /// The whole characters that `id` completes, which may be none. Special tokens are spelled out,
  /// an id without a token gives nothing, and bytes that are not UTF-8 become U+FFFD.
  std::string append(int32_t id);

  /// What is left of a character that the last token did not complete.
  std::string finish();

 private:
  std::string takeCharacters(bool is_final);

  /// The spelling of an id lies between its offset and the next.
  std::vector<uint32_t> offsets_;
  std::string spellings_;
  std::vector<DecodingRule> rules_;
  bool starts_text_ = true;
  std::string held_;
};

}  // namespace reprise::runtime
