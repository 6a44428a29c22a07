// Byte-pair encoding of one word at a time.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/tokenizer/tokenizer.h"

namespace reprise::runtime {

/// Takes O(n log n) time and bounded memory, however long a word is.
class WordMerger {
 public:
  /// Appends finished tokens to `ids`.
  WordMerger(const Tokenizer& tokenizer, std::vector<int32_t>& ids)
      : tokenizer_(tokenizer), ids_(ids) {}

  void append(std::string_view bytes);
  void endWord();

 private:
  /// A node of a linked list, at the position of its first byte.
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

  const Merge* findMerge(int32_t position) const;
  void noteCandidate(int32_t position);
  void mergeAll();
  /// Emits the tokens that start among the first `count` pending bytes.
  void emit(size_t count);

  const Tokenizer& tokenizer_;
  std::vector<int32_t>& ids_;
  /// The ids of the word's bytes that are not yet in a token.
  std::vector<int32_t> pending_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace reprise::runtime
