// RUN: reprise-opt %s --fuse=library-calls=true | FileCheck %s

!m = tensor<8x8xf32>
graph.variable input @x : !m
graph.variable input @r : !m
graph.variable parameter @b : tensor<8xf32>

// A library adds a bias and a residual, but nothing else.
// CHECK-LABEL: graph.entry @epilogue
// CHECK: %[[Y:.*]] = graph.call @matmul_0(%{{.*}}, %{{.*}}, %{{.*}})
// CHECK-NEXT: %[[P:.*]] = graph.call @matmul_1(%[[Y]])
// CHECK-NEXT: graph.call @loop_2(%[[P]])
graph.entry @epilogue {
  %x = graph.load @x : !m
  %r = graph.load @r : !m
  %b = graph.load @b : tensor<8xf32>
  %0 = graph.matmul %x, %x : (!m, !m) -> !m
  %bias = graph.broadcast %b axes [1] : (tensor<8xf32>) -> !m
  %1 = graph.add %0, %bias : !m
  %2 = graph.add %r, %1 : !m
  %t = graph.transpose %2 axes [1, 0] : (!m) -> !m
  %3 = graph.matmul %t, %2 : (!m, !m) -> !m
  %4 = graph.tanh %3 : !m
  graph.return %4 : !m
}

// Rows that overlap are no matrix to a library, so they are copied.
// CHECK-LABEL: graph.entry @operand
// CHECK: %[[COPY:.*]] = graph.call @loop_
// CHECK-NEXT: graph.call @matmul_{{.*}}(%[[COPY]], %{{.*}})
graph.entry @operand {
  %x = graph.load @x : !m
  %b = graph.load @b : tensor<8xf32>
  %rows = graph.broadcast %b axes [1] : (tensor<8xf32>) -> !m
  %0 = graph.matmul %rows, %x : (!m, !m) -> !m
  graph.return %0 : !m
}

// A bias goes with the product even if what follows cannot, and a transpose sees through a reshape.
// CHECK-LABEL: graph.entry @views
// CHECK-NOT: graph.call
// CHECK: %[[Y:.*]] = graph.call @matmul_{{.*}}(%{{.*}}, %{{.*}})
// CHECK-NEXT: graph.call @loop_2(%[[Y]])
graph.variable input @heads : tensor<3x5x2x4xf32>
graph.entry @views {
  %heads = graph.load @heads : tensor<3x5x2x4xf32>
  %b = graph.load @b : tensor<8xf32>
  %x = graph.reshape %heads : (tensor<3x5x2x4xf32>) -> tensor<15x8xf32>
  %t = graph.transpose %x axes [1, 0] : (tensor<15x8xf32>) -> tensor<8x15xf32>
  %0 = graph.matmul %t, %x : (tensor<8x15xf32>, tensor<15x8xf32>) -> !m
  %bias = graph.broadcast %b axes [1] : (tensor<8xf32>) -> !m
  %1 = graph.add %0, %bias : !m
  %2 = graph.tanh %1 : !m
  graph.return %2 : !m
}
