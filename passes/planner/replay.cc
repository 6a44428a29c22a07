#include "passes/planner/replay.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"

namespace reprise::planner {
namespace {

template <typename... Parts>
absl::Status fault(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

/// Walks forwards to see that each step may run, and returns the cost.
absl::StatusOr<double> checkSteps(const Graph& graph, const Schedule& schedule) {
  std::vector<bool> exists(graph.values.size(), true);
  for (const Op& op : graph.ops) {
    for (const ValueId output : op.outputs) exists[output] = false;
  }
  std::vector<int> runs(graph.ops.size());
  for (size_t step = 0; step < schedule.size(); ++step) {
    const OpId id = schedule[step];
    if (id < 0 || id >= std::ssize(graph.ops)) return fault("step ", step, " names no op");
    const Op& op = graph.ops[id];
    if (++runs[id] > 1 && op.once) return fault("step ", step, " repeats op ", id);
    for (const ValueId input : op.inputs) {
      if (!exists[input]) return fault("step ", step, " reads value ", input, ", which is absent");
    }
    for (const ValueId output : op.outputs) exists[output] = true;
    for (const Overwrite& overwrite : op.overwrites) {
      if (overwrite.required) exists[overwrite.input] = false;
    }
  }
  double cost = 0;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    if (runs[id] == 0) return fault("op ", id, " never runs");
    cost += runs[id] * graph.ops[id].cost;
  }
  return cost;
}

/// Walks backwards: a value is live from a read back to the step that last computed it.
class Liveness {
 public:
  explicit Liveness(const Graph& graph)
      : graph_(graph), bytes_(graph.values.size()), is_live_(graph.values.size()) {
    for (const Value& value : graph.values) live_bytes_ += padded(value.bytes);
    for (const Op& op : graph.ops) {
      for (const ValueId output : op.outputs) {
        bytes_[output] = padded(graph.values[output].bytes);
        live_bytes_ -= bytes_[output];
      }
      for (const Overwrite& overwrite : op.overwrites) {
        if (overwrite.required) bytes_[overwrite.output] = 0;
      }
    }
    resident_bytes_ = live_bytes_;
    for (const ValueId result : graph.results) setLive(result, true);
  }

  int64_t residentBytes() const { return resident_bytes_; }

  /// Moves to the moment before a run of `op`, and returns the bytes in use during that run.
  int64_t stepBack(const Op& op) {
    const int64_t shared_bytes = sharedBytes(op);
    for (const ValueId output : op.outputs) setLive(output, true);
    for (const ValueId input : op.inputs) setLive(input, true);
    const int64_t step_bytes = live_bytes_ + padded(op.workspace_bytes) - shared_bytes;
    for (const ValueId output : op.outputs) setLive(output, false);
    return step_bytes;
  }

 private:
  int64_t padded(int64_t bytes) const {
    return (bytes + graph_.alignment_bytes - 1) / graph_.alignment_bytes * graph_.alignment_bytes;
  }

  void setLive(ValueId value, bool is_live) {
    if (is_live_[value] != is_live) live_bytes_ += is_live ? bytes_[value] : -bytes_[value];
    is_live_[value] = is_live;
  }

  /// What the largest pairing of outputs with dying inputs saves.
  int64_t sharedBytes(const Op& op) const {
    std::map<ValueId, ValueId> output_by_input;
    std::set<ValueId> paired_outputs;
    int64_t bytes = 0;
    for (const Overwrite& overwrite : op.overwrites) {
      if (bytes_[overwrite.output] == 0 || !paired_outputs.insert(overwrite.output).second)
        continue;
      std::set<ValueId> tried_inputs;
      if (pair(op, overwrite.output, output_by_input, tried_inputs)) {
        bytes += bytes_[overwrite.output];
      }
    }
    return bytes;
  }

  bool pair(const Op& op, ValueId output, std::map<ValueId, ValueId>& output_by_input,
            std::set<ValueId>& tried_inputs) const {
    return std::ranges::any_of(op.overwrites, [&](const Overwrite& overwrite) {
      const ValueId input = overwrite.input;
      if (overwrite.output != output || bytes_[input] == 0 || is_live_[input] ||
          !tried_inputs.insert(input).second) {
        return false;
      }
      const auto rival = output_by_input.find(input);
      if (rival != output_by_input.end() &&
          !pair(op, rival->second, output_by_input, tried_inputs)) {
        return false;
      }
      output_by_input[input] = output;
      return true;
    });
  }

  const Graph& graph_;
  /// By value: the room that it takes above the residents.
  std::vector<int64_t> bytes_;
  std::vector<bool> is_live_;
  int64_t resident_bytes_ = 0;
  int64_t live_bytes_ = 0;
};

}  // namespace

absl::StatusOr<ScheduleFigures> replaySchedule(const Graph& graph, const Schedule& schedule) {
  const absl::StatusOr<double> cost = checkSteps(graph, schedule);
  if (!cost.ok()) return cost.status();
  Liveness liveness(graph);
  ScheduleFigures figures = {.peak_bytes = liveness.residentBytes(), .cost = *cost};
  for (int step = static_cast<int>(schedule.size()) - 1; step >= 0; --step) {
    const int64_t step_bytes = liveness.stepBack(graph.ops[schedule[step]]);
    if (step_bytes < figures.peak_bytes) continue;
    figures.peak_bytes = step_bytes;
    figures.peak_step = step;
  }
  return figures;
}

}  // namespace reprise::planner
