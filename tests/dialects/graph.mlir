// Every op survives printing and parsing, in both of MLIR's forms.
// RUN: reprise-opt %s | reprise-opt | FileCheck %s
// RUN: reprise-opt %s --mlir-print-op-generic | reprise-opt | FileCheck %s

!m = tensor<4x8xf32>
!v = tensor<8xf32>
!ids = tensor<4xi32>
!heads = tensor<1x4x1x8xf32>

// CHECK: module attributes {graph.version = 1 : i64}
module attributes {graph.version = 1} {
  // CHECK: graph.variable parameter @w : tensor<4x8xf32> {aliases = ["v"], stddev = 2.000000e-02 : f64}
  graph.variable parameter @w : !m {aliases = ["v"], stddev = 0.02}
  // CHECK: graph.variable input @ids : tensor<4xi32> {allows_ignored, index_limit = 4 : i64}
  graph.variable input @ids : !ids {allows_ignored, index_limit = 4}
  // CHECK: graph.variable parameter @frozen : tensor<8xbf16> {frozen}
  graph.variable parameter @frozen : tensor<8xbf16> {frozen}
  // CHECK: graph.variable input @mask : tensor<4xi32> otherwise ones
  graph.variable input @mask : !ids otherwise ones
  // CHECK: graph.variable constant @table : tensor<1xf32> {value = array<f32: 5.000000e-01>}
  graph.variable constant @table : tensor<1xf32> {value = array<f32: 0.5>}
  graph.variable setting @key : tensor<3xi32>

  // CHECK: graph.kernel @k attributes {seconds = 1.000000e+00 : f64, workspace_bytes = 64 : i64}
  graph.kernel @k attributes {seconds = 1.0, workspace_bytes = 64} {
  ^bb0(%x: !m):
    graph.return %x : !m
  }

