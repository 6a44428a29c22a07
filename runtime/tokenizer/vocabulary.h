// Token ids by spelling, in a fraction of the memory that a map of strings would take.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::runtime {

class Vocabulary {
 public:
  void add(std::string_view spelling, int32_t id);
  /// Call between the last `add` and the first `find`.
  void index();

  std::optional<int32_t> find(std::string_view spelling) const;

  /// Tokens are numbered in the order that they were added.
  size_t size() const { return entries_.size(); }
  int32_t idAt(size_t number) const { return entries_[number].id; }
  std::string_view spellingAt(size_t number) const;

  size_t longestBytes() const { return longest_bytes_; }

 private:
  static constexpr uint32_t kFree = -1;

  struct Entry {
    /// Of its spelling, which starts where the one before it ends.
    uint32_t end;
    int32_t id;
  };

  /// The slot that holds the spelling, or the free one that would.
  size_t slotOf(std::string_view spelling) const;

  std::string spellings_;
  std::deque<Entry> entries_;
  /// Numbers of entries, by hash with linear probing.
  std::vector<uint32_t> slots_;
  size_t longest_bytes_ = 0;
};

}  // namespace reprise::runtime
