// RUN: reprise-opt %s --rematerialize | FileCheck %s --check-prefix=KEPT
// RUN: reprise-opt %s --rematerialize=policy=none | FileCheck %s --check-prefix=KEPT
// RUN: reprise-opt %s --rematerialize=policy=full | FileCheck %s
// RUN: reprise-opt %s --rematerialize=budget=1024 | FileCheck %s
// RUN: reprise-opt %s --rematerialize=budget=1024 --assign-memory | FileCheck %s --check-prefix=PACKED
// RUN: not reprise-opt %s --rematerialize=budget=1023 2>&1 | FileCheck %s --check-prefix=REFUSED

// KEPT-NOT: recomputed

// CHECK: %[[X:.*]] = graph.load @x
// CHECK: graph.call @one(%[[X]]) {graph.tag
// CHECK: %[[AGAIN:.*]] = graph.call @one(%[[X]]) {graph.tag = {{.*}}, recomputed}
// CHECK-NEXT: %[[Y:.*]] = graph.call @two(%{{.*}}, %[[AGAIN]])
// CHECK-NEXT: graph.store @y, %[[Y]]

// PACKED: exec.arena 1024
// REFUSED: the step needs 1024 bytes

// Each value is 256 bytes, and matmuls cannot run in place.
!m = tensor<8x8xf32>
#layer = #graph.tag<forward "" layer 0>
#backward = #graph.tag<backward "">
graph.variable input @x : !m
graph.variable output @y : !m
graph.kernel @one attributes {seconds = 1.0} {
^bb0(%a: !m):
  %r = graph.matmul %a, %a : (!m, !m) -> !m
  graph.return %r : !m
}
graph.kernel @two attributes {seconds = 1.0} {
^bb0(%a: !m, %b: !m):
  %r = graph.matmul %a, %b : (!m, !m) -> !m
  graph.return %r : !m
}
graph.entry @train {
  %x = graph.load @x : !m
  %0 = graph.call @one(%x) {graph.tag = #layer} : (!m) -> !m
  %1 = graph.call @one(%0) {graph.tag = #layer} : (!m) -> !m
  %2 = graph.call @one(%1) : (!m) -> !m
  %3 = graph.call @two(%2, %0) {graph.tag = #backward} : (!m, !m) -> !m
  graph.store @y, %3 : !m
}
