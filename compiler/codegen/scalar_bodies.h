// What the graph's ops do to one element, or to a vector of them. Every target shares these.
#pragma once

#include <array>

#include "compiler/codegen/code.h"

namespace reprise::codegen {

Expr emitElementwise(Operation* op, ArrayRef<Expr> operands);

/// The identity of a reduction, and one step of it.
double identityOf(graph::Reduction reduction);
Expr combine(graph::Reduction reduction, Expr total, Expr element);

/// One call of the generator serves this many neighbouring columns.
inline constexpr int64_t kColumnsPerDraw = 4;

/// The elements of `graph.random` at `row`, in the columns from `kColumnsPerDraw * draw` on.
/// `stream` holds the stream's four words.
std::array<Expr, kColumnsPerDraw> emitUniforms(ArrayRef<Expr> stream, Expr row, Expr draw);

}  // namespace reprise::codegen
