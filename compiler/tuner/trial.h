// What one setup costs, under any budget and policy.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "compiler/tuner/setup.h"

namespace reprise::tuner {

struct Figures {
  int64_t peak_bytes = 0;
  double step_seconds = 0;

  bool operator==(const Figures&) const = default;
};

/// A program's figures, to the digits that `compile` prints. So a plan has the same figures in
/// whatever order its times were summed. A plan can turn out a little below the least budget that
/// compiles, which then stands for its peak.
Figures figuresOf(const schema::ProgramT& program);

/// The work of one step.
struct Shape {
  /// For each rank and micro-step.
  int64_t rows = 1;
  /// In a row; absent if the model reads no text.
  std::optional<int64_t> tokens;
  int64_t micro_steps = 1;
  format::Mesh mesh;
  bool splits_sequence = false;

  int64_t globalRows() const { return rows * micro_steps * mesh.size(format::kDataAxes); }
};

/// How a setup fares under a budget.
struct Outcome {
  Setup setup;
  Shape shape;
  /// The least budget that compiles.
  int64_t floor_bytes = 0;
  /// Of the plan that `compile` makes; absent if it refuses.
  std::optional<Figures> figures;
};

class Trial {
 public:
  static absl::StatusOr<Trial> of(const Setup& setup);

  /// Reads the model quietly, and from this machine.
  const Setup& setup() const { return setup_; }
  LoweredStep& step() { return step_; }
  const LoweredStep& step() const { return step_; }
  /// The program of `--recompute none`, without a budget.
  const schema::ProgramT& plain() const { return plain_; }
  const Shape& shape() const { return shape_; }
  /// Whether collectives run beside kernels, so that a step is not the sum of its commands.
  bool overlaps() const { return overlaps_; }

  /// What `compile` would report. The budget must hold the policy's least plan.
  absl::StatusOr<Figures> figures(const Policy& policy, std::optional<int64_t> budget_bytes);
  absl::StatusOr<Outcome> outcome(std::optional<int64_t> budget_bytes);
  /// The same from the planner alone, which is quicker, and exact unless collectives overlap.
  Figures sketch(const planner::Plan& plan) const;

  /// The least budget that compiles, which takes a search.
  int64_t floorBytes();

  /// Of the weights and the optimizer's state, before they are divided among ranks.
  int64_t stateBytes() const;
  /// These bounds take no search. Memory: of the reserve and the variables, and of any plan.
  int64_t fixedBytes() const;
  int64_t leastBytes() const;
  /// Time, within a budget. May be called from several threads.
  double leastSeconds(int64_t budget_bytes) const;

 private:
  Trial(Setup setup, LoweredStep step, schema::ProgramT plain);

  Setup setup_;
  LoweredStep step_;
  schema::ProgramT plain_;
  Shape shape_;
  bool overlaps_;
  /// Of a step: the time of the entries beside `train`, not counting what can be hidden, and that
  /// of the collectives' first runs.
  double rest_seconds_ = 0;
  double collective_seconds_ = 0;
  /// By policy and budget.
  std::map<std::pair<std::string, std::optional<int64_t>>, Figures> known_;
};

/// Whether the compiler declined a setup, as opposed to failing.
inline bool isDeclined(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnimplemented(status);
}

}  // namespace reprise::tuner
