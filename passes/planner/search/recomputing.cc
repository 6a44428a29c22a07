#include "passes/planner/search/recomputing.h"

#include <algorithm>

namespace reprise::planner::search {
namespace {

constexpr int kMaxStepsBehindUpdate = 16;
constexpr int64_t kLookUpWork = 4;

}  // namespace

Recomputer::Recomputer(Draft& draft, Dice& dice)
    : draft_(&draft), dice_(&dice), shifter_(draft), seen_by_(draft.graph().index().valueCount()) {}

bool Recomputer::evict(const Eviction& eviction) {
  if (!estimate(eviction)) return false;
  std::ranges::reverse(cone_);
  draft_->insert(cone_, eviction.next);
  if (eviction.merges) {
    for (const OpId id : cone_) {
      const std::span<const StepId> runs = draft_->runs(id);
      const auto later = std::ranges::find_if(
          runs, [&](StepId run) { return draft_->label(run) > draft_->label(eviction.next); });
      if (later != runs.end()) draft_->remove(*later);
    }
  }
  return holdUpdatesBack(eviction.next);
}

std::optional<double> Recomputer::estimate(const Eviction& eviction) {
  const SearchGraph& graph = draft_->graph();
  if (graph.isProtected(eviction.value)) return std::nullopt;
  ++cone_number_;
  cone_.clear();
  revived_ = {{graph.producer(eviction.value), eviction.value}};
  size_t best_size = 0;
  double best_ticks_per_byte = eviction.max_ticks_per_byte;
  int64_t freed_bytes = 0;
  Ticks ticks = 0;
  while (!revived_.empty() && std::ssize(cone_) < eviction.max_ops) {
    const OpId id = revived_.front().first;
    int64_t bytes = 0;
    for (; !revived_.empty() && revived_.front().first == id; revived_.pop_back()) {
      bytes += graph.bytes(revived_.front().second);
      std::ranges::pop_heap(revived_);
    }
    if (graph.op(id).once) continue;
    const bool is_kept = bytes < eviction.small_bytes || (eviction.is_blind && dice_->oneIn(3));
    if (is_kept && !cone_.empty()) continue;
    cone_.push_back(id);
    draft_->charge(2 * kLookUpWork);
    if (!isRefunded(id, eviction)) ticks += graph.op(id).ticks;
    freed_bytes += bytes - reviveInputs(id, eviction);
    if (eviction.is_blind) {
      best_size = cone_.size();
      continue;
    }
    const auto cost = static_cast<double>(ticks);
    if (freed_bytes > 0 && cost / static_cast<double>(freed_bytes) <= best_ticks_per_byte) {
      best_ticks_per_byte = cost / static_cast<double>(freed_bytes);
      best_size = cone_.size();
    }
    if (cost / static_cast<double>(graph.bytes(eviction.value)) > best_ticks_per_byte) break;
  }
  cone_.resize(best_size);
  if (cone_.empty()) return std::nullopt;
  return best_ticks_per_byte;
}

int64_t Recomputer::reviveInputs(OpId id, const Eviction& eviction) {
  const SearchGraph& graph = draft_->graph();
  int64_t bytes = 0;
  for (const ValueId input : graph.op(id).reads) {
    draft_->charge(kLookUpWork);
    if (std::exchange(seen_by_[input], cone_number_) == cone_number_) continue;
    const std::span<const Access> later = draft_->accessesFrom(input, eviction.focus);
    const bool is_at_hand = !later.empty() && (later.front().is_read ||
                                               later.front().label < draft_->label(eviction.next));
    if (is_at_hand || graph.bytes(input) == 0) continue;
    bytes += graph.bytes(input);
    revived_.emplace_back(graph.producer(input), input);
    std::ranges::push_heap(revived_);
  }
  return bytes;
}

// Whether the new run of an op takes the place of another: the next, or one that nothing has read.
bool Recomputer::isRefunded(OpId id, const Eviction& eviction) const {
  const Label position = draft_->label(eviction.next);
  if (eviction.merges && draft_->label(draft_->runs(id).back()) > position) return true;
  const SearchOp& op = draft_->graph().op(id);
  return !op.is_pinned && std::ranges::none_of(op.writes, [&](ValueId output) {
    return draft_->accesses(output)[draft_->countBefore(output, position) - 1].is_read;
  });
}

// An op must not read a resident that has been updated, so the update waits for the cone.
bool Recomputer::holdUpdatesBack(StepId next) {
  const auto is_early = [&](OpId update, OpId reader) {
    return draft_->label(draft_->runs(update).front()) < draft_->label(draft_->runs(reader).back());
  };
  bool has_moved = false;
  for (const OpId id : cone_) {
    for (const OpId update : draft_->graph().op(id).later_updates) {
      if (!is_early(update, id)) continue;
      has_moved = true;
      if (!shifter_.postpone(draft_->runs(update).front(), next, kMaxStepsBehindUpdate))
        return false;
    }
  }
  // An update takes along what reads its output, which may be a part of the cone.
  return !has_moved || std::ranges::none_of(cone_, [&](OpId id) {
    return std::ranges::any_of(draft_->graph().op(id).later_updates,
                               [&](OpId update) { return is_early(update, id); });
  });
}

}  // namespace reprise::planner::search
