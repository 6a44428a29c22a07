#include "passes/planner/search/step_list.h"

#include <algorithm>
#include <bit>

namespace reprise::planner::search {
namespace {

constexpr int kLabelBits = std::countr_zero<uint64_t>(StepList::kEndLabel);
/// A bucket holds from half this many steps to all of them when the labels are even.
constexpr unsigned kBucketSteps = 8;
/// Below every level and peak, yet safe to add to one.
constexpr int64_t kNoBytes = -(int64_t{1} << 61);

}  // namespace

StepList::StepList(OpId end_op) : entries_{{.label = -1}, {.label = kEndLabel, .op = end_op}} {
  relabel();
}

StepId StepList::lowerBound(Label label) const {
  for (auto bucket = std::max<Label>(label, 0) >> bucket_shift_; bucket < bucketCount(); ++bucket) {
    StepId step = heads_[bucket];
    if (step == kEnd) continue;
    while (entries_[step].label < label) step = entries_[step].next;
    return step;
  }
  return kEnd;
}

StepId StepList::insert(OpId op, StepId next, Label label) {
  const StepId previous = entries_[next].previous;
  if (free_ids_.empty()) {
    free_ids_.push_back(static_cast<StepId>(entries_.size()));
    entries_.emplace_back();
  }
  const StepId step = free_ids_.back();
  free_ids_.pop_back();
  entries_[step] = {.label = label, .previous = previous, .next = next, .op = op};
  entries_[previous].next = step;
  entries_[next].previous = step;
  if (bucketOf(previous) != bucketOf(step)) heads_[bucketOf(step)] = step;
  touch(step);
  ++size_;
  return step;
}

void StepList::remove(StepId step) {
  const Entry& entry = entries_[step];
  addChange(step, -entry.change_bytes);
  entries_[entry.previous].next = entry.next;
  entries_[entry.next].previous = entry.previous;
  if (StepId& head = heads_[bucketOf(step)]; head == step) {
    head = bucketOf(entry.next) == bucketOf(step) ? entry.next : kEnd;
  }
  free_ids_.push_back(step);
  --size_;
}

void StepList::relabel() {
  const unsigned bucket_count = std::bit_ceil(size_ / kBucketSteps + 1);
  bucket_shift_ = kLabelBits - std::countr_zero(bucket_count);
  heads_.assign(bucket_count, kEnd);
  nodes_.assign(2 * size_t{bucket_count}, {});
  spacing_ = kEndLabel / (size_ + 1);
  Label label = spacing_ * size_;
  for (StepId step = entries_[kEnd].previous; step != kBegin; step = entries_[step].previous) {
    entries_[step].label = label;
    heads_[bucketOf(step)] = step;
    label -= spacing_;
  }
  work_ += size_;
}

void StepList::setTarget(int64_t bytes) {
  target_bytes_ = bytes;
  for (Node& node : nodes_) node.excess = {};
}

int64_t StepList::measurePeakBytes() {
  if (nodes_[1].is_stale) refresh(1);
  return std::max<int64_t>(nodes_[1].peak_bytes, 0);
}

Load StepList::measure() {
  const int64_t peak_bytes = measurePeakBytes();
  const Excess excess = excessOf(1, 0);
  return {.peak_bytes = peak_bytes, .excess_bytes = excess.bytes, .steps_over = excess.steps_over};
}

StepId StepList::pickAtLeast(int64_t bytes, Dice& dice) const {
  int id = 1;
  while (id < bucketCount()) {
    const Node& left = nodes_[2 * id];
    const bool is_in_right = left.change_bytes + nodes_[2 * id + 1].peak_bytes >= bytes;
    const bool goes_right = is_in_right && (left.peak_bytes < bytes || dice.oneIn(2));
    if (goes_right) bytes -= left.change_bytes;
    id = 2 * id + (goes_right ? 1 : 0);
  }
  const int bucket = id - bucketCount();
  StepId picked = kEnd;
  int count = 0;
  for (StepId step = heads_[bucket]; bucketOf(step) == bucket; step = entries_[step].next) {
    if (entries_[step].rise_bytes >= bytes && dice.oneIn(++count)) picked = step;
    bytes -= entries_[step].change_bytes;
  }
  return picked;
}

void StepList::refresh(int id) {
  Node node = {.peak_bytes = kNoBytes, .is_stale = false};
  if (const int bucket = id - bucketCount(); bucket >= 0) {
    for (StepId step = heads_[bucket]; bucketOf(step) == bucket; step = entries_[step].next) {
      const int64_t live_bytes = node.change_bytes + entries_[step].rise_bytes;
      node.peak_bytes = std::max(node.peak_bytes, live_bytes);
      node.change_bytes += entries_[step].change_bytes;
      ++work_;
    }
  } else {
    const Node& left = nodes_[2 * id];
    const Node& right = nodes_[2 * id + 1];
    if (left.is_stale) refresh(2 * id);
    if (right.is_stale) refresh(2 * id + 1);
    node.change_bytes = left.change_bytes + right.change_bytes;
    node.peak_bytes = std::max(left.peak_bytes, left.change_bytes + right.peak_bytes);
    work_ += 2;
  }
  nodes_[id] = node;
}

StepList::Excess StepList::excessOf(int id, int64_t level_bytes) {
  Node& node = nodes_[id];
  if (level_bytes + node.peak_bytes <= target_bytes_) {
    return {.low_bytes = kNoBytes, .high_bytes = target_bytes_ - node.peak_bytes};
  }
  if (node.excess.low_bytes <= level_bytes && level_bytes <= node.excess.high_bytes) {
    return node.excess;
  }
  Excess excess = {.low_bytes = kNoBytes, .high_bytes = -kNoBytes};
  if (const int bucket = id - bucketCount(); bucket >= 0) {
    int64_t crossing_bytes = target_bytes_;
    for (StepId step = heads_[bucket]; bucketOf(step) == bucket; step = entries_[step].next) {
      if (const int64_t bytes = crossing_bytes - entries_[step].rise_bytes; level_bytes > bytes) {
        excess.low_bytes = std::max(excess.low_bytes, bytes + 1);
        excess.bytes -= static_cast<double>(bytes);
        ++excess.steps_over;
      } else {
        excess.high_bytes = std::min(excess.high_bytes, bytes);
      }
      crossing_bytes -= entries_[step].change_bytes;
      ++work_;
    }
  } else {
    const int64_t rise_bytes = nodes_[2 * id].change_bytes;
    excess = excessOf(2 * id, level_bytes);
    excess.add(excessOf(2 * id + 1, level_bytes + rise_bytes), rise_bytes);
    work_ += 3;
  }
  return node.excess = excess;
}

void StepList::Excess::add(const Excess& other, int64_t rise_bytes) {
  low_bytes = std::max(low_bytes, other.low_bytes - rise_bytes);
  high_bytes = std::min(high_bytes, other.high_bytes - rise_bytes);
  bytes += other.bytes + static_cast<double>(rise_bytes) * other.steps_over;
  steps_over += other.steps_over;
}

}  // namespace reprise::planner::search
