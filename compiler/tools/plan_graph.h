// `reprise plan GRAPH.json`: the planner by itself, for a graph from any framework.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/status/status.h"

namespace reprise {

struct PlanGraphOptions {
  std::filesystem::path path;
  /// Binds the largest sum of live bytes.
  std::optional<int64_t> budget_bytes;
  double effort = 1;
  bool keeps_order = false;
  bool json = false;
};

/// Whether the file is meant as a graph, valid or not, rather than as a model's config. Only its
/// start is read. A pipe is never a graph, since a look at it would use it up.
bool isGraphFile(const std::filesystem::path& path);

/// Prints the plan to stdout. Returns `ResourceExhausted` if none within the budget was found.
absl::Status planGraphFile(const PlanGraphOptions& options);

}  // namespace reprise
