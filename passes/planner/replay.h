// Checks and measures a schedule that has no offsets. Shares no code with the solvers.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

struct ScheduleFigures {
  /// The largest sum of live bytes, residents and padding included.
  int64_t peak_bytes = 0;
  /// The first step with that many; -1 if there are no steps.
  int peak_step = -1;
  double cost = 0;
};

/// Returns an `Internal` error that names the step at fault, unless `schedule` computes what the
/// valid `graph` describes.
absl::StatusOr<ScheduleFigures> replaySchedule(const Graph& graph, const Schedule& schedule);

}  // namespace reprise::planner
