#include "passes/planner/graph_file_check.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/planner/graph_index.h"
#include "passes/planner/validate.h"
#include "support/status.h"

namespace reprise::planner {
namespace {

constexpr int kMaxCycleOpsShown = 6;

/// By value. Empty if an op names a value that does not exist, or if one is produced twice.
std::vector<OpId> findProducers(const Graph& graph) {
  std::vector<OpId> producers(graph.values.size(), kNoOp);
  const auto is_unknown = [&](ValueId value) { return value >= std::ssize(producers); };
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    if (std::ranges::any_of(graph.ops[id].inputs, is_unknown)) return {};
    for (const ValueId output : graph.ops[id].outputs) {
      if (is_unknown(output) || producers[output] != kNoOp) return {};
      producers[output] = id;
    }
  }
  return producers;
}

/// Ops of which each reads an output of the next, and the last one of the first. Empty if there are
/// none such.
std::vector<OpId> findCycle(const Graph& graph, const std::vector<OpId>& producers) {
  std::vector<size_t> inputs_followed(graph.ops.size());
  std::vector<bool> is_on_path(graph.ops.size());
  std::vector<OpId> path;
  for (OpId root = 0; root < std::ssize(graph.ops); ++root) {
    for (path = {root}; !path.empty();) {
      const OpId id = path.back();
      is_on_path[id] = inputs_followed[id] < graph.ops[id].inputs.size();
      if (!is_on_path[id]) {
        path.pop_back();
      } else if (const OpId next = producers[graph.ops[id].inputs[inputs_followed[id]++]];
                 next != kNoOp) {
        if (is_on_path[next]) return {std::ranges::find(path, next), path.end()};
        path.push_back(next);
      }
    }
  }
  return {};
}

absl::Status checkOrder(const GraphFile& file) {
  const auto& [graph, names] = file;
  const std::vector<OpId> producers = findProducers(graph);
  if (producers.empty()) return absl::OkStatus();  // `validate` explains it.

  if (const std::vector<OpId> cycle = findCycle(graph, producers); !cycle.empty()) {
    std::string chain = names.describeOp(cycle[0]);
    for (int i = 1; i < std::min<int>(cycle.size(), kMaxCycleOpsShown); ++i) {
      absl::StrAppend(&chain, " needs ", names.describeOp(cycle[i]), ", which");
    }
    if (cycle.size() > kMaxCycleOpsShown) {
      absl::StrAppend(&chain, ", through ", cycle.size() - kMaxCycleOpsShown, " more,");
    }
    return badInput("the graph has a cycle, so no order can run it: %s needs %s", chain,
                    cycle.size() == 1 ? "its own output" : names.describeOp(cycle[0]));
  }
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    for (const ValueId input : graph.ops[id].inputs) {
      if (producers[input] < id) continue;
      return badInput("%s reads %s before %s produces it; list each op after those that it needs",
                      names.describeOp(id), names.describeValue(input),
                      names.describeOp(producers[input]));
    }
  }
  return absl::OkStatus();
}

/// Adds the name to each "op 3" and "value 5" in a message.
std::string addNames(std::string_view message, const GraphNames& names) {
  std::string named;
  while (!message.empty()) {
    const bool is_op = message.starts_with("op ");
    if (is_op || message.starts_with("value ")) {
      int32_t id = 0;
      const auto [end, error] = std::from_chars(message.data() + message.find(' ') + 1,
                                                message.data() + message.size(), id);
      if (error == std::errc()) {
        named += is_op ? names.describeOp(id) : names.describeValue(id);
        message.remove_prefix(end - message.data());
        continue;
      }
    }
    named += message.front();
    message.remove_prefix(1);
  }
  return named;
}

}  // namespace

absl::Status checkGraphFile(const GraphFile& file) {
  RETURN_IF_ERROR(checkOrder(file));
  const absl::Status status = validate(file.graph);
  return status.ok() ? status : badInput("%s", addNames(std::string(status.message()), file.names));
}

}  // namespace reprise::planner
