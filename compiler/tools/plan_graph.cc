#include "compiler/tools/plan_graph.h"

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "passes/planner/graph_file.h"
#include "passes/planner/graph_index.h"
#include "passes/planner/lower_bound.h"
#include "passes/planner/ordering.h"
#include "passes/planner/placement.h"
#include "passes/planner/ranking.h"
#include "passes/planner/replay.h"
#include "passes/planner/search_solver.h"
#include "support/byte_size.h"
#include "support/file.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise {
namespace {

using planner::GraphFile;
using planner::OpId;

/// Enough to hold any model's config whole.
constexpr int64_t kHeadBytes = kMebibyte;
constexpr int kMaxRecomputedOpsShown = 20;

/// A schedule that has passed the replay.
struct CheckedPlan {
  planner::Schedule schedule;
  planner::ScheduleFigures figures;
};

absl::StatusOr<CheckedPlan> check(const planner::Graph& graph, planner::Schedule schedule,
                                  std::optional<int64_t> budget_bytes) {
  const absl::StatusOr<planner::ScheduleFigures> figures = replaySchedule(graph, schedule);
  RETURN_IF_ERROR(withContext(figures.status(), "the plan is unsound"));
  if (budget_bytes && figures->peak_bytes > *budget_bytes) {
    return runFailure("the plan is unsound: it takes %d bytes, not %d", figures->peak_bytes,
                      *budget_bytes);
  }
  return CheckedPlan{std::move(schedule), *figures};
}

/// "1.42 GiB (1,524,713,390 bytes)". The last byte decides whether a budget is met.
std::string formatExactBytes(int64_t bytes) {
  const std::string exact = formatCount(bytes, "byte");
  return bytes < kKibibyte ? exact : absl::StrFormat("%s (%s)", formatBytes(bytes), exact);
}

std::string formatPercent(double percent) {
  return absl::StrFormat("%.*f %%", percent < 1 ? 2 : 1, percent);
}

absl::Status refuse(const GraphFile& file, const CheckedPlan& smallest,
                    const PlanGraphOptions& options) {
  const int64_t floor_bytes = planner::memoryLowerBound(
      file.graph, {.effort = options.effort, .keeps_order = options.keeps_order});
  const bool is_impossible = *options.budget_bytes < floor_bytes;
  std::string text = absl::StrFormat(
      "%s: a budget of %s %s: every schedule%s needs at least %s.\n", options.path.string(),
      formatExactBytes(*options.budget_bytes),
      is_impossible ? "is impossible" : "was not reached, though it is not proven impossible",
      options.keeps_order ? " in the listed order" : "", formatExactBytes(floor_bytes));
  const auto& [schedule, figures] = smallest;
  absl::StrAppendFormat(&text, "The smallest plan found needs %s", formatBytes(figures.peak_bytes));
  if (figures.peak_step >= 0) text += ", at " + file.names.describeOp(schedule[figures.peak_step]);
  absl::StrAppendFormat(&text, ". It works with --budget %d", figures.peak_bytes);
  if (!is_impossible) {
    absl::StrAppendFormat(&text,
                          "\nA higher --effort may find a smaller one, but none of more than %d "
                          "steps for each op",
                          planner::kMaxStepsPerOp);
  }
  if (options.keeps_order) text += "\nWithout --keep-order, another order may need less";
  return absl::ResourceExhaustedError(text);
}

/// The ops that run more than once, those that add the most cost first.
std::string formatRecomputation(const GraphFile& file, const std::vector<int>& runs) {
  std::vector<OpId> repeated;
  for (OpId id = 0; id < std::ssize(runs); ++id) {
    if (runs[id] > 1) repeated.push_back(id);
  }
  if (repeated.empty()) return "Recomputed   nothing\n";

  const auto extra_cost = [&](OpId id) { return (runs[id] - 1) * file.graph.ops[id].cost; };
  const std::vector<int> order =
      planner::rankBy(repeated, [&](OpId id) { return -extra_cost(id); });
  std::string text = absl::StrFormat("Recomputed   %s\n", formatCount(repeated.size(), "op"));
  const int shown = std::min<int>(order.size(), kMaxRecomputedOpsShown);
  for (int rank = 0; rank < shown; ++rank) {
    const OpId id = repeated[order[rank]];
    absl::StrAppendFormat(&text, "  %s runs %d times, which adds %.6g\n", file.names.describeOp(id),
                          runs[id], extra_cost(id));
  }
  if (shown < std::ssize(order)) {
    absl::StrAppendFormat(&text, "  and %s more; --json prints the whole schedule\n",
                          formatCount(std::ssize(order) - shown));
  }
  return text;
}

absl::StatusOr<std::string> formatReport(const GraphFile& file, const CheckedPlan& plan,
                                         double cost_bound, const PlanGraphOptions& options) {
  const planner::GraphIndex index(file.graph);
  ASSIGN_OR_RETURN(const CheckedPlan listed, check(file.graph, baseOrder(index), std::nullopt));
  const double cost = plan.figures.cost;
  std::string text =
      absl::StrFormat("Schedule     %s for %s\n", formatCount(plan.schedule.size(), "step"),
                      formatCount(index.opCount(), "op"));
  absl::StrAppendFormat(&text, "Peak memory  %s; the listed order takes %s\n",
                        formatExactBytes(plan.figures.peak_bytes),
                        formatExactBytes(listed.figures.peak_bytes));
  if (options.budget_bytes) {
    absl::StrAppendFormat(&text, "Budget       %s\n", formatExactBytes(*options.budget_bytes));
  }
  const double extra_cost = cost - listed.figures.cost;
  absl::StrAppendFormat(
      &text, "Cost         %.6g; recomputation adds %.6g, or %s\n", cost, extra_cost,
      formatPercent(extra_cost > 0 ? 100 * (extra_cost / listed.figures.cost) : 0));
  absl::StrAppendFormat(&text, "Lower bound  %.6g, so the plan is %s%s\n", cost_bound,
                        formatOptimality(cost, cost_bound),
                        options.keeps_order ? " for the listed order" : "");
  return printable(text + formatRecomputation(file, index.runCounts(plan.schedule)));
}

/// Whether text that is not even JSON looks like an attempt at a graph, in whatever encoding.
bool resemblesGraph(std::string text) {
  std::erase(text, '\0');
  std::ranges::replace(text, '\'', '"');
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  return (has(R"("values")") || has(R"("ops")")) && !has(R"("model_type")") &&
         text.find('{') < text.find('"');
}

}  // namespace

