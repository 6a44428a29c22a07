// The solver gathers schedules that do not depend on the budget, then takes the cheapest one whose
// packed arena fits. The guarantees of solver.h follow from that, and so does the rule that a
// larger budget never gives a costlier plan. Only a plan that is not packed is polished further.
#include "passes/planner/search_solver.h"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

#include "passes/planner/graph_index.h"
#include "passes/planner/ordering.h"
#include "passes/planner/placement.h"
#include "passes/planner/ranking.h"
#include "passes/planner/search/exploration.h"
#include "passes/planner/timeline.h"

namespace reprise::planner {
namespace {

/// How many of the search's lowest schedules are packed to find the smallest plan.
constexpr int kMaxLowestPacked = 4;
/// They are the slowest to pack, so no more is tried for a gain below this part of the arena.
constexpr int64_t kLeastGainDivisor = 200;

/// How long each stage of the search takes. A core does 30 to 200 million units a second, the fewer
/// the larger the graph.
struct Workload {
  int64_t descent = 0;
  int64_t refinement = 0;
  int64_t polish = 0;
};

/// Work grows with the square of the op count up to a full allowance, and slowly from there. A
/// small graph that is packed is a small model, whose planning must not outlast its compilation.
/// One that is not packed reaches the allowance sooner, and unless it is large, gets as much again.
Workload workloadOf(int op_count, const SearchOptions& options) {
  constexpr double kFullWork = 110e6;
  constexpr double kWorkPerOp = 14e3;
  constexpr double kLargeOpCount = 2000;
  constexpr double kMaxWork = 1e17;
  const double full_op_count = options.packs ? 600 : 100;
  const double share = std::min(op_count / full_op_count, 1.0);
  const double allowance = kFullWork * share * share;
  const double linear_work = kWorkPerOp * op_count;
  const auto mix = [&](double allowance_share, double linear_share) {
    const double work = allowance_share * allowance + linear_share * linear_work;
    return static_cast<int64_t>(std::min(options.effort * work, kMaxWork));
  };
  if (options.packs) return {.descent = mix(0.25, 0.5), .refinement = mix(0.75, 0.5)};
  const double extra = std::min(kLargeOpCount / std::max(op_count, 1), 1.0);
  return {.descent = mix(0.25 + 0.45 * extra, 0.5),
          .refinement = mix(0.3 * extra, 0),
          .polish = mix(0.75 + 0.25 * extra, 0.5)};
}

/// With clipping, all gradients wait for their norm, and dropping them means a second backward
/// pass. Such plans take twice as long to run and are slow to pack, and the floor that they give
/// is sought whatever the budget. So for a model they are part of a thorough search only.
search::Rules rulesOf(const SearchOptions& options) {
  constexpr double kThoroughEffort = 2;
  return {.keeps_order = options.keeps_order,
          .evicts_gradients = !options.packs || options.effort >= kThoroughEffort};
}

/// A schedule on offer.
struct Candidate {
  const Schedule* schedule = nullptr;
  /// What a perfect packing would take, or a little more.
  int64_t live_bytes = 0;
};

/// Turns schedules into plans. Packing is slow, so it waits until a plan is needed and is done
/// once.
class Chooser {
 public:
  Chooser(const GraphIndex& index, bool packs) : index_(index), packs_(packs) {}

  /// Offers a schedule, which must outlive this, in every choice.
  void addFixed(const Schedule& schedule) { fixed_.push_back({&schedule, liveBytes(schedule)}); }

  Plan smallest(const search::Frontier& frontier) {
    std::vector<Candidate> candidates = listCandidates(frontier, kMaxLowestPacked);
    const Plan* best = nullptr;
    for (const int id : rankBy(candidates, &Candidate::live_bytes)) {
      if (best && candidates[id].live_bytes > best->arena_bytes) break;
      if (best && id >= std::ssize(fixed_) &&
          best->arena_bytes - candidates[id].live_bytes < best->arena_bytes / kLeastGainDivisor)
        continue;
      const Plan& plan = planOf(*candidates[id].schedule);
      if (!best ||
          std::tie(plan.arena_bytes, plan.cost) < std::tie(best->arena_bytes, best->cost)) {
        best = &plan;
      }
    }
    return *best;
  }

