#include "runtime/tokenizer/vocabulary.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace reprise::runtime {

void Vocabulary::add(std::string_view spelling, int32_t id) {
  spellings_ += spelling;
  entries_.push_back({static_cast<uint32_t>(spellings_.size()), id});
  longest_bytes_ = std::max(longest_bytes_, spelling.size());
}

void Vocabulary::index() {
  slots_.assign(2 * size() + 1, kFree);
  for (uint32_t number = 0; number < size(); ++number) slots_[slotOf(spellingAt(number))] = number;
}

std::optional<int32_t> Vocabulary::find(std::string_view spelling) const {
  const uint32_t number = slots_[slotOf(spelling)];
  return number != kFree ? std::optional(idAt(number)) : std::nullopt;
}

std::string_view Vocabulary::spellingAt(size_t number) const {
  const uint32_t begin = number > 0 ? entries_[number - 1].end : 0;
  return std::string_view(spellings_).substr(begin, entries_[number].end - begin);
}

size_t Vocabulary::slotOf(std::string_view spelling) const {
  size_t slot = absl::Hash<std::string_view>()(spelling) % slots_.size();
  while (slots_[slot] != kFree && spellingAt(slots_[slot]) != spelling) {
    if (++slot == slots_.size()) slot = 0;
  }
  return slot;
}

}  // namespace reprise::runtime
