#include "passes/planner/lower_bound.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "passes/planner/graph_index.h"
#include "passes/planner/moment.h"
#include "passes/planner/moment_bound.h"
#include "passes/planner/pivots.h"

namespace reprise::planner {
namespace {

/// Work at an effort of 1. A step is about one visit to an arc.
constexpr double kBaseSteps = 2e7;
constexpr double kStepsPerOp = 1.5e4;
constexpr double kMostSteps = 1e18;
/// What ranking the pivots takes.
constexpr int64_t kRankingStepsPerOp = 50;
/// Telling cases apart keeps every case in memory, and gains little where values are many.
constexpr int64_t kMostBranchingSteps = 200'000'000;

WorkMeter allowWork(const Graph& graph, double effort) {
  const double steps = effort * (kBaseSteps + kStepsPerOp * static_cast<double>(graph.ops.size()));
  return WorkMeter(static_cast<int64_t>(std::min(steps, kMostSteps)));
}

/// Runs `task` with a meter of its own, and charges `work` for what it used.
template <typename Task>
auto withShare(WorkMeter& work, int64_t steps, Task task) {
  WorkMeter share(steps);
  auto result = task(share);
  work.charge(steps - share.stepsLeft());
  return result;
}

/// Adds up bounds from several moments. An op that two of them repeat may be repeated only once, so
/// each bound is left only the part of an op's cost that those before it have not used.
class ExtraCostBound {
 public:
  ExtraCostBound(const MomentRules& rules, std::vector<int64_t> costs, int64_t limit_bytes)
      : rules_(rules),
        ranking_(rules.index()),
        bounder_(rules, std::move(costs), limit_bytes),
        limit_bytes_(limit_bytes),
        ceilings_(rules.index().opCount(), std::numeric_limits<double>::infinity()) {}

  double sum(WorkMeter& work) {
    double total = 0;
    while (!work.isSpent()) {
      MomentBound best = withShare(work, work.stepsLeft() / 2,
                                   [&](WorkMeter& share) { return findBestMoment(share); });
      if (best.cost < 1) break;
      ceilings_[best.pivot] = 0;
      total += withShare(
          work, std::min(work.stepsLeft() / 3, kMostBranchingSteps),
          [&](WorkMeter& share) { return bounder_.tightenAndSpend(std::move(best), share); });
    }
    return total;
  }

 private:
  MomentBound findBestMoment(WorkMeter& work) {
    MomentBound best;
    for (bool has_improved = true; std::exchange(has_improved, false) && !work.isSpent();) {
      work.charge(kRankingStepsPerOp * rules_.index().opCount());
      for (const OpId pivot : ranking_.rank(droppedOps(best), limit_bytes_)) {
        if (ceilings_[pivot] <= best.cost) continue;
        MomentBound bound = bounder_.relax(pivot, best, work);
        if (!work.isSpent()) ceilings_[pivot] = ceilingOf(bound, best);
        has_improved = bound.cost > best.cost;
        if (has_improved) best = std::move(bound);
        if (has_improved || work.isSpent()) break;
      }
    }
    return best;
  }

  static double ceilingOf(const MomentBound& bound, const MomentBound& rival) {
    const double ceiling = std::max(bound.cost, rival.cost);
    return bound.fitting ? std::min(ceiling, static_cast<double>(bound.fitting->cost)) : ceiling;
  }

  /// Ops that can be repeated for no more than `best` proves. A better moment is one that is too
  /// full even without their outputs.
  std::vector<bool> droppedOps(const MomentBound& best) const {
    const GraphIndex& index = rules_.index();
    std::vector<bool> is_dropped(index.opCount());
    for (OpId id = 0; id < index.opCount(); ++id) {
      is_dropped[id] = best.too_large && best.too_large->holds[rules_.runsLater(id)] &&
                       !best.too_large->holds[MomentRules::isPending(id)];
    }
    return is_dropped;
  }

  const MomentRules& rules_;
  PivotRanking ranking_;
  MomentBounder bounder_;
  int64_t limit_bytes_;
  /// By op: the most that it can still prove as a pivot. Costs only fall, so this stays true.
  std::vector<double> ceilings_;
};

}  // namespace

double costLowerBound(const Graph& graph, int64_t budget_bytes, const BoundOptions& options) {
  double first_runs = 0;
  for (const Op& op : graph.ops) first_runs += op.cost;
  const GraphIndex index(graph);
  const double unit = first_runs / kTotalCostUnits;
  if (!std::isnormal(unit) || budget_bytes < index.residentBytes()) return first_runs;

  std::vector<int64_t> costs;
  costs.reserve(graph.ops.size());
  for (const Op& op : graph.ops) costs.push_back(static_cast<int64_t>(op.cost / unit));
  const MomentRules rules(index, options.keeps_order);
  WorkMeter work = allowWork(graph, options.effort);
  const double units =
      ExtraCostBound(rules, std::move(costs), budget_bytes - index.residentBytes()).sum(work);
  // Leaves room for the rounding of the sum of a schedule's costs.
  const double safe_units = std::max(0.0, units - std::max(1, index.opCount() / 1000));
  return std::min(first_runs + unit * safe_units, std::numeric_limits<double>::max());
}

int64_t memoryLowerBound(const Graph& graph, const BoundOptions& options) {
  const GraphIndex index(graph);
  int64_t bytes = 0;
  std::vector<bool> is_repeatable(index.opCount());
  for (OpId id = 0; id < index.opCount(); ++id) {
    bytes = std::max(bytes, Footprint(index, id).bytes);
    is_repeatable[id] = !index.op(id).once;
  }
  // Each result is in memory at the last step.
  int64_t result_bytes = 0;
  for (ValueId value = 0; value < index.valueCount(); ++value) {
    if (index.isResult(value)) result_bytes += index.transientBytes(value);
  }
  bytes = std::max(bytes, result_bytes);

  const MomentRules rules(index, options.keeps_order);
  const std::vector<int64_t> no_costs(index.opCount());
  WorkMeter work = allowWork(graph, options.effort / 4);
  for (const OpId pivot : PivotRanking(index).rank(is_repeatable, 0)) {
    if (work.isSpent()) break;
    Moment moment(rules, pivot, {}, work);
    bytes = std::max(bytes, moment.footprintBytes() + moment.minimize(no_costs, 1, work));
  }
  return index.residentBytes() + bytes;
}

}  // namespace reprise::planner
