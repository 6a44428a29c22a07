// RUN: reprise-opt %s --split-input-file --verify-diagnostics --autodiff | FileCheck %s

// A weight that is loaded twice has one gradient, the sum of both uses. Others have none.
// CHECK: graph.variable output @reprise.loss : tensor<f32>
// CHECK: %[[X:.*]] = graph.load @frozen
// CHECK: graph.store @reprise.loss
// CHECK: %[[ONE:.*]] = graph.constant 1.0
// CHECK: %[[TERM:.*]] = graph.mul %[[ONE]], %[[X]] {graph.tag = #graph.tag<backward "scale" layer 2>}
// CHECK-NEXT: %[[SUM:.*]] = graph.add %[[ONE]], %[[TERM]]
// CHECK-NEXT: graph.gradient @w, %[[SUM]]
// CHECK-NOT: graph.return
graph.variable parameter @w : tensor<f32>
graph.variable parameter @unused : tensor<f32>
graph.variable buffer @frozen : tensor<f32>
graph.entry @train {
  %x = graph.load @frozen : tensor<f32>
  %w = graph.load @w : tensor<f32>
  %u = graph.load @unused : tensor<f32>
  %y = graph.mul %w, %x {graph.tag = #graph.tag<forward "scale" layer 2>} : tensor<f32>
  %again = graph.load @w : tensor<f32>
  %loss = graph.add %y, %again : tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

// A transposed weight gets its gradient in its own layout, and a gate is activated again.
// CHECK: graph.swish
// CHECK: graph.swish {{.*}}#graph.tag<backward
// CHECK: %[[GRADIENT:.*]] = graph.matmul {{.*}} -> tensor<5x3xf32>
// CHECK-NEXT: graph.gradient @weight, %[[GRADIENT]]
graph.variable parameter @weight : tensor<5x3xf32>
graph.variable input @x : tensor<2x3xf32>
graph.entry @train {
  %weight = graph.load @weight : tensor<5x3xf32>
  %x = graph.load @x : tensor<2x3xf32>
  %flipped = graph.transpose %weight axes [1, 0] : (tensor<5x3xf32>) -> tensor<3x5xf32>
  %up = graph.matmul %x, %flipped : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32>
  %gate = graph.swish %up slope 1.0 : tensor<2x5xf32>
  %y = graph.mul %gate, %up : tensor<2x5xf32>
  %loss = graph.reduce sum %y axes [0, 1] : (tensor<2x5xf32>) -> tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

// Looking up the padding row adds nothing to the table's gradient.
// CHECK: %[[PADDING:.*]] = graph.compare eq
// CHECK: %[[ROWS:.*]] = graph.broadcast %[[PADDING]]
// CHECK: %[[KEPT:.*]] = graph.select %[[ROWS]]
// CHECK: graph.scatter_add %{{.*}}, %{{.*}}, %[[KEPT]]
graph.variable parameter @table : tensor<5x3xf32>
graph.variable input @ids : tensor<2xi32>
graph.entry @train {
  %table = graph.load @table : tensor<5x3xf32>
  %ids = graph.load @ids : tensor<2xi32>
  %rows = graph.gather %table, %ids {padding_row = 1}
      : (tensor<5x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %loss = graph.reduce sum %rows axes [0, 1] : (tensor<2x3xf32>) -> tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

graph.variable parameter @w : tensor<2xf32>
graph.entry @train {
  %w = graph.load @w : tensor<2xf32>
  // expected-error @+1 {{if it returns predictions, choose a loss with --loss}}
  graph.return %w : tensor<2xf32>
}

// -----

graph.entry @train {
  %loss = graph.constant 1.0 : tensor<f32>
  // expected-error @+1 {{the loss depends on no parameter}}
  graph.return %loss : tensor<f32>
}

// -----

!m = tensor<1x1xf32>
graph.variable parameter @w : !m
graph.entry @train {
  %w = graph.load @w : !m
  %labels = graph.constant 0.0 : tensor<1xi32>
  %one = graph.constant 1.0 : tensor<1xf32>
  // expected-error @+1 {{'graph.linear_cross_entropy_grad' op has no gradient}}
  %g:2 = graph.linear_cross_entropy_grad %w, %w, %labels, %one
      : (!m, !m, tensor<1xi32>, tensor<1xf32>) -> (!m, !m)
  %loss = graph.reshape %g#0 : (!m) -> tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

!heads = tensor<1x1x1x1xf32>
graph.variable parameter @w : !heads
graph.entry @train {
  %w = graph.load @w : !heads
  // expected-error @+1 {{has no gradient for its logsumexp}}
  %o, %l = graph.attention %w, %w, %w {scale = 1.0}
      : (!heads, !heads, !heads) -> (!heads, tensor<1x1x1xf32>)
  %loss = graph.reshape %l : (tensor<1x1x1xf32>) -> tensor<f32>
  graph.return %loss : tensor<f32>
}

// -----

// expected-error @+1 {{there is no `graph.entry @train`}}
module {}
