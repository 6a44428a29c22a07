// A sequence of steps with its memory profile, both kept current under insertion and removal.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "passes/planner/graph.h"
#include "passes/planner/search/dice.h"

namespace reprise::planner::search {

using StepId = int32_t;
/// Orders the steps. Labels are sparse, so that an insertion rarely changes those of other steps.
using Label = int64_t;

/// The memory profile against a target.
struct Load {
  int64_t peak_bytes = 0;
  /// The sum over the steps of the live bytes above the target.
  double excess_bytes = 0;
  int steps_over = 0;
};

/// A linked list whose labels also sort its steps into buckets, under a binary tree of sums and
/// maxima. An edit only marks its bucket, and `measure` visits what was marked, and those parts
/// in which a step has crossed the target.
///
/// The ids of removed steps are reused, the last first, so undoing edits in reverse restores them.
class StepList {
 public:
  /// The ends of the list, which are no steps.
  static constexpr StepId kBegin = 0;
  static constexpr StepId kEnd = 1;
  /// That of `kEnd`. Sums and differences of a few labels do not overflow.
  static constexpr Label kEndLabel = Label{1} << 60;

  struct Entry {
    Label label = 0;
    /// The live bytes after the step, less those before it.
    int64_t change_bytes = 0;
    /// The live bytes during the step, less those before it.
    int64_t rise_bytes = 0;
    StepId previous = kBegin;
    StepId next = kEnd;
    OpId op = 0;
  };

  /// `kEnd` is given `end_op`.
  explicit StepList(OpId end_op);

  [[nodiscard]] const Entry& operator[](StepId step) const { return entries_[step]; }
  [[nodiscard]] int size() const { return size_; }
  /// The first step with at least this label, or `kEnd`.
  [[nodiscard]] StepId lowerBound(Label label) const;
  /// The label of a step about this share of the way through the list.
  [[nodiscard]] Label labelAt(double share) const {
    return entries_[lowerBound(static_cast<Label>(share * kEndLabel))].label;
  }
  /// The mean distance between the labels of neighbours, as of the last relabelling.
  [[nodiscard]] Label spacing() const { return spacing_; }

  /// A label for a step just before `next`, which leaves room for `followers` between the two. If
  /// there is no such room, the label does not fit.
  [[nodiscard]] Label labelBefore(StepId next, int followers) const {
    const Label previous = entries_[entries_[next].previous].label;
    return previous + (entries_[next].label - previous) / (followers + 2);
  }
  [[nodiscard]] bool fitsBefore(Label label, StepId next) const {
    return entries_[entries_[next].previous].label < label && label < entries_[next].label;
  }
  /// Adds a step that takes no memory, with a label that fits before `next`.
  StepId insert(OpId op, StepId next, Label label);
  void remove(StepId step);
  void addChange(StepId step, int64_t bytes) {
    entries_[step].change_bytes += bytes;
    area_ -= static_cast<double>(bytes) * static_cast<double>(entries_[step].label);
    touch(step);
  }
  void setRise(StepId step, int64_t bytes) {
    entries_[step].rise_bytes = bytes;
    touch(step);
  }
  /// Spreads the labels evenly, which evens out the buckets too.
  void relabel();

  [[nodiscard]] int64_t targetBytes() const { return target_bytes_; }
  void setTarget(int64_t bytes);
  /// Takes less time than `measure`.
  int64_t measurePeakBytes();
  Load measure();
  /// A random step with at least this many live bytes. The list must be measured, and have one.
  [[nodiscard]] StepId pickAtLeast(int64_t bytes, Dice& dice) const;

  /// The growth, since the last call, of the sum over all copies of size times lifetime. Lifetimes
  /// are measured between labels, so that a new step does not lengthen those that pass it.
  double takeAreaByteSteps() { return std::exchange(area_, 0) / static_cast<double>(spacing_); }

  /// How many steps and nodes have been visited.
  [[nodiscard]] int64_t work() const { return work_; }

 private:
  /// The excess of a run of steps that is entered at any level from `low_bytes` to `high_bytes`.
  /// In that range no step crosses the target, so the excess is linear in the level.
  struct Excess {
    /// Joins that of a later run, which is entered so much higher.
    void add(const Excess& other, int64_t rise_bytes);

    int64_t low_bytes = 0;
    int64_t high_bytes = -1;
    /// At level 0.
    double bytes = 0;
    int steps_over = 0;
  };

  /// Sums up a run of steps. Bytes are counted from the level at which the run is entered.
  struct Node {
    int64_t change_bytes = 0;
    int64_t peak_bytes = 0;
    /// As last asked for.
    Excess excess;
    bool is_stale = true;
  };

  [[nodiscard]] int bucketOf(StepId step) const {
    return static_cast<int>(entries_[step].label >> bucket_shift_);
  }
  [[nodiscard]] int bucketCount() const { return static_cast<int>(heads_.size()); }
  void touch(StepId step) {
    for (int id = bucketCount() + bucketOf(step); !nodes_[id].is_stale; id /= 2) {
      nodes_[id].is_stale = true;
    }
  }
  void refresh(int id);
  Excess excessOf(int id, int64_t level_bytes);

  std::vector<Entry> entries_;
  std::vector<StepId> free_ids_;
  int size_ = 0;
  Label spacing_ = 1;
  /// In bytes times labels.
  double area_ = 0;
  /// By bucket: its first step, or `kEnd`, which lies past the last bucket.
  std::vector<StepId> heads_;
  int bucket_shift_ = 0;
  /// The root is node 1, and the buckets come last. Node 0 is always stale, which ends `touch`.
  std::vector<Node> nodes_;
  int64_t target_bytes_ = 0;
  int64_t work_ = 0;
};

}  // namespace reprise::planner::search
