#include "tests/passes/planner/random_graph.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "passes/planner/validate.h"

namespace reprise::planner {
namespace {

// Few sizes, so that many pairs of values can share storage.
constexpr std::array<int64_t, 8> kSizesBytes = {0, 4, 24, 24, 24, 64, 64, 200};
constexpr std::array<int64_t, 3> kAlignmentsBytes = {1, 16, 24};
constexpr std::array<double, 6> kCosts = {0, 0.1, 1, 1, 3.7, 20};

ValueId addValue(Graph& graph, int64_t bytes) {
  graph.values.push_back({bytes});
  return static_cast<ValueId>(graph.values.size()) - 1;
}

Op randomOp(Graph& graph, Random& random) {
  Op op = {.cost = random.pick(kCosts),
           .workspace_bytes = random.oneIn(4) ? random.pick(kSizesBytes) : 0,
           .once = random.oneIn(10)};
  const int count = static_cast<int>(graph.values.size());
  // Recent values make chains, and distant ones make lifetimes that are worth cutting.
  for (int i = random.below(5); i > 0; --i) {
    op.inputs.push_back(count - 1 - random.below(random.oneIn(3) ? count : std::min(count, 3)));
  }
  for (int i = random.oneIn(3) ? random.below(4) : 1; i > 0; --i) {
    const ValueId output = op.outputs.emplace_back(addValue(graph, random.pick(kSizesBytes)));
    for (const ValueId input : op.inputs) {
      if (graph.values[input].bytes == graph.values[output].bytes && !random.oneIn(3)) {
        op.overwrites.push_back({output, input});
      }
    }
  }
  return op;
}

/// Makes the last op the update of a resident, so that later ops may read the old or the new state.
void addUpdate(Graph& graph, ValueId resident) {
  Op& op = graph.ops.back();
  op.once = true;
  op.inputs.push_back(resident);
  op.outputs.push_back(addValue(graph, graph.values[resident].bytes));
  op.overwrites.push_back({op.outputs.back(), resident, true});
}

Graph draftGraph(Random& random) {
  Graph graph = {.alignment_bytes = random.pick(kAlignmentsBytes)};
  std::vector<ValueId> residents = {addValue(graph, random.pick(kSizesBytes))};
  for (int i = 1 + random.below(40); i > 0; --i) {
    if (random.oneIn(4)) residents.push_back(addValue(graph, random.pick(kSizesBytes)));
    graph.ops.push_back(randomOp(graph, random));
    while (!residents.empty() && random.oneIn(7)) {
      std::swap(residents[random.below(residents.size())], residents.back());
      addUpdate(graph, residents.back());
      residents.pop_back();
    }
  }
  for (int i = random.below(3); i > 0; --i) {
    graph.results.push_back(random.below(graph.values.size()));
  }
  return graph;
}

}  // namespace

Graph randomGraph(Random& random) {
  // Updates at random often wait for one another, or overwrite a result.
  while (true) {
    if (Graph graph = draftGraph(random); validate(graph).ok()) return graph;
  }
}

Schedule randomSchedule(const Graph& graph, Random& random) {
  std::vector<bool> is_available(graph.values.size(), true);
  std::vector<int> awaited_reads(graph.values.size());
  for (const Op& op : graph.ops) {
    for (const ValueId output : op.outputs) is_available[output] = false;
    for (const ValueId input : op.inputs) ++awaited_reads[input];
  }

  Schedule schedule;
  std::vector<bool> has_run(graph.ops.size());
  while (std::ranges::count(has_run, false) > 0) {
    const OpId id = random.below(graph.ops.size());
    const Op& op = graph.ops[id];
    const auto is_missing = [&](ValueId input) { return !is_available[input]; };
    const auto is_early = [&](const Overwrite& overwrite) {
      return overwrite.required &&
             awaited_reads[overwrite.input] > std::ranges::count(op.inputs, overwrite.input);
    };
    if ((has_run[id] && (op.once || !random.oneIn(8))) ||
        std::ranges::any_of(op.inputs, is_missing) ||
        std::ranges::any_of(op.overwrites, is_early)) {
      continue;
    }
    schedule.push_back(id);
    for (const ValueId input : op.inputs) awaited_reads[input] -= has_run[id] ? 0 : 1;
    for (const ValueId output : op.outputs) is_available[output] = true;
    for (const Overwrite& overwrite : op.overwrites) {
      if (overwrite.required) is_available[overwrite.input] = false;
    }
    has_run[id] = true;
  }
  return schedule;
}

}  // namespace reprise::planner
