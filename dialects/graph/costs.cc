// The work of the ops that arithmetic limits. Memory limits all others.

#include "dialects/graph/ops.h"

namespace reprise::graph {
namespace {

/// The operations of one product between all queries and the keys that they see.
template <typename Op>
double scoreFlops(Op op) {
  double all = 2.0 * static_cast<double>(op.getQuery().getType().getNumElements()) *
               static_cast<double>(shapeOf(op.getKey())[1]);
  return op.getCausal() ? all / 2 : all;
}

}  // namespace

double MatmulOp::flops() {
  return 2.0 * static_cast<double>(getType().getNumElements()) *
         static_cast<double>(shapeOf(getLhs()).back());
}

// The scores, and their product with the values.
double AttentionOp::flops() { return 2 * scoreFlops(*this); }

// The scores again, their gradient, and one product for each operand.
double AttentionGradOp::flops() { return 5 * scoreFlops(*this); }

}  // namespace reprise::graph
