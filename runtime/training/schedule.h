// The learning rate as a function of the step.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"

namespace reprise::runtime {

/// What the rate does after the warmup. WSD holds it, and lowers it linearly at the end.
enum class ScheduleShape { kConstant, kLinear, kCosine, kWsd };

inline constexpr std::array<std::string_view, 4> kScheduleNames = {"constant", "linear", "cosine",
                                                                   "wsd"};

std::string_view nameOf(ScheduleShape shape);
std::optional<ScheduleShape> parseScheduleShape(std::string_view name);

/// Counts steps as Transformers does: a warmup starts at a rate of 0, and a decay would reach the
/// final rate one step after the last.
struct Schedule {
  bool operator==(const Schedule&) const = default;

  /// Fails if the phases do not fit in the run.
  absl::Status check() const;

  int64_t warmupSteps() const;
  /// The steps that are done before the rate begins to fall; all of them if it never does.
  int64_t stepsBeforeDecay() const;

  float rateAfter(int64_t steps_done, float peak_rate) const;

  ScheduleShape shape = ScheduleShape::kConstant;
  /// The lengths of the warmup and of WSD's decay: steps, or below 1 a fraction of the run.
  double warmup = 0;
  double decay = 0.1;
  float final_rate = 0;
  /// The length of the run.
  int64_t total_steps = 0;
};

}  // namespace reprise::runtime
