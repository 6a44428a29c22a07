// Text such as "<|endoftext|>" that is one token wherever it stands.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tokenizer/stage.h"

namespace reprise::runtime {

struct AddedToken {
  std::string content;
  /// What is looked for: the content, normalized if `normalized`.
  std::string sought;
  int32_t id = -1;
  bool is_special = false;
  /// Such tokens are looked for in what the others leave, after it is normalized.
  bool normalized = false;
  /// Whether it swallows the white space before it, and after it.
  bool strips_left = false;
  bool strips_right = false;
  /// Whether it counts only where it touches no letter or digit.
  bool single_word = false;
};

/// Turns the leftmost, longest added tokens into ids, and passes on the pieces between them.
class AddedTokenSplitter final : public Stage {
 public:
  /// Looks for those of `tokens` whose flag equals `normalized`.
  AddedTokenSplitter(std::span<const AddedToken> tokens, bool normalized, Stage& next,
                     std::vector<int32_t>& ids);

  void append(std::string_view text) override;
  void end(End end) override;

 private:
  const AddedToken* longestPrefix(std::string_view text) const;
  bool touchesWord(size_t begin, size_t end) const;
  /// Deals with the tokens that start at least `lookahead_bytes` before the end of `held_`.
  void findTokens(size_t lookahead_bytes);
  /// Passes on `held_` up to this offset.
  void passOn(size_t end);

  /// In order of what is sought.
  std::vector<const AddedToken*> tokens_;
  std::bitset<256> first_bytes_;
  size_t longest_bytes_ = 1;
  Stage& next_;
  std::vector<int32_t>& ids_;

  /// Starts with the last character that was passed on, if there was one.
  std::string held_;
  /// Offsets into `held_`.
  size_t passed_ = 0;
  size_t searched_ = 0;
  bool drops_white_space_ = false;
};

}  // namespace reprise::runtime
