// RUN: reprise-opt %s --chunk-rows="max-bytes=1600 row-multiple=2" | FileCheck %s

!x = tensor<6x2xf32>
!wide = tensor<6x100xf32>
!up = tensor<2x100xf32>
!down = tensor<100x2xf32>

graph.variable input @x : !x
graph.variable parameter @up : !up
graph.variable parameter @down : !down

// One chunk is finished before the next begins.
// CHECK-LABEL: graph.entry @mlp
// CHECK: %[[X:.*]]:2 = graph.split {{.*}} -> (tensor<4x2xf32>, tensor<2x2xf32>)
// CHECK-NEXT: graph.matmul %[[X]]#0, {{.*}} -> tensor<4x100xf32>
// CHECK-NEXT: graph.tanh
// CHECK-NEXT: graph.matmul
// CHECK-NEXT: %[[FIRST:.*]] = graph.add %[[X]]#0
// CHECK-NEXT: graph.matmul %[[X]]#1, {{.*}} -> tensor<2x100xf32>
// CHECK-NEXT: graph.tanh
// CHECK-NEXT: graph.matmul
// CHECK-NEXT: %[[SECOND:.*]] = graph.add %[[X]]#1
// CHECK-NEXT: %[[Y:.*]] = graph.concat %[[FIRST]], %[[SECOND]] axis 0
// CHECK-NEXT: graph.return %[[Y]]
graph.entry @mlp {
  %x = graph.load @x : !x
  %up = graph.load @up : !up
  %wide = graph.matmul %x, %up : (!x, !up) -> !wide
  %active = graph.tanh %wide : !wide
  %down = graph.load @down : !down
  %narrow = graph.matmul %active, %down : (!wide, !down) -> !x
  %y = graph.add %x, %narrow : !x
  graph.return %y : !x
}

// What is needed whole gains nothing from chunks.
// CHECK-LABEL: graph.entry @projection
// CHECK-NOT: graph.split
graph.entry @projection {
  %x = graph.load @x : !x
  %up = graph.load @up : !up
  %wide = graph.matmul %x, %up : (!x, !up) -> !wide
  graph.return %wide : !wide
}

// Nor does a product that is smaller than its weight.
// CHECK-LABEL: graph.entry @large_weight
// CHECK-NOT: graph.split
graph.entry @large_weight {
  %x = graph.constant 1.0 : tensor<6x8xf32>
  %up = graph.constant 1.0 : tensor<8x100xf32>
  %down = graph.load @down : !down
  %wide = graph.matmul %x, %up : (tensor<6x8xf32>, tensor<8x100xf32>) -> !wide
  %y = graph.matmul %wide, %down : (!wide, !down) -> !x
  graph.return %y : !x
}

// Checkpointing policies need each layer's ops to stand together.
// CHECK-LABEL: graph.entry @two_layers
// CHECK-NOT: graph.split
graph.entry @two_layers {
  %x = graph.load @x : !x
  %up = graph.load @up : !up
  %down = graph.load @down : !down
  %wide = graph.matmul %x, %up {graph.tag = #graph.tag<forward "up" layer 0>} : (!x, !up) -> !wide
  %y = graph.matmul %wide, %down {graph.tag = #graph.tag<forward "down" layer 1>}
      : (!wide, !down) -> !x
  graph.return %y : !x
}
