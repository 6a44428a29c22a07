// Makes a graph's own loss right for a step of several micro-steps or ranks.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise::onnx {

/// The converters of losses divide by a `graph.total`, whatever surrounds them. This keeps the
/// totals that can hold for the whole loss, which the entry returns, and leaves the others unused.
void settleTotals(graph::EntryOp entry);

}  // namespace reprise::onnx
