// RUN: reprise-opt %s --chunk-loss="max-bytes=1600 min-rows=1" \
// RUN:   | FileCheck %s --implicit-check-not=graph.matmul --implicit-check-not=6x100

!x = tensor<6x8xf32>
!w = tensor<100x8xf32>
!labels = tensor<6xi32>
!losses = tensor<6xf32>

// Four rows of logits fit. Each chunk has one matmul forward and two backward.
// CHECK-LABEL: @shared
// CHECK: graph.matmul {{.*}} -> tensor<4x100xf32>
// CHECK: graph.matmul {{.*}} -> tensor<4x8xf32>
// CHECK: graph.matmul {{.*}} -> tensor<100x8xf32>
// CHECK: graph.matmul {{.*}} -> tensor<2x100xf32>
// CHECK: graph.matmul {{.*}} -> tensor<2x8xf32>
// CHECK: graph.matmul {{.*}} -> tensor<100x8xf32>
// CHECK: %[[LOSSES:.*]] = graph.concat {{.*}} -> tensor<6xf32>
// CHECK: graph.exp %[[LOSSES]]
graph.entry @shared {
  %x = graph.constant 1.0 : !x
  %w = graph.constant 1.0 : !w
  %labels = graph.iota axis 0 : !labels
  %losses = graph.linear_cross_entropy %x, %w, %labels : (!x, !w, !labels) -> !losses
  %user = graph.exp %losses : !losses
  %one = graph.constant 1.0 : !losses
  %g:2 = graph.linear_cross_entropy_grad %x, %w, %labels, %one
      : (!x, !w, !labels, !losses) -> (!x, !w)
  graph.return %g#0, %g#1 : !x, !w
}

// A gradient that needs the losses cannot share their logits.
// CHECK-LABEL: @apart
// CHECK-COUNT-8: graph.matmul
graph.entry @apart {
  %x = graph.constant 1.0 : !x
  %w = graph.constant 1.0 : !w
  %labels = graph.iota axis 0 : !labels
  %losses = graph.linear_cross_entropy %x, %w, %labels : (!x, !w, !labels) -> !losses
  %g:2 = graph.linear_cross_entropy_grad %x, %w, %labels, %losses
      : (!x, !w, !labels, !losses) -> (!x, !w)
  graph.return %g#0, %g#1 : !x, !w
}

// A frozen head's gradient is not computed.
// CHECK-LABEL: @frozen
// CHECK: graph.matmul {{.*}} -> tensor<4x100xf32>
// CHECK: graph.matmul {{.*}} -> tensor<4x8xf32>
// CHECK: graph.matmul {{.*}} -> tensor<2x100xf32>
// CHECK: graph.matmul {{.*}} -> tensor<2x8xf32>
graph.entry @frozen {
  %x = graph.constant 1.0 : !x
  %w = graph.constant 1.0 : !w
  %labels = graph.iota axis 0 : !labels
  %one = graph.constant 1.0 : !losses
  %g:2 = graph.linear_cross_entropy_grad %x, %w, %labels, %one
      : (!x, !w, !labels, !losses) -> (!x, !w)
  graph.return %g#0 : !x
}
