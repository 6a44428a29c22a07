// Characters as Hugging Face's `tokenizers` library sees them. Its parts follow several versions of
// Unicode, none of which is PCRE2's or utf8proc's, and the ids depend on the differences.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace reprise::runtime {

void appendUtf8(char32_t code_point, std::string& text);

/// The start of the character that holds the byte at `offset`, which may be the text's size.
size_t characterStart(std::string_view text, size_t offset);

bool isWhiteSpace(char32_t code_point);
/// `\w`.
bool isWordCharacter(char32_t code_point);
void appendLowercase(char32_t code_point, std::string& text);

/// Whether the normal forms leave it as it is, and move nothing across it.
bool isUnknownToNormalForms(char32_t code_point);

/// What BERT's normalizer removes, strips from letters, and sets apart.
bool isBertControl(char32_t code_point);
bool isBertAccent(char32_t code_point);
bool isBertIdeograph(char32_t code_point);

/// What PCRE2 needs between brackets to match `\p{category}`; nothing unless that is a general
/// category.
std::optional<std::string> categoryClass(std::string_view category);

/// An expression for one character at which BERT splits.
std::string punctuationExpression();

/// Byte-level vocabularies spell each byte as a visible character.
char32_t spellByte(unsigned char byte);
std::optional<char> spelledByte(char32_t code_point);

}  // namespace reprise::runtime
