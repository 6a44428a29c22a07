// Products of bf16 by dot instructions, which take two steps of the depth at once. A pair of
// neighbours along the depth travels as the bits of one f32, so blocks and tiles need not know.
#pragma once

#include "compiler/cpu/emitter.h"

namespace reprise::cpu {

/// Whether a product is computed in pairs. Both operands must then be plain matrices of bf16.
bool isMultipliedInPairs(graph::MatmulOp op, const Target& target);

/// Joins lanes 0 and 1 of a vector of bf16, lanes 2 and 3, and so on.
Expr pairNeighbours(Expr elements);
/// Joins each lane of one with the same lane of the other.
Expr pairLanes(Expr first, Expr second);

/// Adds the dot product of each lane's two pairs to that lane of `sums`.
Expr multiplyAddPairs(Expr a, Expr b, Expr sums, const Target& target);

/// Registers what `multiplyAddPairs` writes.
void registerPairDialects(mlir::DialectRegistry& registry);

}  // namespace reprise::cpu
