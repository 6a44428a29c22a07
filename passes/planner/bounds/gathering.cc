#include "passes/planner/bounds/gathering.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "passes/planner/bounds/moment.h"
#include "passes/planner/ranking.h"

namespace reprise::planner {
namespace {

/// Forgetting some values of a set can only lower the bound, so a set keeps just its largest.
constexpr size_t kMostValues = 12;
/// The work of making a set and looking it up, for each of its values.
constexpr int64_t kStepsPerValue = 20;
/// One search may take this part of the work that is left, since another may prove more.
constexpr int64_t kSearchShare = 4;
/// A search keeps every set that it has seen.
constexpr int64_t kMostSearchSteps = 50'000'000;

/// Largest first.
using ValueSet = std::vector<ValueId>;

class Gathering {
 public:
  Gathering(const GraphIndex& index, int64_t known_bytes) : index_(index), bytes_(known_bytes) {
    for (OpId id = 0; id < index.opCount(); ++id) {
      bytes_ = std::max(bytes_, footprints_.emplace_back(index, id).bytes);
      inputs_.push_back(largestOf(index.op(id).inputs));
    }
  }

  int64_t prove(WorkMeter& work) {
    std::vector<ValueSet> goals = inputs_;
    goals.push_back(largestOf(index_.graph().results));
    for (const int goal : rankBy(goals, [&](const ValueSet& set) { return -totalBytes(set); })) {
      WorkMeter share(work, std::min(work.stepsLeft() / kSearchShare, kMostSearchSteps));
      search(goals[goal], share);
    }
    return bytes_;
  }

 private:
  /// Visits sets by the fullest step on the way to them. Every path leaves the visited sets through
  /// one that waits, so the bound holds wherever the search stops.
  void search(const ValueSet& goal, WorkMeter& work) {
    // Among equals the smallest set goes first, as the likeliest to end the search.
    using Entry = std::tuple<int64_t, int64_t, ValueSet>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> waiting;
    std::set<ValueSet> visited;
    waiting.emplace(bytes_, 0, goal);
    while (!waiting.empty() && !work.isSpent()) {
      const auto [step_bytes, set_bytes, set] = waiting.top();
      waiting.pop();
      bytes_ = std::max(bytes_, step_bytes);
      // A lone value is left to the search for its op's inputs.
      if (set.size() <= 1) return;
      if (!visited.insert(set).second) continue;
      for (const ValueId last : set) {
        const OpId id = index_.producer(last);
        ValueSet before = setBefore(id, set);
        work.charge(kStepsPerValue * std::ssize(set));
        waiting.emplace(std::max(bytes_, stepBytes(id, set)), totalBytes(before), before);
      }
    }
  }

  [[nodiscard]] int64_t stepBytes(OpId id, const ValueSet& after) const {
    int64_t bytes = footprints_[id].bytes;
    for (const ValueId value : after) {
      if (!footprints_[id].includes(value)) bytes += index_.transientBytes(value);
    }
    return bytes;
  }

  [[nodiscard]] ValueSet setBefore(OpId id, ValueSet set) const {
    std::erase_if(set, [&](ValueId value) { return index_.producer(value) == id; });
    set.insert(set.end(), inputs_[id].begin(), inputs_[id].end());
    return largestOf(std::move(set));
  }

  [[nodiscard]] ValueSet largestOf(std::vector<ValueId> values) const {
    std::erase_if(values, [&](ValueId value) { return index_.transientBytes(value) == 0; });
    std::ranges::sort(values, std::greater(), [&](ValueId value) {
      return std::pair(index_.transientBytes(value), value);
    });
    values.erase(std::ranges::unique(values).begin(), values.end());
    values.resize(std::min(values.size(), kMostValues));
    return values;
  }

  [[nodiscard]] int64_t totalBytes(const ValueSet& set) const {
    int64_t bytes = 0;
    for (const ValueId value : set) bytes += index_.transientBytes(value);
    return bytes;
  }

  const GraphIndex& index_;
  /// By op.
  std::vector<Footprint> footprints_;
  std::vector<ValueSet> inputs_;
  /// The most that is proven so far.
  int64_t bytes_;
};

}  // namespace

int64_t gatheringBytes(const GraphIndex& index, int64_t known_bytes, WorkMeter& work) {
  return Gathering(index, known_bytes).prove(work);
}

}  // namespace reprise::planner
