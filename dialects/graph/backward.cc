#include "dialects/graph/backward.h"

namespace reprise::graph {

Tensor Backward::gradientOf(Value value) const {
  Value gradient = gradients_.lookup(value);
  return gradient ? builder_(gradient) : builder_.constant(value.getType(), 0);
}

void Backward::add(Value value, function_ref<Tensor()> term) {
  if (!wants(value)) return;
  Tensor added = term();
  replace(value, hasGradient(value) ? gradientOf(value) + added : added);
}

}  // namespace reprise::graph
