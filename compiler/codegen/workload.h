// What a kernel has to do, in the terms of a roofline. Each target supplies the rates.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise::codegen {

struct Workload {
  double matmul_flops = 0;
  double attention_flops = 0;
  /// All other arithmetic, as instructions on single elements.
  double instructions = 0;
  /// Read or written, once each.
  double bytes = 0;
};

Workload workloadOf(graph::KernelOp kernel);

}  // namespace reprise::codegen
