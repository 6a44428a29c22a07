#include "passes/planner/bounds/extra_cost.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "passes/planner/bounds/moment.h"
#include "passes/planner/bounds/moment_bound.h"
#include "passes/planner/bounds/pivots.h"
#include "passes/planner/graph_index.h"

namespace reprise::planner {
namespace {

/// What ranking the pivots takes.
constexpr int64_t kRankingStepsPerOp = 50;
/// Telling cases apart keeps every case in memory, and gains little where values are many.
constexpr int64_t kMostBranchingSteps = 200'000'000;

double tightenAndSpend(MomentBounder& bounder, Cases cases, WorkMeter& work) {
  WorkMeter share(work, std::min(work.stepsLeft() / 3, kMostBranchingSteps));
  return bounder.tightenAndSpend(std::move(cases), share);
}

/// The graph of an op and all that it depends on. Other values become residents that nothing reads.
Graph ancestryOf(const GraphIndex& index, OpId last) {
  Graph ancestry = {.values = index.graph().values,
                    .alignment_bytes = index.graph().alignment_bytes};
  std::vector<bool> is_needed(last + 1);
  is_needed[last] = true;
  for (OpId id = last; id >= 0; --id) {
    if (!is_needed[id]) continue;
    for (const ValueId input : ancestry.ops.emplace_back(index.op(id)).inputs) {
      if (!index.isResident(input)) is_needed[index.producer(input)] = true;
    }
  }
  std::ranges::reverse(ancestry.ops);
  return ancestry;
}

class ExtraCostBound {
 public:
  ExtraCostBound(const Graph& graph, const ExtraCostProblem& problem)
      : problem_(problem), index_(graph), rules_(index_, problem.keeps_order), ranking_(index_) {
    for (const Op& op : graph.ops) {
      costs_.push_back(static_cast<int64_t>(op.cost / problem.cost_unit));
    }
  }

  /// An op that two moments repeat may be repeated only once, so each moment's bound is left only
  /// the part of an op's cost that those before it have not used.
  double sumOverMoments(WorkMeter& work) const {
    MomentBounder bounder(rules_, costs_, problem_.limit_bytes);
    // By pivot: the most that it can still prove. Costs only fall, so this stays true.
    std::vector<double> ceilings(ranking_.pivotCount(), std::numeric_limits<double>::infinity());
    double total = 0;
    while (!work.isSpent()) {
      WorkMeter share(work, work.stepsLeft() / 2);
      Cases best = takeBestMoment(bounder, ceilings, share);
      if (best.front().cost < 1) break;
      total += tightenAndSpend(bounder, std::move(best), work);
    }
    return total;
  }

  /// Runs after a pivot's first run and runs before it are different runs, so their bounds add up
  /// in full. Up to the pivot, a schedule holds a schedule of the pivot's ancestry.
  double sumAroundLateMoment(WorkMeter& work) const {
    MomentBounder bounder(rules_, costs_, problem_.limit_bytes);
    Cases best(1);
    for (const OpId pivot : ranking_.lateOps(problem_.limit_bytes)) {
      WorkMeter share(work, work.stepsLeft() / 4);
      Cases cases = bounder.relax(ranking_.opsOf(pivot), best.front(), share);
      if (cases.front().cost > best.front().cost) best = std::move(cases);
    }
    if (best.front().cost < 1) return 0;
    const Graph ancestry = ancestryOf(index_, best.front().pivot);
    const double after = tightenAndSpend(bounder, std::move(best), work);
    return after + ExtraCostBound(ancestry, problem_).sumOverMoments(work);
  }

 private:
  /// Also sets the ceiling of the pivot that it takes to 0.
  Cases takeBestMoment(const MomentBounder& bounder, std::vector<double>& ceilings,
                       WorkMeter& work) const {
    Cases best(1);
    std::optional<PivotId> taken;
    for (bool has_improved = true; std::exchange(has_improved, false) && !work.isSpent();) {
      work.charge(kRankingStepsPerOp * index_.opCount());
      for (const PivotId pivot : ranking_.rank(droppedOps(best.front()), problem_.limit_bytes)) {
        if (ceilings[pivot] <= best.front().cost) continue;
        // Many cases prove nothing until the last is done, so they must leave work for others.
        const std::vector<OpId>& ops = ranking_.opsOf(pivot);
        WorkMeter share(work, work.stepsLeft() / (ops.size() > 1 ? 2 : 1));
        Cases cases = bounder.relax(ops, best.front(), share);
        if (!work.isSpent()) ceilings[pivot] = ceilingOf(cases.front(), best.front());
        has_improved = cases.front().cost > best.front().cost;
        if (has_improved) {
          best = std::move(cases);
          taken = pivot;
        }
        if (has_improved || work.isSpent()) break;
      }
    }
    if (taken) ceilings[*taken] = 0;
    return best;
  }

  static double ceilingOf(const MomentBound& bound, const MomentBound& rival) {
    const double ceiling = std::max(bound.cost, rival.cost);
    return bound.fitting ? std::min(ceiling, static_cast<double>(bound.fitting->cost)) : ceiling;
  }

  /// Ops that can be repeated for no more than `best` proves. A better moment is one that is too
  /// full even without their outputs.
  [[nodiscard]] std::vector<bool> droppedOps(const MomentBound& best) const {
    std::vector<bool> is_dropped(index_.opCount());
    for (OpId id = 0; id < index_.opCount(); ++id) {
      is_dropped[id] = best.too_large && best.too_large->holds[rules_.runsLater(id)] &&
                       !best.too_large->holds[MomentRules::isPending(id)];
    }
    return is_dropped;
  }

  ExtraCostProblem problem_;
  GraphIndex index_;
  MomentRules rules_;
  PivotRanking ranking_;
  /// By op, in units.
  std::vector<int64_t> costs_;
};

}  // namespace

double leastExtraUnits(const Graph& graph, const ExtraCostProblem& problem, WorkMeter& work) {
  const ExtraCostBound bound(graph, problem);
  WorkMeter share(work, work.stepsLeft() / 2);
  const double around_late_moment = bound.sumAroundLateMoment(share);
  return std::max(around_late_moment, bound.sumOverMoments(work));
}

}  // namespace reprise::planner
