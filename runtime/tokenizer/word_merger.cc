#include "runtime/tokenizer/word_merger.h"

#include <algorithm>
#include <functional>

namespace reprise::runtime {
namespace {

// A long word is merged a window at a time. What follows a token boundary merges as if it stood
// alone, so only the window's end can be wrong, and it is merged again with the next window. To
// reach back further, an error would need a chain of merges of ever higher rank that spans the
// whole overlap; in trained vocabularies such chains span a few tokens.
constexpr size_t kWindowBytes = 16384;
constexpr size_t kOverlapBytes = 4096;

constexpr int32_t kNone = -1;

}  // namespace

void WordMerger::append(std::string_view bytes) {
  for (const char byte : bytes) {
    const int32_t id = tokenizer_.byte_ids[static_cast<uint8_t>(byte)];
    if (id != Tokenizer::kNoToken) pending_.push_back(id);
    if (pending_.size() == kWindowBytes) emit(kWindowBytes - kOverlapBytes);
  }
}

void WordMerger::endWord() {
  if (!pending_.empty()) emit(pending_.size());
}

const Merge* WordMerger::findMerge(int32_t position) const {
  if (position == kNone) return nullptr;
  const Symbol& left = symbols_[position];
  if (left.next == kNone) return nullptr;
  const auto found = tokenizer_.merges.find({left.id, symbols_[left.next].id});
  return found != tokenizer_.merges.end() ? &found->second : nullptr;
}

void WordMerger::noteCandidate(int32_t position) {
  if (const Merge* merge = findMerge(position)) {
    heap_.push_back({merge->rank, position});
    std::ranges::push_heap(heap_, std::greater());
  }
}

void WordMerger::mergeAll() {
  const auto count = static_cast<int32_t>(pending_.size());
  symbols_.clear();
  for (int32_t i = 0; i < count; ++i) {
    symbols_.push_back(
        {.id = pending_[i], .previous = i - 1, .next = i + 1 < count ? i + 1 : kNone});
  }
  for (int32_t i = 0; i < count; ++i) noteCandidate(i);

  while (!heap_.empty()) {
    std::ranges::pop_heap(heap_, std::greater());
    const auto [rank, position] = heap_.back();
    heap_.pop_back();
    const Merge* merge = findMerge(position);
    // Either side may have merged with something else since.
    if (merge == nullptr || merge->rank != rank) continue;
    Symbol& left = symbols_[position];
    left.id = merge->merged_id;
    left.next = std::exchange(symbols_[left.next].next, kNone);
    if (left.next != kNone) symbols_[left.next].previous = position;
    noteCandidate(left.previous);
    noteCandidate(position);
  }
}

void WordMerger::emit(size_t count) {
  mergeAll();
  int32_t position = 0;
  for (; position != kNone && std::cmp_less(position, count); position = symbols_[position].next) {
    ids_.push_back(symbols_[position].id);
  }
  pending_.erase(pending_.begin(),
                 position == kNone ? pending_.end() : pending_.begin() + position);
}

}  // namespace reprise::runtime
