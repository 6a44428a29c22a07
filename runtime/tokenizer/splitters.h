// The stages that cut streaming text into words.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tokenizer/character_class.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/tokenizer/word_merger.h"

namespace reprise::runtime {

/// Takes a stretch of valid UTF-8 in pieces, cut at any byte, and holds back only what it cannot
/// decide yet. The result does not depend on where the cuts fall.
class Splitter {
 public:
  virtual ~Splitter() = default;
  virtual void append(std::string_view text) = 0;
  /// Ends the stretch, at an added token or at the end of the text. Another may follow.
  virtual void endStretch() = 0;
};

/// Turns the leftmost, longest added tokens into ids, and passes on the stretches between them.
class AddedTokenSplitter final : public Splitter {
 public:
  /// Looks for those of the tokenizer's added tokens whose flag equals `normalized`.
  AddedTokenSplitter(const Tokenizer& tokenizer, bool normalized, Splitter& next,
                     std::vector<int32_t>& ids);

  void append(std::string_view text) override;
  void endStretch() override;

 private:
  const AddedToken* longestPrefix(std::string_view text) const;
  void split(size_t lookahead_bytes);

  /// In order of content.
  std::vector<const AddedToken*> tokens_;
  std::bitset<256> first_bytes_;
  size_t longest_bytes_ = 1;
  Splitter& next_;
  std::vector<int32_t>& ids_;
  std::string held_;
};

/// Splits by GPT-2's rule, which as a regular expression reads
///
///     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
///
/// A regular expression engine would need a whole word in memory, and has its own idea of which
/// characters are letters.
class WordSplitter final : public Splitter {
 public:
  WordSplitter(const Tokenizer& tokenizer, WordMerger& merger)
      : tokenizer_(tokenizer), merger_(merger) {}

  void append(std::string_view text) override;
  void endStretch() override;

 private:
  void split(size_t lookahead_bytes);
  /// Ends the current word unless `text` continues it, and returns how many bytes go into the
  /// word that is then open.
  size_t advance(std::string_view text);

  const Tokenizer& tokenizer_;
  WordMerger& merger_;
  bool at_start_ = true;
  /// The class of characters that would continue the current word.
  std::optional<CharacterClass> run_;
  std::string held_;
};

}  // namespace reprise::runtime
