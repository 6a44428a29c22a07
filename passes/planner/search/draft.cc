#include "passes/planner/search/draft.h"

namespace reprise::planner::search {
namespace {

/// Editing a list of accesses takes about as long as visiting this many steps.
constexpr int64_t kAccessWork = 6;

}  // namespace

Draft::Draft(const SearchGraph& graph, const Schedule& schedule)
    : graph_(&graph),
      steps_(graph.endOp()),
      runs_(graph.opCount()),
      repeated_place_(graph.opCount()),
      accesses_(graph.index().valueCount()) {
  for (const ValueId result : opAt(StepList::kEnd).reads) {
    accesses_[result].push_back(
        {.label = StepList::kEndLabel, .step = StepList::kEnd, .is_read = true});
  }
  insert(schedule, StepList::kEnd);
  relabel();
  dropDeadSteps();
  commit();
}

Schedule Draft::schedule() const {
  Schedule schedule;
  schedule.reserve(steps_.size());
  for (StepId step = steps_[StepList::kBegin].next; step != StepList::kEnd;
       step = steps_[step].next) {
    schedule.push_back(steps_[step].op);
  }
  return schedule;
}

void Draft::insert(std::span<const OpId> ops, StepId next) {
  int followers = static_cast<int>(ops.size());
  for (const OpId id : ops) {
    journal_.push_back({.step = link(id, next, makeRoom(next, --followers))});
  }
}

void Draft::remove(StepId step) {
  journal_.push_back(
      {.step = steps_[step].next, .removed_op = steps_[step].op, .removed_label = label(step)});
  unlink(step);
}

void Draft::dropDeadSteps() {
  while (!suspects_.empty()) {
    const OpId id = suspects_.back();
    suspects_.pop_back();
    const std::vector<StepId>& runs = runs_[id];
    const size_t pinned_runs = graph_->op(id).is_pinned ? 1 : 0;
    for (size_t run = runs.size(); run-- > pinned_runs && runs.size() > 1;) {
      if (isDead(runs[run])) remove(runs[run]);
    }
  }
}

void Draft::rollBack(size_t edit_count) {
  for (; journal_.size() > edit_count; journal_.pop_back()) {
    const Edit edit = journal_.back();
    if (edit.removed_op == kNoOp) {
      unlink(edit.step);
    } else {
      const bool fits = steps_.fitsBefore(edit.removed_label, edit.step);
      link(edit.removed_op, edit.step, fits ? edit.removed_label : makeRoom(edit.step, 0));
    }
  }
  suspects_.clear();
}

void Draft::relabel() {
  steps_.relabel();
  for (std::vector<Access>& list : accesses_) {
    for (Access& access : list) access.label = label(access.step);
    work_ += std::ssize(list);
  }
}

Label Draft::makeRoom(StepId next, int followers) {
  if (!steps_.fitsBefore(steps_.labelBefore(next, followers), next)) relabel();
  return steps_.labelBefore(next, followers);
}

bool Draft::isDead(StepId step) const {
  return std::ranges::none_of(opAt(step).writes,
                              [&](ValueId value) { return isHeld(value, label(step) + 1); });
}

StepId Draft::link(OpId id, StepId next, Label position) {
  const SearchOp& op = graph_->op(id);
  const StepId step = steps_.insert(id, next, position);
  std::vector<StepId>& runs = runs_[id];
  runs.insert(std::ranges::find_if(runs, [&](StepId run) { return label(run) > label(step); }),
              step);
  if (runs.size() > 1) suspects_.push_back(id);
  if (runs.size() == 2) {
    repeated_place_[id] = static_cast<int>(repeated_ops_.size());
    repeated_ops_.push_back(id);
  }
  ticks_ += op.ticks;
  steps_.addChange(step, op.output_bytes);
  for (const ValueId value : op.reads)
    addAccess(value, {.label = position, .step = step, .is_read = true});
  for (const ValueId value : op.writes)
    addAccess(value, {.label = position, .step = step, .is_read = false});
  updateRise(step);
  work_ += kAccessWork * (1 + std::ssize(op.reads) + std::ssize(op.writes));
  return step;
}

void Draft::unlink(StepId step) {
  const SearchOp& op = opAt(step);
  for (const ValueId value : op.reads) removeAccess(value, step);
  for (const ValueId value : op.writes) removeAccess(value, step);
  const OpId id = steps_[step].op;
  std::erase(runs_[id], step);
  if (runs_[id].size() == 1) {
    repeated_place_[repeated_ops_.back()] = repeated_place_[id];
    repeated_ops_[repeated_place_[id]] = repeated_ops_.back();
    repeated_ops_.pop_back();
  }
  ticks_ -= op.ticks;
  steps_.remove(step);
  work_ += kAccessWork * (1 + std::ssize(op.reads) + std::ssize(op.writes));
}

void Draft::addAccess(ValueId value, Access access) {
  std::vector<Access>& list = accesses_[value];
  const int position = countBefore(value, access.label);
  const bool is_held = position < std::ssize(list) && list[position].is_read;
  list.insert(list.begin() + position, access);
  if (!is_held) steps_.addChange(access.step, -graph_->bytes(value));
  if (position > 0 && is_held != access.is_read) {
    setHeldAfter(value, list[position - 1], access.is_read);
  }
}

void Draft::removeAccess(ValueId value, StepId step) {
  std::vector<Access>& list = accesses_[value];
  const int position = countBefore(value, label(step));
  const bool was_held = list[position].is_read;
  list.erase(list.begin() + position);
  const bool is_held = position < std::ssize(list) && list[position].is_read;
  if (position > 0 && is_held != was_held) setHeldAfter(value, list[position - 1], is_held);
}

void Draft::setHeldAfter(ValueId value, Access access, bool is_held) {
  steps_.addChange(access.step, is_held ? graph_->bytes(value) : -graph_->bytes(value));
  if (access.is_read) {
    if (!opAt(access.step).overwrites.empty()) updateRise(access.step);
  } else if (!is_held) {
    suspects_.push_back(steps_[access.step].op);
  }
}

void Draft::updateRise(StepId step) {
  const SearchOp& op = opAt(step);
  int64_t rise_bytes = op.output_bytes + op.workspace_bytes;
  paired_.clear();
  for (const Overwrite& overwrite : op.overwrites) {
    const auto is_taken = [&](ValueId value) {
      return value == overwrite.input || value == overwrite.output;
    };
    if (std::ranges::any_of(paired_, is_taken) || isHeld(overwrite.input, label(step) + 1))
      continue;
    paired_.push_back(overwrite.input);
    paired_.push_back(overwrite.output);
    rise_bytes -= graph_->bytes(overwrite.output);
  }
  steps_.setRise(step, rise_bytes);
  work_ += std::ssize(op.overwrites) * (1 + std::ssize(paired_));
}

}  // namespace reprise::planner::search
