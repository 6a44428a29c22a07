#include "runtime/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

struct Range {
  char32_t first;
  char32_t last;
};

// tests/peers/test_tokenizer.py holds these tables against `tokenizers`, character by character.

// Its regular expressions follow Unicode 16, and PCRE2 10.42 knows Unicode 14.
constexpr Range kNewerLetters[] = {
    {0x1C89, 0x1C8A},   {0xA7CB, 0xA7CD},   {0xA7DA, 0xA7DC},   {0x105C0, 0x105F3},
    {0x10D4A, 0x10D65}, {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x1123F, 0x11240},
    {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5},
    {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
    {0x11F02, 0x11F02}, {0x11F04, 0x11F10}, {0x11F12, 0x11F33}, {0x1342F, 0x1342F},
    {0x13441, 0x13446}, {0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C},
    {0x18CFF, 0x18CFF}, {0x1B132, 0x1B132}, {0x1B155, 0x1B155}, {0x1DF25, 0x1DF2A},
    {0x1E030, 0x1E06D}, {0x1E4D0, 0x1E4EB}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
    {0x2B739, 0x2B739}, {0x2EBF0, 0x2EE5D}, {0x31350, 0x323AF}};
constexpr Range kNewerNumbers[] = {{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9},
                                   {0x11F50, 0x11F59}, {0x16130, 0x16139}, {0x16D70, 0x16D79},
                                   {0x1CCF0, 0x1CCF9}, {0x1D2C0, 0x1D2D3}, {0x1E4F0, 0x1E4F9},
                                   {0x1E5F1, 0x1E5FA}};
constexpr Range kNewerMarks[] = {
    {0x0897, 0x0897},   {0x0CF3, 0x0CF3},   {0x0ECE, 0x0ECE},   {0x10D69, 0x10D6D},
    {0x10EFC, 0x10EFF}, {0x11241, 0x11241}, {0x113B8, 0x113C0}, {0x113C2, 0x113C2},
    {0x113C5, 0x113C5}, {0x113C7, 0x113CA}, {0x113CC, 0x113D0}, {0x113D2, 0x113D2},
    {0x113E1, 0x113E2}, {0x11F00, 0x11F01}, {0x11F03, 0x11F03}, {0x11F34, 0x11F3A},
    {0x11F3E, 0x11F42}, {0x11F5A, 0x11F5A}, {0x13440, 0x13440}, {0x13447, 0x13455},
    {0x1611E, 0x1612F}, {0x1E08F, 0x1E08F}, {0x1E4EC, 0x1E4EF}, {0x1E5EE, 0x1E5EF}};

// Its rules for BERT follow Unicode 8. These joined their categories later.
constexpr Range kLaterPunctuation[] = {
    {0x061D, 0x061D},   {0x09FD, 0x09FD},   {0x0A76, 0x0A76},   {0x0C77, 0x0C77},
    {0x0C84, 0x0C84},   {0x1B7D, 0x1B7E},   {0x2E43, 0x2E4F},   {0x2E52, 0x2E5D},
    {0x10EAD, 0x10EAD}, {0x10F55, 0x10F59}, {0x10F86, 0x10F89}, {0x1144B, 0x1144F},
    {0x1145A, 0x1145B}, {0x1145D, 0x1145D}, {0x11660, 0x1166C}, {0x116B9, 0x116B9},
    {0x1183B, 0x1183B}, {0x11944, 0x11946}, {0x119E2, 0x119E2}, {0x11A3F, 0x11A46},
    {0x11A9A, 0x11A9C}, {0x11A9E, 0x11AA2}, {0x11C41, 0x11C45}, {0x11C70, 0x11C71},
    {0x11EF7, 0x11EF8}, {0x11FFF, 0x11FFF}, {0x12FF1, 0x12FF2}, {0x16E97, 0x16E9A},
    {0x16FE2, 0x16FE2}, {0x1E95E, 0x1E95F}};
constexpr Range kLaterFormatCharacters[] = {
    {0x0890, 0x0891}, {0x08E2, 0x08E2}, {0x110CD, 0x110CD}, {0x13430, 0x1343F}};
constexpr Range kLaterNonspacingMarks[] = {
    {0x07FD, 0x07FD},   {0x0898, 0x089F},   {0x08CA, 0x08E1},   {0x09FE, 0x09FE},
    {0x0AFA, 0x0AFF},   {0x0B55, 0x0B55},   {0x0C04, 0x0C04},   {0x0C3C, 0x0C3C},
    {0x0D00, 0x0D00},   {0x0D3B, 0x0D3C},   {0x0D81, 0x0D81},   {0x0EBA, 0x0EBA},
    {0x0ECE, 0x0ECE},   {0x180F, 0x180F},   {0x1885, 0x1886},   {0x1ABF, 0x1ACE},
    {0x1DF6, 0x1DFB},   {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},
    {0xA9BD, 0xA9BD},   {0x10D24, 0x10F85}, {0x11070, 0x11074}, {0x110C2, 0x110C2},
    {0x111C9, 0x111C9}, {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B},
    {0x11438, 0x1145E}, {0x1182F, 0x11F42}, {0x13440, 0x13455}, {0x16F4F, 0x16F4F},
    {0x16FE4, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E4EF}, {0x1E944, 0x1E94A}};

// Its normal forms follow Unicode 9. These came later, and decompose or combine.
constexpr Range kLaterNormalized[] = {
    {0x07FD, 0x07FD},   {0x0898, 0x089F},   {0x08CA, 0x08D3},   {0x09FE, 0x09FE},
    {0x0C3C, 0x0C3C},   {0x0D3B, 0x0D3C},   {0x0EBA, 0x0EBA},   {0x1715, 0x1715},
    {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFA},   {0x32FF, 0x32FF},   {0xA7F2, 0xA7F4},
    {0xA82C, 0xA82C},   {0xAB69, 0xAB69},   {0x10781, 0x107BA}, {0x10D24, 0x10D27},
    {0x10EAB, 0x10EAC}, {0x10EFD, 0x10EFF}, {0x10F46, 0x10F50}, {0x10F82, 0x10F85},
    {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x1145E, 0x1145E}, {0x11839, 0x1183A},
    {0x11930, 0x11930}, {0x11938, 0x11938}, {0x1193D, 0x1193E}, {0x11943, 0x11943},
    {0x119E0, 0x119E0}, {0x11A34, 0x11A34}, {0x11A47, 0x11A47}, {0x11A99, 0x11A99},
    {0x11D42, 0x11D42}, {0x11D44, 0x11D45}, {0x11D97, 0x11D97}, {0x11F41, 0x11F42},
    {0x16FF0, 0x16FF1}, {0x1E030, 0x1E06D}, {0x1E08F, 0x1E08F}, {0x1E130, 0x1E136},
    {0x1E2AE, 0x1E2AE}, {0x1E2EC, 0x1E2EF}, {0x1E4EC, 0x1E4EF}, {0x1F16C, 0x1F16C},
    {0x1FBF0, 0x1FBF9}};

constexpr Range kBertIdeographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                     {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                     {0x2F800, 0x2FA1F}};

// Its lower case follows Unicode 17, and utf8proc 2.8 knows Unicode 15.
struct Capitals {
  Range range;
  char32_t first_lowercase;
};
constexpr Capitals kNewerCapitals[] = {
    {{0x1C89, 0x1C89}, 0x1C8A},   {{0xA7CB, 0xA7CB}, 0x0264}, {{0xA7CC, 0xA7CC}, 0xA7CD},
    {{0xA7CE, 0xA7CE}, 0xA7CF},   {{0xA7D2, 0xA7D2}, 0xA7D3}, {{0xA7D4, 0xA7D4}, 0xA7D5},
    {{0xA7DA, 0xA7DA}, 0xA7DB},   {{0xA7DC, 0xA7DC}, 0x019B}, {{0x10D50, 0x10D65}, 0x10D70},
    {{0x16EA0, 0x16EB8}, 0x16EBB}};

bool contains(std::span<const Range> ranges, char32_t code_point) {
  const auto found = std::ranges::lower_bound(ranges, code_point, {}, &Range::last);
  return found != ranges.end() && found->first <= code_point;
}

std::string spellRanges(std::span<const Range> ranges) {
  std::string text;
  for (const Range& range : ranges) {
    absl::StrAppendFormat(&text, R"(\x{%X}-\x{%X})", uint32_t{range.first}, uint32_t{range.last});
  }
  return text;
}

/// "Lu", "Mn" and so on.
std::string_view categoryOf(char32_t code_point) {
  return {utf8proc_category_string(static_cast<utf8proc_int32_t>(code_point)), 2};
}

/// A visible Latin-1 byte stands for itself, and the others take U+0100 onward, in order.
constexpr std::array<char32_t, 256> kByteSpellings = [] {
  std::array<char32_t, 256> spellings = {};
  for (char32_t byte = 0, stand_in = 0x100; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    spellings[byte] = is_visible ? byte : stand_in++;
  }
  return spellings;
}();

}  // namespace

