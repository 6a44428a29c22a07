#include "passes/planner/search/shifting.h"

#include <algorithm>
#include <iterator>

namespace reprise::planner::search {
namespace {

constexpr int64_t kTakeWork = 4;

}  // namespace

bool Shifter::postpone(StepId step, StepId next, int max_steps) {
  const Label destination = draft_->label(next);
  taken_ = {step};
  for (int i = 0; i < std::ssize(taken_); ++i) {
    const StepId moved = taken_[i];
    if (isPinned(moved, destination)) return false;
    for (const ValueId value : draft_->opAt(moved).writes) {
      for (const Access& access : draft_->accessesFrom(value, draft_->label(moved) + 1)) {
        if (!access.is_read || access.label >= destination) break;
        take(access.step);
        if (std::ssize(taken_) > max_steps) return false;
      }
    }
    for (const OpId update : draft_->opAt(moved).later_updates) {
      const StepId run = draft_->runs(update).front();
      if (draft_->label(run) < destination) take(run);
    }
    if (std::ssize(taken_) > max_steps) return false;
  }
  moveTaken(next);
  return true;
}

bool Shifter::advance(StepId step, StepId next, int max_steps) {
  const Label destination = draft_->label(next);
  taken_ = {step};
  for (int i = 0; i < std::ssize(taken_); ++i) {
    const StepId moved = taken_[i];
    if (isPinned(moved, destination)) return false;
    const auto take_last_run = [&](OpId id) {
      const auto is_before = [&](StepId run) { return draft_->label(run) < draft_->label(moved); };
      const StepId run = *std::prev(std::ranges::partition_point(draft_->runs(id), is_before));
      if (draft_->label(run) >= destination) take(run);
      return std::ssize(taken_) <= max_steps;
    };
    for (const ValueId value : draft_->opAt(moved).reads) {
      if (!take_last_run(draft_->graph().producer(value))) return false;
    }
    for (const OpId reader : draft_->opAt(moved).earlier_readers) {
      draft_->charge(1);
      for (const StepId run : draft_->runs(reader)) {
        if (draft_->label(run) >= destination) take(run);
        if (std::ssize(taken_) > max_steps) return false;
      }
    }
  }
  while (std::ranges::count(taken_, next) > 0) next = draft_->steps()[next].next;
  if (draft_->label(next) > draft_->label(step)) return false;
  moveTaken(next);
  return true;
}

void Shifter::take(StepId step) {
  draft_->charge(kTakeWork);
  if (std::ranges::find(taken_, step) == taken_.end()) taken_.push_back(step);
}

// A repeat that passed its op's first run would become the first run itself.
bool Shifter::isPinned(StepId step, Label destination) const {
  if (!draft_->opAt(step).is_pinned) return false;
  const StepId first_run = draft_->runs(draft_->steps()[step].op).front();
  return step == first_run || destination <= draft_->label(first_run);
}

void Shifter::moveTaken(StepId next) {
  std::ranges::sort(taken_, {}, [&](StepId step) { return draft_->label(step); });
  ops_.clear();
  for (const StepId step : taken_) {
    ops_.push_back(draft_->steps()[step].op);
    draft_->remove(step);
  }
  draft_->insert(ops_, next);
}

}  // namespace reprise::planner::search
