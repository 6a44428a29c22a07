// RUN: reprise-opt %s --apply-optimizer=optimizer=sgd \
// RUN:   | FileCheck %s --implicit-check-not=optimizer_state --implicit-check-not=graph.gradient
// RUN: reprise-opt %s --apply-optimizer | FileCheck %s --check-prefixes=CHECK,ADAMW
// RUN: not reprise-opt %s --apply-optimizer=optimizer=lion 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK: graph.variable setting @reprise.learning_rate
// ADAMW: graph.variable optimizer_state @reprise.first_moment.matrix : tensor<2x3xf32>
// ADAMW: graph.variable optimizer_state @reprise.second_moment.matrix : tensor<2x3xf32>
// ADAMW: graph.store @reprise.first_moment.matrix
// ADAMW: graph.store @reprise.second_moment.matrix

// A matrix decays.
// CHECK: %[[MATRIX:.*]] = graph.load @matrix
// CHECK: %[[DECAYED:.*]] = graph.mul %[[MATRIX]]
// CHECK-NEXT: %[[NEW:.*]] = graph.sub %[[DECAYED]]
// CHECK-NEXT: graph.store @matrix, %[[NEW]] {graph.tag = #graph.tag<update "optimizer">}

// A bias does not.
// CHECK: %[[BIAS:.*]] = graph.load @bias
// CHECK-NEXT: %[[NEW:.*]] = graph.sub %[[BIAS]]
// CHECK-NEXT: graph.store @bias, %[[NEW]]

// UNKNOWN: unknown optimizer 'lion'
graph.variable parameter @matrix : tensor<2x3xf32>
graph.variable parameter @bias : tensor<3xf32>
graph.entry @train {
  %g = graph.constant 1.0 : tensor<2x3xf32>
  graph.gradient @matrix, %g : tensor<2x3xf32>
  %h = graph.constant 1.0 : tensor<3xf32>
  graph.gradient @bias, %h : tensor<3xf32>
}
