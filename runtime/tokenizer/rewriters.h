// The steps that change a piece's characters.
#pragma once

#include <string>

#include "runtime/tokenizer/stage.h"

namespace reprise::runtime {

/// Appends to `text` what the character becomes.
using CharacterRule = void (*)(char32_t code_point, std::string& text);
Step characterStep(CharacterRule rule);

/// Spells each byte as a byte-level vocabulary does.
Step byteSpellingStep();

/// NFD, NFC, NFKD or NFKC.
struct NormalForm {
  bool composes = false;
  bool is_compatibility = false;
};
Step normalFormStep(NormalForm form);

/// Goes before each piece that is not empty.
struct Prefix {
  std::string text;
  /// Not before a piece that starts with it. It must then be one character.
  bool unless_present = false;
  /// Only before a piece that starts the whole text.
  bool only_first = false;
};
Step prefixStep(Prefix prefix);

}  // namespace reprise::runtime
