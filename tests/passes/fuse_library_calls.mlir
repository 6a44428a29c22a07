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