void appendUtf8(char32_t code_point, std::string& text) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  std::array<utf8proc_uint8_t, kMaxCharacterBytes> bytes;
  const auto count = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), count);
}

size_t characterStart(std::string_view text, size_t offset) {
  while (offset > 0 && offset < text.size() && (text[offset] & 0xC0) == 0x80) --offset;
  return offset;
}

bool isWhiteSpace(char32_t code_point) {
  return (code_point >= '\t' && code_point <= '\r') || code_point == 0x85 ||
         categoryOf(code_point).front() == 'Z';
}

bool isWordCharacter(char32_t code_point) {
  // Joiners, and letters in circles or squares.
  constexpr Range kOthers[] = {{0x200C, 0x200D},
                               {0x24B6, 0x24E9},
                               {0x1F130, 0x1F149},
                               {0x1F150, 0x1F169},
                               {0x1F170, 0x1F189}};
  const std::string_view category = categoryOf(code_point);
  return category.front() == 'L' || category.front() == 'M' || category == "Nd" ||
         category == "Nl" || category == "Pc" || contains(kOthers, code_point) ||
         contains(kNewerLetters, code_point) || contains(kNewerMarks, code_point);
}

void appendLowercase(char32_t code_point, std::string& text) {
  if (code_point == U'İ') {
    text += "i\u0307";
    return;
  }
  for (const auto& [range, first_lowercase] : kNewerCapitals) {
    if (code_point < range.first) break;
    if (code_point <= range.last) code_point = first_lowercase + (code_point - range.first);
  }
  appendUtf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code_point)), text);
}

