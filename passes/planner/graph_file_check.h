// Validates a graph that was read from a file, in the file's own terms.
#pragma once

#include "absl/status/status.h"
#include "passes/planner/graph_file.h"

namespace reprise::planner {

/// Like `validate`, but the message gives names, and tells a cycle from ops that are out of order.
absl::Status checkGraphFile(const GraphFile& file);

}  // namespace reprise::planner
