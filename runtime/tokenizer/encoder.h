// Turning text into token ids, as it streams by.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/tokenizer/splitters.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/tokenizer/word_merger.h"

namespace reprise::runtime {

/// Gives the ids of Hugging Face's `encode(text, add_special_tokens=False)`.
class Encoder {
 public:
  /// Appends ids to `ids` as they become final. The caller may empty it between calls.
  Encoder(const Tokenizer& tokenizer, std::vector<int32_t>& ids)
      : merger_(tokenizer, ids),
        words_(tokenizer, merger_),
        normalized_tokens_(tokenizer, /*normalized=*/true, words_, ids),
        raw_tokens_(tokenizer, /*normalized=*/false, normalized_tokens_, ids) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  /// Takes the next piece of a text that is valid UTF-8 as a whole.
  void append(std::string_view piece) { raw_tokens_.append(piece); }
  void finish() { raw_tokens_.endStretch(); }

 private:
  // Text flows from the last of these to the first.
  WordMerger merger_;
  WordSplitter words_;
  AddedTokenSplitter normalized_tokens_;
  AddedTokenSplitter raw_tokens_;
};

}  // namespace reprise::runtime
