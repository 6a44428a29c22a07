// Small steps that several passes take.
#pragma once

#include "dialects/graph/builder.h"

namespace reprise {

/// The entry that is trained. Reports an error and returns null if the module has none.
graph::EntryOp findTrainEntry(ModuleOp module);

/// Runs `transform` on the entry that is trained.
LogicalResult onTrainEntry(ModuleOp module, function_ref<LogicalResult(graph::EntryOp)> transform);

/// Reports an error unless the entry is as `fuse` leaves it.
LogicalResult checkFused(graph::EntryOp entry);

/// Leaves one load of each variable, at the start of the entry.
void mergeLoads(graph::EntryOp entry);

/// Builds the chain of views that leads to `view` again, over `base` and with its element type.
Value copyViews(mlir::OpBuilder& b, Value view, Value base);

/// Erases the pure ops whose results nothing uses.
void eraseDeadOps(graph::EntryOp entry);

}  // namespace reprise