bool isUnknownToNormalForms(char32_t code_point) { return contains(kLaterNormalized, code_point); }

bool isBertControl(char32_t code_point) {
  if (code_point == '\t' || code_point == '\n' || code_point == '\r') return false;
  const std::string_view category = categoryOf(code_point);
  return code_point == 0xFFFD || category == "Cc" || category == "Co" ||
         (category == "Cf" && !contains(kLaterFormatCharacters, code_point));
}

bool isBertAccent(char32_t code_point) {
  return code_point == 0x1734 ||
         (categoryOf(code_point) == "Mn" && !contains(kLaterNonspacingMarks, code_point));
}

bool isBertIdeograph(char32_t code_point) { return contains(kBertIdeographs, code_point); }

std::optional<std::string> categoryClass(std::string_view category) {
  if (category.empty() || category.size() > 2 || !absl::ascii_isupper(category.front())) {
    return std::nullopt;
  }
  std::span<const Range> newer;
  if (category == "L") newer = kNewerLetters;
  if (category == "N") newer = kNewerNumbers;
  if (category == "M") newer = kNewerMarks;
  return absl::StrFormat(R"(%s\p{%s})", spellRanges(newer), category);
}

std::string punctuationExpression() {
  return absl::StrFormat(R"((?![%s])[!-/:-@\[-`{-~\p{P}\x{166D}\x{111C9}])",
                         spellRanges(kLaterPunctuation));
}

char32_t spellByte(unsigned char byte) { return kByteSpellings[byte]; }

std::optional<char> spelledByte(char32_t code_point) {
  const auto* found = std::ranges::find(kByteSpellings, code_point);
  if (found == kByteSpellings.end()) return std::nullopt;
  return static_cast<char>(found - kByteSpellings.begin());
}

}  // namespace reprise::runtime
