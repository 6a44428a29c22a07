// RUN: reprise-opt %s --split-input-file --verify-diagnostics --autodiff \
// RUN:   --accumulate-gradients=micro-steps=4 | FileCheck %s

// CHECK: graph.variable accumulator @reprise.total.0 : tensor<f32>
// CHECK: graph.variable accumulator @reprise.gradient.w : tensor<f32>

// CHECK-LABEL: graph.entry @train
// CHECK: %[[TOTAL:.*]] = graph.load @reprise.total.0
// CHECK: graph.div %{{.*}}, %[[TOTAL]]
// CHECK: %[[OLD:.*]] = graph.load @reprise.gradient.w
// CHECK-NEXT: %[[SUM:.*]] = graph.add %[[OLD]]
// CHECK-NEXT: graph.store @reprise.gradient.w, %[[SUM]]
// CHECK-NOT: graph.gradient

// CHECK-LABEL: graph.entry @update
// CHECK: %[[ZERO:.*]] = graph.constant 0.0
// CHECK-NEXT: graph.store @reprise.total.0, %[[ZERO]]
// CHECK: graph.store @reprise.gradient.w
// CHECK-NEXT: %[[GRADIENT:.*]] = graph.load @reprise.gradient.w
// CHECK-NEXT: graph.gradient @w, %[[GRADIENT]]

// CHECK-LABEL: graph.entry @count
// CHECK-NOT: @w
// CHECK: graph.store @reprise.total.0
graph.variable input @x : tensor<2xf32>
graph.variable parameter @w : tensor<f32>
graph.entry @train {
  %x = graph.load @x : tensor<2xf32>
  %w = graph.load @w : tensor<f32>
  %count = graph.reduce sum %x axes [0] : (tensor<2xf32>) -> tensor<f32>
  %total = graph.total %count : tensor<f32>
  %loss = graph.div %w, %total : tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

// Without a total, micro-steps weigh the same. A lookup adds its rows straight to the sum.
// CHECK-LABEL: graph.entry @train
// CHECK: graph.constant 2.500000e-01
// CHECK: %[[OLD:.*]] = graph.load @reprise.gradient.table
// CHECK-NEXT: %[[SUM:.*]] = graph.scatter_add %[[OLD]]
// CHECK-NEXT: graph.store @reprise.gradient.table, %[[SUM]]
// CHECK-LABEL: graph.entry @update
// CHECK: graph.constant 2.500000e-01
// CHECK-NOT: graph.entry @count
graph.variable input @ids : tensor<2xi32>
graph.variable parameter @table : tensor<8x3xf32>
graph.entry @train {
  %ids = graph.load @ids : tensor<2xi32>
  %table = graph.load @table : tensor<8x3xf32>
  %rows = graph.gather %table, %ids : (tensor<8x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %loss = graph.reduce sum %rows axes [0, 1] : (tensor<2x3xf32>) -> tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

graph.variable buffer @state : tensor<f32>
graph.variable parameter @w : tensor<f32>
graph.entry @train {
  %state = graph.load @state : tensor<f32>
  %w = graph.load @w : tensor<f32>
  // expected-error @+1 {{needs an operand that follows from the inputs alone}}
  %total = graph.total %state : tensor<f32>
  %loss = graph.div %w, %total : tensor<f32>
  graph.return %loss : tensor<f32>
}
