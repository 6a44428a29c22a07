// RUN: reprise-opt %s --decompose | FileCheck %s --check-prefixes=CHECK,KEPT
// RUN: reprise-opt %s --decompose=attention=true | FileCheck %s --check-prefixes=CHECK,SPELLED
// RUN: reprise-opt %s --decompose=min-groups=3 | FileCheck %s --check-prefixes=CHECK,HEADS

// CHECK-LABEL: @composites
// CHECK: graph.tanh {{.*}} {graph.tag = #graph.tag<forward "mlp.activation" layer 1>}
// KEPT: graph.attention
// SPELLED-COUNT-2: graph.matmul
!heads = tensor<1x4x2x8xf32>
graph.entry @composites {
  %x = graph.constant 1.0 : !heads
  %y = graph.gelu tanh %x {graph.tag = #graph.tag<forward "mlp.activation" layer 1>} : !heads
  %o, %l = graph.attention %y, %y, %y {scale = 1.0}
      : (!heads, !heads, !heads) -> (!heads, tensor<1x2x4xf32>)
}

// CHECK-LABEL: @few_groups
// KEPT: graph.attention_grad {{.*}} -> (tensor<1x4x6x8xf32>, tensor<1x4x2x8xf32>, tensor<1x4x2x8xf32>)
// HEADS: graph.attention_grad {{.*}} -> (tensor<1x4x6x8xf32>, tensor<1x4x6x8xf32>, tensor<1x4x6x8xf32>)
// HEADS-COUNT-2: graph.reduce sum %{{.*}} axes [3] : (tensor<1x4x2x3x8xf32>) -> tensor<1x4x2x8xf32>
!queries = tensor<1x4x6x8xf32>
graph.entry @few_groups {
  %q = graph.constant 1.0 : !queries
  %k = graph.constant 1.0 : !heads
  %l = graph.constant 1.0 : tensor<1x6x4xf32>
  %g:3 = graph.attention_grad %q, %k, %k, %q, %l, %q {scale = 1.0}
      : (!queries, !heads, !heads, !queries, tensor<1x6x4xf32>, !queries) -> (!queries, !heads, !heads)
}

// CHECK-LABEL: @reductions
// CHECK: graph.reduce sum %{{.*}} axes [2] : (tensor<2x3x4xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: graph.reduce sum %{{.*}} axes [0] : (tensor<2x3xf32>) -> tensor<3xf32>
graph.entry @reductions {
  %x = graph.constant 1.0 : tensor<2x3x4xf32>
  %y = graph.reduce sum %x axes [0, 2] : (tensor<2x3x4xf32>) -> tensor<3xf32>
}

// CHECK-LABEL: @streams
// CHECK: %[[TABLE:.*]] = graph.reshape {{.*}} -> tensor<12xi32>
// CHECK: %[[FIRST:.*]] = graph.slice %[[TABLE]] axis 0 from 0
// CHECK: %[[THIRD:.*]] = graph.slice %[[TABLE]] axis 0 from 8
// CHECK: graph.return %[[FIRST]], %[[THIRD]]
graph.entry @streams {
  %key = graph.iota axis 0 : tensor<3xi32>
  %a = graph.stream %key site 0 : (tensor<3xi32>) -> tensor<4xi32>
  %b = graph.stream %key site 2 : (tensor<3xi32>) -> tensor<4xi32>
  graph.return %a, %b : tensor<4xi32>, tensor<4xi32>
}
