#include "runtime/tokenizer/word_merger.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_format.h"
#include "runtime/tokenizer/unicode.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

// A long word is merged a window at a time. What follows a token boundary merges as if it stood
// alone, so only the window's end can be wrong, and it is merged again with the next window. To
// reach back further, an error would need a chain of merges of ever higher rank that spans the
// whole overlap; in trained vocabularies such chains span a few tokens.
constexpr size_t kWindowSymbols = 16384;
constexpr size_t kOverlapSymbols = 4096;

constexpr int32_t kNone = -1;

}  // namespace

WordMerger::WordMerger(const Vocabulary& vocabulary, const BytePairModel& model,
                       std::vector<int32_t>& ids)
    : vocabulary_(vocabulary), model_(model), ids_(ids) {
  for (char32_t code_point = 0; code_point < latin_ids_.size(); ++code_point) {
    std::string spelling;
    appendUtf8(code_point, spelling);
    latin_ids_[code_point] = vocabulary.find(spelling);
  }
  for (size_t byte = 0; model.byte_fallback && byte < byte_ids_.size(); ++byte) {
    byte_ids_[byte] = vocabulary.find(absl::StrFormat("<0x%02X>", byte));
  }
}

void WordMerger::append(std::string_view text) {
  if (word_.size() <= vocabulary_.longestBytes()) word_ += text;
  while (const std::optional<Character> character = firstCharacter(text)) {
    const std::string_view spelling = text.substr(0, character->bytes);
    text.remove_prefix(character->bytes);
    if (const std::optional<int32_t> id = character->code_point < latin_ids_.size()
                                              ? latin_ids_[character->code_point]
                                              : vocabulary_.find(spelling)) {
      pending_.push_back(*id);
      follows_unknown_ = false;
    } else {
      addUnknown(spelling);
    }
    if (pending_.size() >= kWindowSymbols) emit(kWindowSymbols - kOverlapSymbols);
  }
}

void WordMerger::addUnknown(std::string_view character) {
  const auto id_of = [&](char byte) { return byte_ids_[static_cast<uint8_t>(byte)]; };
  if (std::ranges::all_of(character, [&](char byte) { return id_of(byte).has_value(); })) {
    for (const char byte : character) pending_.push_back(*id_of(byte));
    follows_unknown_ = false;
  } else if (model_.unknown_id && !(model_.fuses_unknown && follows_unknown_)) {
    pending_.push_back(*model_.unknown_id);
    follows_unknown_ = true;
  }
}

void WordMerger::end(End /*end*/) {
  if (word_.empty()) return;
  // A word that was partly emitted is too long to be a token.
  if (const auto id = model_.keeps_known_words ? vocabulary_.find(word_) : std::nullopt) {
    ids_.push_back(*id);
    pending_.clear();
  } else if (!pending_.empty()) {
    emit(pending_.size());
  }
  word_.clear();
  follows_unknown_ = false;
}

const Merge* WordMerger::findMerge(int32_t position) const {
  if (position == kNone) return nullptr;
  const Symbol& left = symbols_[position];
  if (left.next == kNone) return nullptr;
  const auto found = model_.merges.find({left.id, symbols_[left.next].id});
  return found != model_.merges.end() ? &found->second : nullptr;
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
