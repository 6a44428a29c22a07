// RUN: reprise-opt %s --split-input-file --verify-diagnostics --assign-memory | FileCheck %s

// The first call reads a view. The second overwrites its dead input, and the third the variable.
// CHECK: exec.arena 576 {
// CHECK-NEXT: exec.place @x at <0 + 256>
// CHECK-NEXT: exec.place @y at <256 + 128>
// CHECK-NEXT: exec.entry "train" {
// CHECK-NEXT: exec.launch @k reads [<128 + 128>] writes [<[[T:[0-9]+]] + 128>] workspace <{{.*}} + 64>
// CHECK-NEXT: exec.launch @k reads [<[[T]] + 128>] writes [<[[T]] + 128>]
// CHECK-NEXT: exec.launch @k reads [<[[T]] + 128>] writes [<256 + 128>]
// CHECK-NOT: graph.entry
!v = tensor<32xf32>
graph.variable input @x : tensor<64xf32>
graph.variable output @y : !v
graph.kernel @k attributes {seconds = 1.0, workspace_bytes = 64} {
^bb0(%a: !v):
  %r = graph.exp %a : !v
  graph.return %r : !v
}
graph.entry @train {
  %x = graph.load @x : tensor<64xf32>
  %half = graph.slice %x axis 0 from 32 : (tensor<64xf32>) -> !v
  %0 = graph.call @k(%half) : (!v) -> !v
  %1 = graph.call @k(%0) : (!v) -> !v
  %2 = graph.call @k(%1) : (!v) -> !v
  graph.store @y, %2 : !v
}

// -----

// A cache lies after the other variables, where training keeps its activations.
// CHECK: exec.arena 384 {
// CHECK-NEXT: exec.place @x at <0 + 128>
// CHECK-NEXT: exec.place @y at <128 + 128>
// CHECK-NEXT: exec.place @cache at <256 + 128>
// CHECK-NEXT: exec.entry "train" {
// CHECK-NEXT: exec.launch @k reads [<0 + 128>] writes [<256 + 128>]
// CHECK: exec.entry "generate" {
// CHECK-NEXT: exec.launch @k reads [<256 + 128>] writes [<256 + 128>]
// CHECK-NEXT: exec.launch @k reads [<256 + 128>] writes [<128 + 128>]
!v = tensor<32xf32>
graph.variable generation @cache : !v
graph.variable input @x : !v
graph.variable output @y : !v
graph.kernel @k attributes {seconds = 1.0} {
^bb0(%a: !v):
  %r = graph.exp %a : !v
  graph.return %r : !v
}
graph.entry @generate {
  %old = graph.load @cache : !v
  %new = graph.call @k(%old) : (!v) -> !v
  %y = graph.call @k(%new) : (!v) -> !v
  graph.store @cache, %new : !v
  graph.store @y, %y : !v
}
graph.entry @train {
  %x = graph.load @x : !v
  %0 = graph.call @k(%x) : (!v) -> !v
  %1 = graph.call @k(%0) : (!v) -> !v
  graph.store @y, %1 : !v
}

// -----

graph.entry @train {
  // expected-error @+1 {{stands outside any kernel; run fuse first}}
  %x = graph.constant 1.0 : tensor<f32>
}
