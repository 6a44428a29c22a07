// RUN: reprise-opt %s --attach-loss=loss=cross-entropy | FileCheck %s --check-prefixes=CHECK,CLASSES
// RUN: reprise-opt %s --attach-loss=loss=mse | FileCheck %s --check-prefixes=CHECK,FLOATS
// RUN: reprise-opt %s --attach-loss=loss=bce | FileCheck %s --check-prefixes=CHECK,FLOATS
// RUN: not reprise-opt %s --attach-loss=loss=hinge 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not reprise-opt %s --attach-loss=loss=mse --attach-loss=loss=mse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TWICE

// CLASSES: graph.variable input @labels : tensor<4xi32> {allows_ignored, index_limit = 3 : i64}
// FLOATS: graph.variable input @labels : tensor<4x3xf32>
// CHECK: graph.load @labels {graph.tag = #graph.tag<forward "loss">}
// CHECK: graph.return %{{.*}} : tensor<f32>
// UNKNOWN: unknown loss 'hinge'
// TWICE: leave --loss out if it returns its own loss
graph.variable parameter @w : tensor<4x3xf32>
graph.entry @train {
  %w = graph.load @w : tensor<4x3xf32>
  graph.return %w : tensor<4x3xf32>
}
