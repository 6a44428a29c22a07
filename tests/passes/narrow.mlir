// RUN: reprise-opt %s --split-input-file --verify-diagnostics --fuse --narrow | FileCheck %s

// A kernel widens what it reads, and rounds what it writes.
// CHECK: graph.kernel @[[MATMUL:matmul_[0-9]+]]
// CHECK-NEXT: ^bb0(%{{.*}}: tensor<8x8xbf16>, %{{.*}}: tensor<8x8xbf16>)
// CHECK: graph.matmul {{.*}} -> tensor<8x8xf32>
// CHECK-NEXT: graph.convert {{.*}} -> tensor<8x8xbf16>

// CHECK-LABEL: graph.entry @train
// CHECK: %[[W:.*]] = graph.load @w
// Both matmuls share one copy of the weight.
// CHECK: %[[COPY:.*]] = graph.call @{{.*}}(%[[W]]) : (tensor<8x8xf32>) -> tensor<8x8xbf16>
// CHECK-NEXT: %[[Y:.*]] = graph.call @[[MATMUL]](%{{.*}}, %[[COPY]])
// The gradient that an update reads stays f32.
// CHECK-NEXT: %[[G:.*]] = graph.call @{{.*}}(%[[Y]], %[[COPY]]) {{.*}} -> tensor<8x8xf32>
// So does a sum.
// CHECK-NEXT: graph.call @columns_{{.*}}(%[[G]]) {{.*}} -> tensor<8xf32>
// CHECK-NEXT: graph.call {{.*}} -> tensor<8x8xf32>
!m = tensor<8x8xf32>
#backward = #graph.tag<backward "">
#update = #graph.tag<update "">
graph.variable input @x : !m
graph.variable parameter @w : !m
graph.entry @train {
  %x = graph.load @x : !m
  %w = graph.load @w : !m
  %y = graph.matmul %x, %w : (!m, !m) -> !m
  %g = graph.matmul %y, %w {graph.tag = #backward} : (!m, !m) -> !m
  %sum = graph.reduce sum %g axes [0] {graph.tag = #backward} : (!m) -> tensor<8xf32>
  %new = graph.sub %w, %g {graph.tag = #update} : !m
  graph.store @w, %new : !m
  graph.return %sum : tensor<8xf32>
}

// -----

// A buffer is never rounded on its way to the copy that stores it.
// CHECK-LABEL: graph.entry @buffer
// CHECK-NOT: bf16
// CHECK: graph.store @count
!m = tensor<2x2xf32>
graph.variable buffer @count : !m
graph.entry @buffer {
  %old = graph.load @count : !m
  %one = graph.constant 1.0 : !m
  %new = graph.add %old, %one : !m
  graph.store @count, %new : !m
  %sum = graph.reduce sum %new axes [0] : (!m) -> tensor<2xf32>
  graph.return %sum : tensor<2xf32>
}