bool isGraphFile(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || path.extension() == ".mlir" ||
      path.extension() == ".onnx") {
    return false;
  }
  absl::StatusOr<File> file = File::openForReading(path);
  if (!file.ok()) return false;
  std::string head(kHeadBytes, '\0');
  head.resize(file->read(asWritableBytes(head)).value_or(0));

  int graph_keys = 0;
  bool is_config = false;
  const absl::Status status = visitJson(head, "", [&](JsonPath place, const JsonValue&) {
    if (place.size() == 1) {
      graph_keys += place[0].key == "values" || place[0].key == "ops";
      is_config |= place[0].key == "model_type";
    }
    return absl::OkStatus();
  });
  if (graph_keys == 0) return !status.ok() && resemblesGraph(std::move(head));
  // Either kind of file may have extra keys.
  return !is_config || graph_keys > 1 || std::ssize(head) == kHeadBytes;
}

absl::Status planGraphFile(const PlanGraphOptions& options) {
  ASSIGN_OR_RETURN(const GraphFile file, planner::readGraphFile(options.path));
  const planner::SearchSolver solver(
      {.effort = options.effort, .keeps_order = options.keeps_order, .packs = false});
  const planner::Solution solution = solver.solve(file.graph, options.budget_bytes);
  if (!solution.plan) {
    ASSIGN_OR_RETURN(const CheckedPlan smallest, check(file.graph, scheduleOf(solution.smallest),
                                                       solution.smallest.arena_bytes));
    return refuse(file, smallest, options);
  }
  ASSIGN_OR_RETURN(const CheckedPlan plan,
                   check(file.graph, scheduleOf(*solution.plan), options.budget_bytes));

  // A plan that repeats nothing is its own proof.
  const double cost_bound =
      plan.schedule.size() == file.graph.ops.size()
          ? plan.figures.cost
          : planner::costLowerBound(file.graph,
                                    options.budget_bytes.value_or(plan.figures.peak_bytes),
                                    {.effort = options.effort, .keeps_order = options.keeps_order});
  if (options.json) {
    std::cout << absl::StrFormat(
        "{\"schedule\": [%s], \"peak_bytes\": %d, \"cost\": %.17g, \"cost_lower_bound\": %.17g}\n",
        absl::StrJoin(plan.schedule, ", "), plan.figures.peak_bytes, plan.figures.cost, cost_bound);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string report, formatReport(file, plan, cost_bound, options));
  std::cout << report;
  return absl::OkStatus();
}

}  // namespace reprise
