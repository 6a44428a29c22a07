#include "compiler/tuner/trial.h"

#include <algorithm>
#include <charconv>

#include "passes/planner/graph_index.h"
#include "passes/planner/overlap.h"
#include "runtime/format/commands.h"
#include "runtime/format/settings.h"
#include "runtime/format/traffic.h"
#include "support/status.h"

namespace reprise::tuner {
namespace {

double toPrintedDigits(double seconds) {
  const std::string text = absl::StrFormat("%.9g", seconds);
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return seconds;
}

Shape shapeOf(const schema::ProgramT& program, const CompileOptions& options) {
  Shape shape{.micro_steps = options.micro_steps,
              .mesh = options.mesh,
              .splits_sequence = options.splits_sequence};
  for (const auto& variable : program.variables) {
    if (variable->kind != schema::VariableKind::Input || variable->shape.empty()) continue;
    shape.rows = variable->shape[0];
    if (variable->name == format::kTokenInput && variable->shape.size() == 2) {
      shape.tokens = variable->shape[1];
    }
  }
  return shape;
}

}  // namespace

Figures figuresOf(const schema::ProgramT& program) {
  return {static_cast<int64_t>(std::max(program.peak_bytes, program.summary->min_budget_bytes)),
          toPrintedDigits(program.summary->step_seconds)};
}

absl::StatusOr<Trial> Trial::of(const Setup& setup) {
  ASSIGN_OR_RETURN(LoweredStep step, setup.lower());
  ASSIGN_OR_RETURN(schema::ProgramT plain, step.plan(*Policy::parse("none"), std::nullopt));
  Setup later = setup.rereading(step.origin());
  return Trial(std::move(later), std::move(step), std::move(plain));
}

Trial::Trial(Setup setup, LoweredStep step, schema::ProgramT plain)
    : setup_(std::move(setup)),
      step_(std::move(step)),
      plain_(std::move(plain)),
      shape_(shapeOf(plain_, step_.options())),
      overlaps_(planner::hasTransfers(step_.solver().graph())) {
  for (const auto& entry : plain_.entries) {
    const uint32_t runs = format::runsInStep(entry->name, plain_.micro_steps);
    const format::EntryCost cost = format::costOf(plain_, *entry, format::Repeats::kFree);
    collective_seconds_ += runs * cost.collective_seconds;
    if (entry->name == format::kTrainEntry) continue;
    rest_seconds_ += runs * (overlaps_ ? cost.kernel_seconds : cost.seconds);
  }
}

absl::StatusOr<Figures> Trial::figures(const Policy& policy, std::optional<int64_t> budget_bytes) {
  const std::pair question(policy.name(), budget_bytes);
  if (const auto known = known_.find(question); known != known_.end()) return known->second;
  if (!overlaps_) {
    std::optional<int64_t> limit_bytes;
    if (budget_bytes) limit_bytes = *budget_bytes - step_.reserveBytes();
    const planner::Solution solution = step_.solver().solve(policy, limit_bytes);
    if (solution.plan) {
      Figures figures = sketch(*solution.plan);
      figures.peak_bytes = std::max(figures.peak_bytes, sketch(solution.smallest).peak_bytes);
      return known_[question] = figures;
    }
  }
  ASSIGN_OR_RETURN(const schema::ProgramT program, step_.plan(policy, budget_bytes));
  return known_[question] = figuresOf(program);
}

absl::StatusOr<Outcome> Trial::outcome(std::optional<int64_t> budget_bytes) {
  Outcome outcome{.setup = setup_, .shape = shape_, .floor_bytes = floorBytes()};
  if (budget_bytes && *budget_bytes < outcome.floor_bytes) return outcome;
  ASSIGN_OR_RETURN(outcome.figures, figures(Policy(), budget_bytes));
  return outcome;
}

Figures Trial::sketch(const planner::Plan& plan) const {
  return {step_.peakBytes(step_.solver().arenaBytes(plan)),
          toPrintedDigits(rest_seconds_ + plain_.micro_steps * plan.cost)};
}

int64_t Trial::floorBytes() { return step_.peakBytes(step_.solver().leastArenaBytes()); }

int64_t Trial::fixedBytes() const {
  return step_.reserveBytes() + planner::GraphIndex(step_.solver().graph()).residentBytes();
}

int64_t Trial::stateBytes() const {
  int64_t bytes = 0;
  for (const auto& variable : plain_.variables) {
    if (variable->kind != schema::VariableKind::Parameter &&
        variable->kind != schema::VariableKind::OptimizerState) {
      continue;
    }
    auto whole_bytes = static_cast<int64_t>(variable->slice->bytes());
    for (size_t axis = 0; axis < variable->whole_shape.size(); ++axis) {
      whole_bytes = whole_bytes / variable->shape[axis] * variable->whole_shape[axis];
    }
    bytes += whole_bytes;
  }
  return bytes;
}

int64_t Trial::leastBytes() const {
  return static_cast<int64_t>(plain_.summary->budget_lower_bound_bytes);
}

double Trial::leastSeconds(int64_t budget_bytes) const {
  const double train_seconds = step_.solver().costLowerBound(budget_bytes - step_.reserveBytes());
  return std::max(rest_seconds_ + plain_.micro_steps * train_seconds, collective_seconds_);
}

}  // namespace reprise::tuner
