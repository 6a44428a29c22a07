// A schedule under edit, which knows its cost and its memory profile, and can take edits back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "passes/planner/graph.h"
#include "passes/planner/search/search_graph.h"
#include "passes/planner/search/step_list.h"

namespace reprise::planner::search {

/// A step's read or write of a value.
struct Access {
  /// The step's, repeated here because looking it up is most of the search's cache misses.
  Label label = 0;
  StepId step = 0;
  bool is_read = false;
};

/// A value is held from one access to the next if that is a read. An edit therefore changes only
/// whether the access before it frees the value, however long the lifetimes that it alters.
///
/// Outputs are paired with dying inputs greedily, so the profile may exceed that of a `Timeline`
/// where an op has several outputs of one size. It is never below it.
///
/// Edits may pass through invalid schedules; it is for the caller to end on a valid one.
class Draft {
 public:
  Draft(const SearchGraph& graph, const Schedule& schedule);

  [[nodiscard]] const SearchGraph& graph() const { return *graph_; }
  [[nodiscard]] const StepList& steps() const { return steps_; }
  [[nodiscard]] Label label(StepId step) const { return steps_[step].label; }
  [[nodiscard]] const SearchOp& opAt(StepId step) const { return graph_->op(steps_[step].op); }
  /// The cost beyond one run of every op.
  [[nodiscard]] Ticks extraTicks() const { return ticks_ - graph_->baseTicks(); }
  [[nodiscard]] Schedule schedule() const;

  /// The steps that run an op, in order.
  [[nodiscard]] std::span<const StepId> runs(OpId op) const { return runs_[op]; }
  /// The ops that run more than once, in no particular order.
  [[nodiscard]] std::span<const OpId> repeatedOps() const { return repeated_ops_; }
  /// In order. `StepList::kEnd` reads the results.
  [[nodiscard]] std::span<const Access> accesses(ValueId value) const { return accesses_[value]; }
  /// The accesses to a value from `position` on.
  [[nodiscard]] std::span<const Access> accessesFrom(ValueId value, Label position) const {
    return accesses(value).subspan(countBefore(value, position));
  }
  /// Whether the next access to a value, from `position` on, is a read.
  [[nodiscard]] bool isHeld(ValueId value, Label position) const {
    const std::span<const Access> later = accessesFrom(value, position);
    return !later.empty() && later.front().is_read;
  }
  [[nodiscard]] int countBefore(ValueId value, Label position) const {
    const auto is_before = [&](const Access& access) { return access.label < position; };
    return static_cast<int>(std::ranges::partition_point(accesses_[value], is_before) -
                            accesses_[value].begin());
  }

  /// Runs `ops` just before the step `next`.
  void insert(std::span<const OpId> ops, StepId next);
  void remove(StepId step);
  /// Removes the steps that the edits have left with no reader, unless they are an op's only run.
  void dropDeadSteps();
  /// Makes the edits so far final.
  void commit() { journal_.clear(); }
  /// The number of edits since the last commit.
  [[nodiscard]] size_t editCount() const { return journal_.size(); }
  /// Takes back all but the first so many of those.
  void rollBack(size_t edit_count);

  void setTarget(int64_t bytes) { steps_.setTarget(bytes); }
  void relabel();
  int64_t measurePeakBytes() { return steps_.measurePeakBytes(); }
  Load measure() { return steps_.measure(); }
  double takeAreaByteSteps() { return steps_.takeAreaByteSteps(); }

  /// A count of elementary operations, roughly in proportion to the time that they took.
  [[nodiscard]] int64_t work() const { return work_ + steps_.work(); }
  /// Counts the work of reading the draft, which it cannot see itself.
  void charge(int64_t work) { work_ += work; }

 private:
  /// An insertion of `step`, or a removal of a run of `removed_op` from just before `step`.
  struct Edit {
    StepId step = 0;
    OpId removed_op = kNoOp;
    Label removed_label = 0;
  };

  Label makeRoom(StepId next, int followers);
  StepId link(OpId id, StepId next, Label position);
  void unlink(StepId step);
  void addAccess(ValueId value, Access access);
  void removeAccess(ValueId value, StepId step);
  void setHeldAfter(ValueId value, Access access, bool is_held);
  void updateRise(StepId step);
  [[nodiscard]] bool isDead(StepId step) const;

  const SearchGraph* graph_;
  StepList steps_;
  std::vector<std::vector<StepId>> runs_;
  std::vector<OpId> repeated_ops_;
  /// By op that is repeated: its place in `repeated_ops_`.
  std::vector<int> repeated_place_;
  std::vector<std::vector<Access>> accesses_;
  Ticks ticks_ = 0;
  std::vector<Edit> journal_;
  /// The ops of which a run may have lost its last reader.
  std::vector<OpId> suspects_;
  /// Scratch for `updateRise`.
  std::vector<ValueId> paired_;
  int64_t work_ = 0;
};

}  // namespace reprise::planner::search