  /// Of equally cheap plans, the smaller. A fixed schedule must fit.
  Plan cheapest(const search::Frontier& frontier, int64_t budget_bytes) {
    std::vector<Candidate> candidates = listCandidates(frontier, std::ssize(frontier.points()));
    std::erase_if(candidates, [&](const Candidate& c) { return c.live_bytes > budget_bytes; });
    // The step count keeps ops of no cost from being repeated for nothing.
    std::vector<std::tuple<double, size_t, int64_t>> expenses;
    expenses.reserve(candidates.size());
    for (const auto& [schedule, live_bytes] : candidates) {
      expenses.emplace_back(index_.cost(*schedule), schedule->size(), live_bytes);
    }
    const Plan* best = nullptr;
    for (const int id : rankBy(expenses, std::identity())) {
      const auto [cost, steps, live_bytes] = expenses[id];
      if (best && (cost > best->cost || steps > best->steps.size() || live_bytes > budget_bytes))
        break;
      if (const Plan& plan = planOf(*candidates[id].schedule); plan.arena_bytes <= budget_bytes) {
        best = &plan;
        budget_bytes = plan.arena_bytes - 1;
      }
    }
    return *best;
  }

 private:
  [[nodiscard]] int64_t liveBytes(const Schedule& schedule) const {
    return index_.residentBytes() + Timeline(index_, schedule).peakBytes();
  }

  /// The fixed schedules, and so many of the frontier's lowest.
  [[nodiscard]] std::vector<Candidate> listCandidates(const search::Frontier& frontier,
                                                      int64_t count) const {
    std::vector<Candidate> candidates = fixed_;
    for (const search::FrontierPoint& point : frontier.points()) {
      if (count-- == 0) break;
      candidates.push_back({&point.schedule, index_.residentBytes() + point.peak_bytes});
    }
    return candidates;
  }

  const Plan& planOf(const Schedule& schedule) {
    const auto [entry, is_new] = plans_.try_emplace(schedule);
    Plan& plan = entry->second;
    if (!is_new) return plan;
    if (packs_) return plan = place(index_.graph(), schedule);
    plan = {.arena_bytes = liveBytes(schedule), .cost = index_.cost(schedule)};
    for (const OpId id : schedule) plan.steps.push_back({.op = id});
    return plan;
  }

  const GraphIndex& index_;
  bool packs_;
  std::vector<Candidate> fixed_;
  std::map<Schedule, Plan> plans_;
};

}  // namespace

Solution SearchSolver::solve(const Graph& graph, std::optional<int64_t> budget_bytes) const {
  const GraphIndex index(graph);
  const search::SearchGraph search_graph(index, rulesOf(options_));
  const Workload workload = workloadOf(index.opCount(), options_);
  std::vector<Schedule> starts = options_.seeds;
  starts.push_back(baseOrder(index));
  Chooser chooser(index, options_.packs);
  for (const Schedule& start : starts) chooser.addFixed(start);

  search::Exploration exploration(search_graph, starts);
  const search::Frontier& frontier = exploration.frontier();
  exploration.descend(workload.descent);
  Solution solution = {.smallest = chooser.smallest(frontier)};
  const int64_t limit_bytes = budget_bytes.value_or(std::numeric_limits<int64_t>::max());
  if (limit_bytes < solution.smallest.arena_bytes) return solution;
  const Schedule smallest = scheduleOf(solution.smallest);
  chooser.addFixed(smallest);

  // Where nothing need be repeated, more search cannot help.
  if (const search::FrontierPoint& top = frontier.points().back();
      index.residentBytes() + top.peak_bytes <= limit_bytes) {
    solution.plan = chooser.cheapest(frontier, limit_bytes);
    if (solution.plan->steps.size() == graph.ops.size()) return solution;
  }
  exploration.refine(workload.refinement);
  Schedule polished;
  if (!options_.packs) {
    polished = exploration.polish(limit_bytes - index.residentBytes(), workload.polish);
    chooser.addFixed(polished);
  }
  solution.plan = chooser.cheapest(frontier, limit_bytes);
  return solution;
}

}  // namespace reprise::planner
