#include "runtime/training/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

int64_t stepsOf(double length, int64_t total_steps) {
  if (length >= 1) return std::llround(length);
  // 0.07 * 100 comes out a little above 7.
  constexpr double kRoundingSteps = 1e-6;
  return std::llround(std::ceil(length * static_cast<double>(total_steps) - kRoundingSteps));
}

}  // namespace

std::string_view nameOf(ScheduleShape shape) { return kScheduleNames[static_cast<size_t>(shape)]; }

std::optional<ScheduleShape> parseScheduleShape(std::string_view name) {
  const auto* found = std::ranges::find(kScheduleNames, name);
  if (found == kScheduleNames.end()) return std::nullopt;
  return static_cast<ScheduleShape>(found - kScheduleNames.begin());
}

absl::Status Schedule::check() const {
  for (const auto& [option, length] : {std::pair("--warmup", warmup), {"--decay", decay}}) {
    if (length >= 0 && (length < 1 || length == std::floor(length))) continue;
    return badInput("%s takes a whole number of steps, or a fraction below 1, not %g", option,
                    length);
  }
  if (shape == ScheduleShape::kWsd && total_steps > 0 && stepsBeforeDecay() < warmupSteps()) {
    return badInput("a --warmup of %d and a --decay of %d do not fit in %s; shorten one of them",
                    warmupSteps(), total_steps - stepsBeforeDecay(),
                    formatCount(total_steps, "step"));
  }
  return absl::OkStatus();
}

int64_t Schedule::warmupSteps() const { return stepsOf(warmup, total_steps); }

int64_t Schedule::stepsBeforeDecay() const {
  if (shape == ScheduleShape::kConstant) return total_steps;
  return shape == ScheduleShape::kWsd ? total_steps - stepsOf(decay, total_steps) : warmupSteps();
}

float Schedule::rateAfter(int64_t steps_done, float peak_rate) const {
  const auto fraction = [&](int64_t begin, int64_t end) {
    return static_cast<double>(steps_done - begin) / static_cast<double>(end - begin);
  };
  if (steps_done < warmupSteps()) return static_cast<float>(peak_rate * fraction(0, warmupSteps()));
  if (shape == ScheduleShape::kConstant || steps_done <= stepsBeforeDecay()) return peak_rate;
  if (steps_done >= total_steps) return final_rate;
  const double progress = fraction(stepsBeforeDecay(), total_steps);
  const double height = shape == ScheduleShape::kCosine
                            ? (1 + std::cos(std::numbers::pi * progress)) / 2
                            : 1 - progress;
  return static_cast<float>(std::lerp(double{final_rate}, double{peak_rate}, height));
}

}  // namespace reprise::runtime
