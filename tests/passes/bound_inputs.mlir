// RUN: reprise-opt %s --bound-inputs | FileCheck %s

// CHECK: @ids : tensor<2x2xi32> {index_limit = 9 : i64}
// CHECK: @labels : tensor<4xi32> {allows_ignored, index_limit = 9 : i64}
// The stricter of two uses holds.
// CHECK: @both : tensor<4xi32> {index_limit = 4 : i64}
// Arithmetic hides the range.
// CHECK: @offsets : tensor<4xi32>{{$}}
// A slice says nothing about the other columns.
// CHECK: @fields : tensor<8xi32>{{$}}
!table = tensor<9x3xf32>
!rows = tensor<4x3xf32>
!ids = tensor<4xi32>
graph.variable input @ids : tensor<2x2xi32>
graph.variable input @labels : !ids
graph.variable input @both : !ids
graph.variable input @offsets : !ids
graph.variable input @fields : tensor<8xi32>
graph.entry @train {
  %table = graph.constant 0.0 : !table
  %ids = graph.load @ids : tensor<2x2xi32>
  %labels = graph.load @labels : !ids
  %both = graph.load @both : !ids
  %offsets = graph.load @offsets : !ids
  %flat = graph.reshape %ids : (tensor<2x2xi32>) -> !ids
  %x = graph.gather %table, %flat : (!table, !ids) -> !rows
  %0 = graph.linear_cross_entropy %x, %table, %labels : (!rows, !table, !ids) -> tensor<4xf32>
  %1 = graph.gather %x, %both : (!rows, !ids) -> !rows
  %2 = graph.linear_cross_entropy %x, %table, %both : (!rows, !table, !ids) -> tensor<4xf32>
  %fields = graph.load @fields : tensor<8xi32>
  %field = graph.slice %fields axis 0 from 4 : (tensor<8xi32>) -> !ids
  %4 = graph.gather %table, %field : (!table, !ids) -> !rows
  %sum = graph.add %offsets, %offsets : !ids
  %3 = graph.gather %table, %sum : (!table, !ids) -> !rows
}