  // CHECK: graph.entry @train
  graph.entry @train {
    // CHECK-NEXT: %[[W:.*]] = graph.load @w : tensor<4x8xf32>
    %w = graph.load @w : !m
    %ids = graph.load @ids : !ids
    %key = graph.load @key : tensor<3xi32>
    // CHECK: graph.neg %[[W]] {graph.tag = #graph.tag<backward "mlp.up" layer 0>} : tensor<4x8xf32>
    %0 = graph.neg %w {graph.tag = #graph.tag<backward "mlp.up" layer 0>} : !m
    // CHECK: graph.exp %[[W]] {graph.tag = #graph.tag<forward "loss">}
    %1 = graph.exp %w {graph.tag = #graph.tag<forward "loss">} : !m
    // CHECK: graph.add %[[W]], %[[W]] : tensor<4x8xf32>
    %2 = graph.add %w, %w : !m
    // CHECK: %[[MASK:.*]] = graph.compare le %[[W]], %[[W]] : tensor<4x8xf32>
    %3 = graph.compare le %w, %w : !m
    // CHECK: graph.select %[[MASK]], %[[W]], %[[W]] : tensor<4x8xf32>
    %4 = graph.select %3, %w, %w : !m
    // CHECK: graph.convert %[[MASK]] : (tensor<4x8xi1>) -> tensor<4x8xf32>
    %5 = graph.convert %3 : (tensor<4x8xi1>) -> !m
    // CHECK: %[[V:.*]] = graph.constant 1.500000e+00 : tensor<8xf32>
    %v = graph.constant 1.5 : !v
    // CHECK: graph.iota axis 0 : tensor<4xi32>
    %6 = graph.iota axis 0 : !ids
    // CHECK: %[[S:.*]] = graph.stream %{{.*}} site 3 : (tensor<3xi32>) -> tensor<4xi32>
    %s = graph.stream %key site 3 : (tensor<3xi32>) -> tensor<4xi32>
    // CHECK: graph.random %[[S]] : (tensor<4xi32>) -> tensor<4x8xf32>
    %7 = graph.random %s : (tensor<4xi32>) -> !m
    // CHECK: graph.broadcast %[[V]] axes [1]
    %8 = graph.broadcast %v axes [1] : (!v) -> !m
    // CHECK: %[[H:.*]] = graph.reshape %[[W]] : (tensor<4x8xf32>) -> tensor<1x4x1x8xf32>
    %h = graph.reshape %w : (!m) -> !heads
    // CHECK: %[[T:.*]] = graph.transpose %[[W]] axes [1, 0]
    %t = graph.transpose %w axes [1, 0] : (!m) -> tensor<8x4xf32>
    // CHECK: graph.slice %[[W]] axis 1 from 2 : (tensor<4x8xf32>) -> tensor<4x3xf32>
    %9 = graph.slice %w axis 1 from 2 : (!m) -> tensor<4x3xf32>
    // CHECK: graph.concat %[[W]], %[[W]] axis 0
    %10 = graph.concat %w, %w axis 0 : (!m, !m) -> tensor<8x8xf32>
    // CHECK: :2 = graph.split %[[V]] axis 0
    %11:2 = graph.split %v axis 0 : (!v) -> (tensor<3xf32>, tensor<5xf32>)
    // CHECK: graph.reduce max %[[W]] axes [0]
    %12 = graph.reduce max %w axes [0] : (!m) -> !v
    // CHECK: graph.gather %[[W]], %[[IDS:.*]] : (
    %13 = graph.gather %w, %ids : (!m, !ids) -> !m
    // CHECK: graph.scatter_add %[[W]], %[[IDS]], %[[W]]
    %14 = graph.scatter_add %w, %ids, %w : (!m, !ids, !m) -> !m
    // CHECK: graph.matmul %[[W]], %[[T]]
    %15 = graph.matmul %w, %t : (!m, tensor<8x4xf32>) -> tensor<4x4xf32>
    // CHECK: graph.gelu tanh %[[W]] : tensor<4x8xf32>
    %16 = graph.gelu tanh %w : !m
    // CHECK: graph.dropout %[[W]], %[[S]] rate 1.000000e-01
    %17 = graph.dropout %w, %s rate 0.1 : (!m, tensor<4xi32>) -> !m
    // CHECK: graph.normalize centered %[[W]] shift %[[V]] epsilon 1.000000e-05
    %18 = graph.normalize centered %w shift %v epsilon 1.0e-5 : (!m, !v) -> !m
    // CHECK: graph.attention %[[H]], %[[H]], %[[H]], %[[S]] {causal, dropout = 5.000000e-01 : f64, scale = 2.000000e+00 : f64}
    %o, %l = graph.attention %h, %h, %h, %s {causal, dropout = 0.5, scale = 2.0}
        : (!heads, !heads, !heads, tensor<4xi32>) -> (!heads, tensor<1x1x4xf32>)
    // CHECK: graph.attention_grad {{.*}} {scale = 2.000000e+00 : f64}
    %19:3 = graph.attention_grad %h, %h, %h, %o, %l, %o {scale = 2.0}
        : (!heads, !heads, !heads, !heads, tensor<1x1x4xf32>, !heads) -> (!heads, !heads, !heads)
    // CHECK: %[[LOSS:.*]] = graph.linear_cross_entropy %[[W]], %[[W]], %[[IDS]]
    %loss = graph.linear_cross_entropy %w, %w, %ids : (!m, !m, !ids) -> tensor<4xf32>
    // CHECK: graph.linear_cross_entropy_grad %[[W]], %[[W]], %[[IDS]], %[[LOSS]]
    %20:2 = graph.linear_cross_entropy_grad %w, %w, %ids, %loss
        : (!m, !m, !ids, tensor<4xf32>) -> (!m, !m)
    // CHECK: graph.linear_cross_entropy %[[W]], %[[W]], %[[IDS]], %[[LOSS]] {z_weight = 5.000000e-01 : f64}
    %biased = graph.linear_cross_entropy %w, %w, %ids, %loss {z_weight = 0.5}
        : (!m, !m, !ids, tensor<4xf32>) -> tensor<4xf32>
    // CHECK: graph.attention %[[H]], %[[H]], %[[H]] from %{{.*}} {scale
    %first = graph.iota axis 1 : tensor<1x4xi32>
    %bounded:2 = graph.attention %h, %h, %h from %first {scale = 2.0}
        : (!heads, !heads, !heads, tensor<1x4xi32>) -> (!heads, tensor<1x1x4xf32>)
    // CHECK: graph.reverse %[[W]] axis 1 : (tensor<4x8xf32>) -> tensor<4x8xf32>
    %reversed = graph.reverse %w axis 1 : (!m) -> !m
    // CHECK: graph.swish %[[W]] slope 1.000000e+00 : tensor<4x8xf32>
    %swish = graph.swish %w slope 1.0 : !m
    // CHECK: graph.total %[[V]] : tensor<8xf32>
    %total = graph.total %v : !v
    // CHECK: graph.call @k(%[[W]]) {recomputed} : (tensor<4x8xf32>) -> tensor<4x8xf32>
    %21 = graph.call @k(%w) {recomputed} : (!m) -> !m
    // CHECK: graph.gradient @w, %[[W]] : tensor<4x8xf32>
    graph.gradient @w, %w : !m
    // CHECK: graph.store @w, %[[W]] : tensor<4x8xf32>
    graph.store @w, %w : !m
    // CHECK: graph.return %[[LOSS]] : tensor<4xf32>
    graph.return %loss : tensor<4xf32>
  }
}
