// RUN: reprise-opt %s --cpu-estimate-kernels="target=cpu:x86-64-v3 max-threads=1" \
// RUN:   | FileCheck %s -DSCRATCH=1024
// RUN: reprise-opt %s --cpu-estimate-kernels="target=cpu:x86-64-v3 max-threads=3" \
// RUN:   | FileCheck %s -DSCRATCH=3072
// RUN: not reprise-opt %s --cpu-estimate-kernels=target=tpu 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: --target {{.*}}tpu{{.*}} is not available

// 24 MB at 12 GB/s, and a little for the additions.
// CHECK: @loop attributes {seconds = 0.00204{{[0-9]*}} : f64}
graph.kernel @loop {
^bb0(%a: tensor<2000000xf32>, %b: tensor<2000000xf32>):
  %r = graph.add %a, %b : tensor<2000000xf32>
  graph.return %r : tensor<2000000xf32>
}

// Each thread has a row of totals.
// CHECK: @columns attributes {seconds = {{.*}}, workspace_bytes = [[SCRATCH]] : i64}
graph.kernel @columns {
^bb0(%a: tensor<9x256xf32>):
  %r = graph.reduce sum %a axes [0] : (tensor<9x256xf32>) -> tensor<256xf32>
  graph.return %r : tensor<256xf32>
}
