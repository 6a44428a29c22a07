// The classes of characters by which text is split into words.
#pragma once

namespace reprise::runtime {

enum class CharacterClass { kLetter, kNumber, kSpace, kOther };

/// `\p{L}`, `\p{N}`, `\s` or none of them, as the regular expressions of Hugging Face's
/// `tokenizers` library see it.
CharacterClass classify(char32_t code_point);

}  // namespace reprise::runtime
