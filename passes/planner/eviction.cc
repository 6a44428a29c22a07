#include "passes/planner/eviction.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "passes/planner/ordering.h"
#include "passes/planner/pruning.h"

namespace reprise::planner {
namespace {

/// Enough for a few layers of a network. Longer chains are built by one eviction after another.
constexpr size_t kMaxConeOps = 64;

/// The ops that recompute an evicted value, all run just before the step that next reads it.
///
/// An input of the cone that is dead at the peak must either be kept alive across it, which eats
/// into the saving, or be recomputed too, which adds to the cost. A cone starts as the value's
/// producer and grows by the last-listed producer of such an input, so it passes through every
/// narrow cut of the graph, such as the boundary between two layers.
struct Cone {
  int step = 0;
  /// In descending order of id, so consumers come before producers.
  std::vector<OpId> ops;
  /// The inputs that would have to be kept alive across the peak.
  std::vector<ValueId> revived;
  /// The inputs, with repeats, of those ops whose earlier run the cone makes needless.
  std::vector<ValueId> cancelled_reads;
  /// Whether an op reads a resident that has been updated by `step`.
  bool delays_update = false;
  double cost = 0;
  /// At the peak, not counting `revived`.
  int64_t freed_bytes = 0;
  /// The best net saving of any smaller form of this cone, which a costlier one must beat.
  int64_t best_saved_bytes = 0;
};

/// An entry in the best-first search: a cone to try as it stands, or one to grow.
struct Lead {
  /// Bytes saved per cost. For a cone to grow, the most that growing it can be expected to reach.
  double merit = 0;
  /// Among equals a long gap wins, since it is likely to span the next peak too.
  int gap_steps = 0;
  int cone = 0;
  /// The op to grow by, or `kNoOp` to try the cone.
  OpId growth = kNoOp;

  bool operator<(const Lead& other) const {
    return std::tie(merit, gap_steps, other.cone) < std::tie(other.merit, other.gap_steps, cone);
  }
};

double merit(int64_t bytes, double cost) {
  return cost > 0 ? static_cast<double>(bytes) / cost : std::numeric_limits<double>::infinity();
}

/// Orders timelines by their peak, then by how many steps reach it.
std::pair<int64_t, int64_t> fullness(const Timeline& timeline) {
  return {timeline.peakBytes(), std::ranges::count(timeline.liveBytes(), timeline.peakBytes())};
}

class EvictionSearch {
 public:
  EvictionSearch(const GraphIndex& index, const Timeline& timeline)
      : index_(index), timeline_(timeline), peak_step_(timeline.peakStep()) {
    surveyReads();
    for (const Copy& copy : timeline.copies()) {
      if (copy.first_step >= peak_step_) break;
      if (copy.last_step > peak_step_) addRoot(copy);
    }
  }

  /// Merits are estimates from the fullest step alone, so each cone is judged on its true timeline.
  std::optional<Timeline> run() {
    const auto old_fullness = fullness(timeline_);
    while (!leads_.empty()) {
      const Lead lead = leads_.top();
      leads_.pop();
      if (lead.growth != kNoOp) {
        grow(cones_[lead.cone], lead.growth);
        if (offerTrial(lead)) continue;
      } else if (Timeline trial = apply(cones_[lead.cone]); fullness(trial) < old_fullness) {
        return trial;
      }
      offerGrowth(lead);
    }
    return std::nullopt;
  }

 private:
  void surveyReads() {
    past_reads_.assign(index_.valueCount(), 0);
    for (int step = 0; step < peak_step_; ++step) {
      const Op& op = index_.op(timeline_.schedule()[step]);
      for (const ValueId input : op.inputs) ++past_reads_[input];
      for (const ValueId output : op.outputs) past_reads_[output] = 0;
    }
    next_read_.assign(index_.valueCount(), timeline_.stepCount());
    for (int step = timeline_.stepCount() - 1; step >= peak_step_; --step) {
      for (const ValueId input : index_.op(timeline_.schedule()[step]).inputs) {
        next_read_[input] = step;
      }
    }
  }

  void addRoot(const Copy& copy) {
    const OpId producer = index_.producer(copy.value);
    const int step = next_read_[copy.value];
    if (step == peak_step_ || index_.op(producer).once || index_.transientBytes(copy.value) == 0) {
      return;
    }
    const Cone& cone = cones_.emplace_back(Cone{.step = step});
    leads_.push({.merit = merit(freedBytes(producer, step), addedCost(cone, producer)),
                 .gap_steps = step - copy.first_step,
                 .cone = static_cast<int>(cones_.size()) - 1,
                 .growth = producer});
  }

