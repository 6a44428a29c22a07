// RUN: reprise-opt %s --split-input-file --verify-diagnostics --decompose --fuse | FileCheck %s

// Views feed a matmul, and what follows it is its epilogue. Equal kernels are one.
// CHECK: graph.kernel @matmul_0
// CHECK: graph.transpose
// CHECK-NEXT: graph.matmul
// CHECK-NEXT: graph.tanh
// CHECK-NOT: graph.kernel
// CHECK: graph.entry @epilogue
// CHECK-COUNT-2: graph.call @matmul_0
!m = tensor<4x4xf32>
graph.variable input @x : !m
graph.variable parameter @w : !m
graph.entry @epilogue {
  %x = graph.load @x : !m
  %w = graph.load @w : !m
  %t = graph.transpose %w axes [1, 0] : (!m) -> !m
  %0 = graph.matmul %x, %t : (!m, !m) -> !m
  %1 = graph.tanh %0 : !m
  %2 = graph.matmul %1, %t : (!m, !m) -> !m
  %3 = graph.tanh %2 : !m
  graph.return %3 : !m
}

// -----

// The product has a second user, so the planner may keep it and recompute the tanh alone.
// CHECK-LABEL: graph.entry @choice
// CHECK: %[[PRODUCT:.*]] = graph.call @matmul_0
// CHECK-NEXT: graph.call @loop_1(%[[PRODUCT]])
// CHECK-NEXT: graph.call @loop_2(%[[PRODUCT]])
!m = tensor<4x4xf32>
graph.variable input @x : !m
graph.entry @choice {
  %x = graph.load @x : !m
  %0 = graph.matmul %x, %x : (!m, !m) -> !m
  %1 = graph.tanh %0 : !m
  %2 = graph.exp %0 : !m
  graph.return %1, %2 : !m, !m
}

// -----

// A norm is one kernel, and a slice of whole rows is only an address.
// CHECK-LABEL: graph.entry @rows
// CHECK: %[[ROWS:.*]] = graph.slice
// CHECK-NEXT: graph.call @rows_0(%[[ROWS]])
// CHECK-NEXT: graph.return
graph.variable input @x : tensor<8x4xf32>
graph.entry @rows {
  %x = graph.load @x : tensor<8x4xf32>
  %0 = graph.slice %x axis 0 from 2 : (tensor<8x4xf32>) -> tensor<3x4xf32>
  %1 = graph.normalize centered %0 epsilon 1.0 : (tensor<3x4xf32>) -> tensor<3x4xf32>
  graph.return %1 : tensor<3x4xf32>
}

// -----

// A running sum of products is a chain of kernels, and no product is held in memory.
// CHECK-LABEL: graph.entry @accumulation
// CHECK: %[[FIRST:.*]] = graph.call @matmul_0
// CHECK-NEXT: %[[SECOND:.*]] = graph.call @matmul_1(%{{.*}}, %[[FIRST]])
// CHECK-NEXT: graph.call @matmul_1(%{{.*}}, %[[SECOND]])
!m = tensor<4x4xf32>
graph.variable input @x : !m
graph.entry @accumulation {
  %x = graph.load @x : !m
  %0 = graph.matmul %x, %x : (!m, !m) -> !m
  %1 = graph.matmul %x, %x : (!m, !m) -> !m
  %2 = graph.add %0, %1 : !m
  %3 = graph.matmul %x, %x : (!m, !m) -> !m
  %4 = graph.add %2, %3 : !m
  graph.return %4 : !m
}

// -----

// An update writes all its variables from one kernel. One that reads its variable at other indexes
// goes through a copy.
// CHECK-LABEL: graph.entry @stores
// CHECK: %[[BOTH:.*]]:2 = graph.call
// CHECK: %[[FLIPPED:.*]] = graph.call
// CHECK: graph.store @a, %[[BOTH]]#1
// CHECK-NEXT: graph.store @b, %[[BOTH]]#0
// CHECK-NEXT: %[[COPY:.*]] = graph.call @{{.*}}(%[[FLIPPED]])
// CHECK-NEXT: graph.store @c, %[[COPY]]
!m = tensor<4x4xf32>
graph.variable buffer @a : !m
graph.variable buffer @b : !m
graph.variable buffer @c : !m
graph.entry @stores {
  %a = graph.load @a : !m
  %b = graph.load @b : !m
  %c = graph.load @c : !m
  %0 = graph.exp %a : !m
  graph.store @a, %0 : !m
  %1 = graph.add %0, %b : !m
  graph.store @b, %1 : !m
  %2 = graph.transpose %c axes [1, 0] : (!m) -> !m
  graph.store @c, %2 : !m
}

// -----

graph.variable parameter @w : tensor<f32>
graph.entry @too_early {
  %w = graph.load @w : tensor<f32>
  // expected-error @+1 {{run apply-optimizer first}}
  graph.gradient @w, %w : tensor<f32>
}
