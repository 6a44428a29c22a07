// RUN: reprise-opt %s --clip-gradients=max-norm=2 | FileCheck %s
// RUN: reprise-opt %s --clip-gradients=max-norm=0 | FileCheck %s --check-prefix=OFF

// CHECK: %[[A:.*]] = graph.load @a
// CHECK: %[[AA:.*]] = graph.mul %[[A]], %[[A]]
// CHECK: %[[B:.*]] = graph.load @b
// CHECK: %[[BB:.*]] = graph.mul %[[B]], %[[B]]
// CHECK: %[[SUM:.*]] = graph.reduce sum %[[BB]] axes [0]
// CHECK: %[[SQUARES:.*]] = graph.add %[[AA]], %[[SUM]]
// CHECK: graph.sqrt %[[SQUARES]]
// CHECK: graph.constant 2.0
// CHECK: %[[FACTOR:.*]] = graph.min
// CHECK: %[[CLIPPED:.*]] = graph.mul %[[A]], %[[FACTOR]]
// CHECK: graph.gradient @a, %[[CLIPPED]]
// CHECK: graph.broadcast %[[FACTOR]]
// CHECK: graph.gradient @b
// OFF-NOT: graph.mul
graph.variable parameter @a : tensor<f32>
graph.variable parameter @b : tensor<3xf32>
graph.entry @train {
  %a = graph.load @a : tensor<f32>
  graph.gradient @a, %a : tensor<f32>
  %b = graph.load @b : tensor<3xf32>
  graph.gradient @b, %b : tensor<3xf32>
}
