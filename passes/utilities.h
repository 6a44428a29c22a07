// Small steps that several passes take.
#pragma once

#include "dialects/graph/builder.h"

namespace reprise {

/// The entry that is trained. Reports an error and returns null if the module has none.
graph::EntryOp findTrainEntry(ModuleOp module);

/// Runs `transform` on the entry that is trained.
LogicalResult onTrainEntry(ModuleOp module, function_ref<LogicalResult(graph::EntryOp)> transform);

/// Leaves one load of each variable, at the start of the entry.
void mergeLoads(graph::EntryOp entry);

/// Erases the pure ops whose results nothing uses.
void eraseDeadOps(graph::EntryOp entry);

}  // namespace reprise
