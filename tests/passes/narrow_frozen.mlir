// RUN: reprise-opt %s --narrow-frozen --fuse | FileCheck %s --check-prefixes=CHECK,GENERATED
// RUN: reprise-opt %s --narrow-frozen --fuse=library-calls | FileCheck %s --check-prefixes=CHECK,LIBRARY

// CHECK: @w : tensor<8x8xbf16>
// CHECK: @scale : tensor<8xf32>
// CHECK: graph.entry @train
// CHECK: %[[W:.*]] = graph.load @w : tensor<8x8xbf16>
// GENERATED: graph.call @matmul_{{.*}}(%[[W]], %{{.*}}) : (tensor<8x8xbf16>, tensor<8x8xf32>) -> tensor<8x8xf32>
// LIBRARY: %[[WIDE:.*]] = graph.call @{{.*}}(%[[W]]) : (tensor<8x8xbf16>) -> tensor<8x8xf32>
// LIBRARY-NEXT: graph.call @matmul_{{.*}}(%{{.*}}, %[[WIDE]])
!m = tensor<8x8xf32>
graph.variable input @x : !m
graph.variable parameter @w : !m {frozen}
graph.variable parameter @scale : tensor<8xf32> {frozen}
graph.entry @train {
  %x = graph.load @x : !m
  %w = graph.load @w : !m
  %y = graph.matmul %x, %w : (!m, !m) -> !m
  graph.return %y : !m
}
