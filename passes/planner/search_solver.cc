// The solver gathers schedules that do not depend on the budget, then takes the cheapest one whose
// packed arena fits. The guarantees of solver.h follow from that, and so does the rule that a
// larger budget never gives a costlier plan.
#include "passes/planner/search_solver.h"

#include <limits>
#include <tuple>

#include "passes/planner/eviction.h"
#include "passes/planner/graph_index.h"
#include "passes/planner/ordering.h"
#include "passes/planner/placement.h"
#include "passes/planner/pruning.h"
#include "passes/planner/ranking.h"
#include "passes/planner/timeline.h"

namespace reprise::planner {
namespace {

/// Each target is lower than the last by one part in this many, which bounds the memory that a
/// budget between two targets leaves unused.
constexpr int64_t kTargetResolution = 200;

/// A schedule on offer. Packing is the slow part, so it waits until the plan is asked for.
class Candidate {
 public:
  Candidate(const GraphIndex& index, const Timeline& timeline)
      : schedule_(timeline.schedule()),
        cost_(index.cost(schedule_)),
        least_arena_bytes_(index.residentBytes() + timeline.peakBytes()) {}

  /// What a perfect packing would take.
  [[nodiscard]] int64_t leastArenaBytes() const { return least_arena_bytes_; }
  /// Lower is better. The step count keeps ops of no cost from being repeated for nothing.
  [[nodiscard]] std::tuple<double, size_t, int64_t> expense() const {
    return {cost_, schedule_.size(), least_arena_bytes_};
  }

  void skipPacking() {
    plan_ = Plan{.arena_bytes = least_arena_bytes_, .cost = cost_};
    for (const OpId id : schedule_) plan_->steps.push_back({.op = id});
  }

  const Plan& plan(const Graph& graph) {
    if (!plan_) plan_ = place(graph, schedule_);
    return *plan_;
  }

 private:
  Schedule schedule_;
  double cost_;
  int64_t least_arena_bytes_;
  std::optional<Plan> plan_;
};

/// Evicts until nothing more helps, and adds a candidate for each target that it passes. Returns
/// the lowest peak reached.
///
/// The descent goes on from the schedule with all its evictions. Undoing them fills the steps up to
/// the target, and would leave no room for later recomputations.
int64_t descend(const GraphIndex& index, Timeline timeline, std::vector<Candidate>& candidates) {
  int64_t target_bytes = timeline.peakBytes();
  while (true) {
    while (timeline.peakBytes() <= target_bytes) {
      const Timeline pruned = undoEvictions(index, timeline, target_bytes);
      candidates.emplace_back(index, pruned);
      target_bytes = pruned.peakBytes() - pruned.peakBytes() / kTargetResolution - 1;
    }
    std::optional<Timeline> next = evictAtPeak(index, timeline);
    if (!next || next->stepCount() > kMaxStepsPerOp * index.opCount()) break;
    timeline = std::move(*next);
  }
  const int64_t floor_bytes = timeline.peakBytes();
  candidates.emplace_back(index, undoEvictions(index, std::move(timeline), floor_bytes));
  return floor_bytes;
}

const Plan& smallestPlan(const Graph& graph, std::vector<Candidate>& candidates) {
  const std::vector<int> order = rankBy(candidates, &Candidate::leastArenaBytes);
  const Plan* smallest = &candidates[order.front()].plan(graph);
  for (const int id : order) {
    Candidate& candidate = candidates[id];
    if (candidate.leastArenaBytes() > smallest->arena_bytes) break;
    const Plan& plan = candidate.plan(graph);
    if (std::tie(plan.arena_bytes, plan.cost) < std::tie(smallest->arena_bytes, smallest->cost)) {
      smallest = &plan;
    }
  }
  return *smallest;
}

std::optional<Plan> cheapestPlan(const Graph& graph, std::vector<Candidate>& candidates,
                                 int64_t budget_bytes) {
  for (const int id : rankBy(candidates, &Candidate::expense)) {
    Candidate& candidate = candidates[id];
    if (candidate.leastArenaBytes() > budget_bytes) continue;
    if (const Plan& plan = candidate.plan(graph); plan.arena_bytes <= budget_bytes) return plan;
  }
  return std::nullopt;
}

}  // namespace

Solution SearchSolver::solve(const Graph& graph, std::optional<int64_t> budget_bytes) const {
  const GraphIndex index(graph);
  std::vector<Candidate> candidates;
  int64_t floor_bytes = descend(index, Timeline(index, baseOrder(index)), candidates);
  for (const Schedule& seed : options_.seeds) {
    Timeline timeline(index, seed);
    candidates.emplace_back(index, timeline);
    // A seed that lies below the floor shows that the search was stuck, and is a way on from there.
    if (timeline.peakBytes() < floor_bytes) {
      floor_bytes = descend(index, std::move(timeline), candidates);
    }
  }

  if (!options_.packs) {
    for (Candidate& candidate : candidates) candidate.skipPacking();
  }

  Solution solution{.smallest = smallestPlan(graph, candidates)};
  solution.plan =
      cheapestPlan(graph, candidates, budget_bytes.value_or(std::numeric_limits<int64_t>::max()));
  return solution;
}

}  // namespace reprise::planner
