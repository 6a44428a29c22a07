#include "tests/passes/planner/simulator.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace reprise::planner {
namespace {

using Bytes = std::vector<uint8_t>;

/// No value contains this byte.
constexpr uint8_t kPoison = 0xff;

uint64_t mix(uint64_t state, uint64_t word) { return (state ^ word) * 0x9e3779b97f4a7c15 + 1; }

Bytes compute(const Graph& graph, ValueId value, const std::vector<Bytes>& inputs) {
  uint64_t state = mix(0, value);
  for (const Bytes& input : inputs) {
    for (const uint8_t byte : input) state = mix(state, byte);
  }
  Bytes bytes(graph.values[value].bytes);
  for (uint8_t& byte : bytes) {
    state = mix(state, state >> 32);
    byte = (state >> 32) % kPoison;
  }
  return bytes;
}

std::vector<Bytes> evaluate(const Graph& graph) {
  std::vector<Bytes> contents(graph.values.size());
  for (ValueId value = 0; value < std::ssize(contents); ++value) {
    contents[value] = compute(graph, value, {});
  }
  for (const Op& op : graph.ops) {
    std::vector<Bytes> inputs(op.inputs.size());
    std::ranges::transform(op.inputs, inputs.begin(), [&](ValueId id) { return contents[id]; });
    for (const ValueId output : op.outputs) contents[output] = compute(graph, output, inputs);
  }
  return contents;
}

/// By step, and once more for the end: whether each value's current copy is still to be read.
std::vector<std::vector<bool>> findLive(const Graph& graph, const Plan& plan) {
  std::vector<bool> live(graph.values.size());
  for (size_t value = 0; value < live.size(); ++value) {
    live[value] = plan.resident_offsets[value] >= 0;
  }
  for (const Op& op : graph.ops) {
    for (const Overwrite& overwrite : op.overwrites) {
      if (!overwrite.required) continue;
      live[overwrite.input] = false;
      live[overwrite.output] = true;
    }
  }
  for (const ValueId result : graph.results) live[result] = true;

  std::vector<std::vector<bool>> live_before(plan.steps.size() + 1, live);
  for (size_t step = plan.steps.size(); step-- > 0;) {
    const Op& op = graph.ops[plan.steps[step].op];
    for (const ValueId output : op.outputs) live[output] = false;
    for (const ValueId input : op.inputs) live[input] = true;
    live_before[step] = live;
  }
  return live_before;
}

class Machine {
 public:
  Machine(const Graph& graph, const Plan& plan)
      : graph_(graph),
        expected_(evaluate(graph)),
        offsets_(plan.resident_offsets),
        arena_(plan.arena_bytes, kPoison) {
    for (ValueId value = 0; value < std::ssize(offsets_); ++value) {
      if (offsets_[value] >= 0) store(value, offsets_[value], expected_[value]);
    }
  }

  void poisonAllBut(const std::vector<bool>& live) {
    Bytes kept(arena_.size(), kPoison);
    for (ValueId value = 0; value < std::ssize(live); ++value) {
      if (!live[value] || offsets_[value] < 0) continue;
      std::ranges::copy(slice(value, offsets_[value]), kept.begin() + offsets_[value]);
    }
    arena_ = kept;
  }

  /// Behaves as badly as a kernel may: it spoils its workspace and its outputs before it reads, and
  /// its workspace again after it writes. Returns whether it read the right inputs.
  bool run(const Step& step) {
    const Op& op = graph_.ops[step.op];
    const auto spoil_workspace = [&] {
      std::fill_n(arena_.begin() + step.workspace_offset, op.workspace_bytes, kPoison);
    };
    spoil_workspace();
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      const auto is_in_place = [&](const Overwrite& overwrite) {
        return overwrite.output == op.outputs[i] &&
               offsets_[overwrite.input] == step.output_offsets[i];
      };
      if (std::ranges::none_of(op.overwrites, is_in_place)) {
        std::ranges::fill(slice(op.outputs[i], step.output_offsets[i]), kPoison);
      }
    }
    std::vector<Bytes> inputs;
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const std::span<uint8_t> bytes = slice(op.inputs[i], step.input_offsets[i]);
      if (inputs.emplace_back(bytes.begin(), bytes.end()) != expected_[op.inputs[i]]) return false;
    }
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      store(op.outputs[i], step.output_offsets[i], compute(graph_, op.outputs[i], inputs));
    }
    spoil_workspace();
    return true;
  }

  bool holds(ValueId value) {
    return offsets_[value] >= 0 &&
           std::ranges::equal(slice(value, offsets_[value]), expected_[value]);
  }

 private:
  std::span<uint8_t> slice(ValueId value, int64_t offset) {
    return std::span(arena_).subspan(offset, graph_.values[value].bytes);
  }
  void store(ValueId value, int64_t offset, const Bytes& bytes) {
    std::ranges::copy(bytes, slice(value, offset).begin());
    offsets_[value] = offset;
  }

  const Graph& graph_;
  std::vector<Bytes> expected_;
  /// By value: where its latest copy was written, or -1.
  std::vector<int64_t> offsets_;
  Bytes arena_;
};

}  // namespace

absl::Status simulate(const Graph& graph, const Plan& plan) {
  const std::vector<std::vector<bool>> live_before = findLive(graph, plan);
  Machine machine(graph, plan);
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    machine.poisonAllBut(live_before[step]);
    if (!machine.run(plan.steps[step])) {
      return absl::InternalError("step " + std::to_string(step) + " read the wrong bytes");
    }
  }
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (live_before.back()[value] && !machine.holds(value)) {
      return absl::InternalError("value " + std::to_string(value) + " is wrong at the end");
    }
  }
  return absl::OkStatus();
}

}  // namespace reprise::planner