  /// Running an op again at `step` ends the old copies of all its outputs at their last read.
  [[nodiscard]] int64_t freedBytes(OpId id, int step) const {
    int64_t bytes = 0;
    for (const ValueId output : index_.op(id).outputs) {
      const Copy& copy = timeline_.copies()[timeline_.copyBefore(output, step)];
      if (copy.first_step < peak_step_ && copy.last_step >= step && next_read_[output] >= step) {
        bytes += index_.transientBytes(output);
      }
    }
    return bytes;
  }

  /// Whether adding an op to the cone leaves its earlier run with no reader, so that it only moves.
  [[nodiscard]] bool onlyMoves(const Cone& cone, OpId id) const {
    return std::ranges::all_of(index_.op(id).outputs, [&](ValueId output) {
      return next_read_[output] >= cone.step &&
             past_reads_[output] <= std::ranges::count(cone.cancelled_reads, output);
    });
  }

  [[nodiscard]] double addedCost(const Cone& cone, OpId id) const {
    return onlyMoves(cone, id) ? 0 : index_.op(id).cost;
  }

  void grow(Cone& cone, OpId id) const {
    cone.ops.push_back(id);
    cone.cost += addedCost(cone, id);
    if (onlyMoves(cone, id)) {
      std::ranges::copy(index_.op(id).inputs, std::back_inserter(cone.cancelled_reads));
    }
    cone.freed_bytes += freedBytes(id, cone.step);
    std::erase_if(cone.revived, [&](ValueId value) { return index_.producer(value) == id; });
    for (const ValueId input : index_.op(id).inputs) {
      reviveIfDead(cone, input);
      const OpId updater = index_.updater(input);
      if (updater != kNoOp && ranBefore(updater, cone.step)) {
        // The update will wait for the cone, and so will its gradient.
        cone.delays_update = true;
        for (const ValueId gradient : index_.op(updater).inputs) reviveIfDead(cone, gradient);
      }
    }
  }

  [[nodiscard]] bool ranBefore(OpId update, int step) const {
    return timeline_.copyBefore(index_.op(update).outputs.front(), step) != kNoCopy;
  }

  void reviveIfDead(Cone& cone, ValueId value) const {
    if (!index_.isTransient(value)) return;
    const Copy& copy = timeline_.copies()[timeline_.copyBefore(value, cone.step)];
    if (copy.endStep() <= peak_step_ && std::ranges::count(cone.revived, value) == 0) {
      cone.revived.push_back(value);
    }
  }

  /// Queues the cone for a trial if it saves more than each of its smaller forms did.
  bool offerTrial(Lead lead) {
    Cone& cone = cones_[lead.cone];
    int64_t saved_bytes = cone.freed_bytes;
    for (const ValueId value : cone.revived) saved_bytes -= index_.transientBytes(value);
    if (saved_bytes <= cone.best_saved_bytes) return false;
    cone.best_saved_bytes = saved_bytes;
    lead.merit = merit(saved_bytes, cone.cost);
    lead.growth = kNoOp;
    leads_.push(lead);
    return true;
  }

  /// Queues the cone to grow by the next producer of a revived value, if one can be repeated.
  void offerGrowth(Lead lead) {
    const Cone& cone = cones_[lead.cone];
    lead.growth = kNoOp;
    for (const ValueId value : cone.revived) {
      const OpId producer = index_.producer(value);
      if (producer < cone.ops.back() && !index_.op(producer).once) {
        lead.growth = std::max(lead.growth, producer);
      }
    }
    if (lead.growth == kNoOp || cone.ops.size() == kMaxConeOps) return;
    lead.merit = merit(cone.freed_bytes, cone.cost + addedCost(cone, lead.growth));
    leads_.push(lead);
  }

  [[nodiscard]] Timeline apply(const Cone& cone) const {
    Schedule schedule = timeline_.schedule();
    schedule.insert(schedule.begin() + cone.step, cone.ops.rbegin(), cone.ops.rend());
    schedule = dropDeadSteps(index_, std::move(schedule));
    if (cone.delays_update) schedule = settleUpdates(index_, schedule);
    return {index_, std::move(schedule)};
  }

  const GraphIndex& index_;
  const Timeline& timeline_;
  int peak_step_;
  /// By value: how often the steps before the peak read the copy that is the latest there.
  std::vector<int> past_reads_;
  /// By value: the first step from the peak on that reads it, or the step past the end.
  std::vector<int> next_read_;
  std::vector<Cone> cones_;
  /// At most one for each cone.
  std::priority_queue<Lead> leads_;
};

}  // namespace

std::optional<Timeline> evictAtPeak(const GraphIndex& index, const Timeline& timeline) {
  if (timeline.peakBytes() == 0) return std::nullopt;
  return EvictionSearch(index, timeline).run();
}

}  // namespace reprise::planner
