// Turning text into token ids, as it streams by.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/tokenizer/stage.h"
#include "runtime/tokenizer/tokenizer.h"

namespace reprise::runtime {

/// Gives the ids of Hugging Face's `encode(text, add_special_tokens=False)`.
class Encoder {
 public:
  /// Appends ids to `ids` as they become final. The caller may empty it between calls.
  Encoder(const Tokenizer& tokenizer, std::vector<int32_t>& ids);

  /// Takes more of the text, as whole characters of valid UTF-8.
  void append(std::string_view text) { stages_.front().append(text); }
  /// Ends the text. Another may follow.
  absl::Status finish() { return stages_.endText(); }

 private:
  Pipeline stages_;
};

}  // namespace reprise::runtime
