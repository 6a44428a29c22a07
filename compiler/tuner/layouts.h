// The fastest way to divide a global batch among ranks and micro-steps.
#pragma once

#include <optional>
#include <vector>

#include "compiler/tuner/trial.h"

namespace reprise::tuner {

struct LayoutRequest {
  int64_t global_rows = 1;
  int ranks = 1;
  std::optional<int64_t> budget_bytes;
};

/// One choice of the mesh, the micro-batch and the accumulation.
struct Layout {
  Setup setup;
  Shape shape;
  /// No plan of it takes less memory, or within the budget less time.
  int64_t least_bytes = 0;
  double least_seconds = 0;
  /// Absent if it does not fit, or if its bound showed that it cannot win.
  std::optional<Figures> figures;
  bool is_too_large = false;
};

/// The best layout of each mesh that the model can have, fastest first. If none fits, the first is
/// the smallest. What the user has set of `--batch`, `--parallel` and `--sequence-parallel` stays.
/// `whole` is the trial of the user's setup.
absl::StatusOr<std::vector<Layout>> findLayouts(const Trial& whole, const LayoutRequest& request);

/// In rising order.
std::vector<int64_t> divisorsOf(int64_t number);

}  // namespace reprise::tuner
