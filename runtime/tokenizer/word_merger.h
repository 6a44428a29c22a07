// Byte-pair encoding of one word at a time.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/tokenizer/stage.h"
#include "runtime/tokenizer/vocabulary.h"

namespace reprise::runtime {

struct Merge {
  /// Lower ranks merge first.
  int32_t rank;
  int32_t merged_id;
};

struct BytePairModel {
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Merge> merges;
  /// Whether a word that the vocabulary has is one token, whatever the merges would make of it.
  bool keeps_known_words = false;
  /// A character that the vocabulary lacks becomes tokens such as "<0xE2>" with `byte_fallback`,
  /// else `unknown_id`, else nothing.
  bool byte_fallback = false;
  std::optional<int32_t> unknown_id;
  /// Whether a run of unknown characters is one token.
  bool fuses_unknown = false;
};

/// Takes O(n log n) time and bounded memory, however long a word is.
class WordMerger final : public Stage {
 public:
  /// Appends finished tokens to `ids`.
  WordMerger(const Vocabulary& vocabulary, const BytePairModel& model, std::vector<int32_t>& ids);

  void append(std::string_view text) override;
  void end(End end) override;

 private:
  /// A node of a linked list, at the position of its first character.
  struct Symbol {
    int32_t id;
    int32_t previous;
    int32_t next;
  };

  /// A pair that could merge when it was noted. The lowest rank goes first, then the leftmost.
  struct Candidate {
    int32_t rank;
    int32_t position;
    auto operator<=>(const Candidate&) const = default;
  };

  void addUnknown(std::string_view character);
  const Merge* findMerge(int32_t position) const;
  void noteCandidate(int32_t position);
  void mergeAll();
  /// Emits the tokens that start among the first `count` pending ones.
  void emit(size_t count);

  const Vocabulary& vocabulary_;
  const BytePairModel& model_;
  std::vector<int32_t>& ids_;
  /// By code point. These are all that byte-level text has.
  std::array<std::optional<int32_t>, 0x180> latin_ids_;
  std::array<std::optional<int32_t>, 256> byte_ids_;

  /// Stops growing once it is longer than any token.
  std::string word_;
  bool follows_unknown_ = false;
  /// The ids of the word's characters that are not yet in a token.
  std::vector<int32_t> pending_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace reprise::runtime
