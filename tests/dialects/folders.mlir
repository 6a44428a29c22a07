// RUN: reprise-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: ^bb0(%[[X:.*]]: tensor<2x3xf32>)
// CHECK-NEXT: graph.return %[[X]]
graph.kernel @views_cancel {
^bb0(%x: tensor<2x3xf32>):
  %0 = graph.transpose %x axes [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = graph.transpose %0 axes [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  %2 = graph.reshape %1 : (tensor<2x3xf32>) -> tensor<6xf32>
  %3 = graph.reshape %2 : (tensor<6xf32>) -> tensor<2x3xf32>
  %one = graph.constant 1.0 : tensor<f32>
  %ones = graph.broadcast %one axes [] : (tensor<f32>) -> tensor<2x3xf32>
  %4 = graph.mul %ones, %3 : tensor<2x3xf32>
  graph.return %4 : tensor<2x3xf32>
}

// The transpose of a square keeps its type, but is no identity.
// CHECK-LABEL: @transposes_compose
// CHECK: graph.transpose %arg0 axes [2, 0, 1]
// CHECK-NEXT: graph.return
graph.kernel @transposes_compose {
^bb0(%x: tensor<2x2x2xf32>):
  %0 = graph.transpose %x axes [1, 0, 2] : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %1 = graph.transpose %0 axes [2, 1, 0] : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  graph.return %1 : tensor<2x2x2xf32>
}
