// RUN: reprise-opt %s --cuda-estimate-kernels=device=h100 | FileCheck %s --check-prefix=H100
// RUN: reprise-opt %s --cuda-estimate-kernels=device=l4 | FileCheck %s --check-prefix=L4
// RUN: not reprise-opt %s --cuda-estimate-kernels=device=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: abacus{{.*}} is neither a file nor one of a100

// 2^40 operations at 80% of 989 and of 121 TFLOP/s.
// H100: @matmul attributes {seconds = 0.00139{{.*}}, workspace_bytes = 33554432 : i64}
// L4: @matmul attributes {seconds = 0.01136{{.*}}, workspace_bytes = 4194304 : i64}
graph.kernel @matmul {
^bb0(%a: tensor<8192x8192xbf16>):
  %x = graph.convert %a : (tensor<8192x8192xbf16>) -> tensor<8192x8192xf32>
  %r = graph.matmul %x, %x : (tensor<8192x8192xf32>, tensor<8192x8192xf32>) -> tensor<8192x8192xf32>
  graph.return %r : tensor<8192x8192xf32>
}

// 8 GB at 90% of 3,350 and of 300 GB/s.
// H100: @loop attributes {seconds = 0.00265{{[0-9]*}} : f64}
// L4: @loop attributes {seconds = 0.0296{{[0-9]*}} : f64}
graph.kernel @loop {
^bb0(%a: tensor<1000000000xf32>):
  %r = graph.neg %a : tensor<1000000000xf32>
  graph.return %r : tensor<1000000000xf32>
}
