// RUN: reprise-opt %s --cuda-emit-kernels --cse | FileCheck %s --implicit-check-not=@matmul

// CHECK: gpu.module @index32

// A thread takes 16 aligned bytes.
// CHECK-LABEL: gpu.func @loop(
// CHECK: vector.load {{.*}} {alignment = 16 : i64} : memref<512xi16>, vector<8xi16>
// CHECK: vector.store {{.*}} {alignment = 16 : i64} : memref<512xi16>, vector<8xi16>
graph.kernel @loop {
^bb0(%a: tensor<8x64xbf16>):
  %x = graph.convert %a : (tensor<8x64xbf16>) -> tensor<8x64xf32>
  %y = graph.neg %x : tensor<8x64xf32>
  %r = graph.convert %y : (tensor<8x64xf32>) -> tensor<8x64xbf16>
  graph.return %r : tensor<8x64xbf16>
}

// A row is read once, and summed by shuffles.
// CHECK-LABEL: gpu.func @rows(
// CHECK: vector.load
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK-NOT: vector.load
// CHECK: vector.store
graph.kernel @rows {
^bb0(%a: tensor<8x128xf32>):
  %sum = graph.reduce sum %a axes [1] : (tensor<8x128xf32>) -> tensor<8xf32>
  %all = graph.broadcast %sum axes [0] : (tensor<8xf32>) -> tensor<8x128xf32>
  %r = graph.div %a, %all : tensor<8x128xf32>
  graph.return %r : tensor<8x128xf32>
}

// CHECK-LABEL: gpu.func @transpose(
// CHECK-SAME: workgroup({{.*}} memref<1056xf32
// CHECK: gpu.barrier
graph.kernel @transpose {
^bb0(%a: tensor<64x96xf32>):
  %r = graph.transpose %a axes [1, 0] : (tensor<64x96xf32>) -> tensor<96x64xf32>
  graph.return %r : tensor<96x64xf32>
}

// CHECK-LABEL: gpu.func @columns(
// CHECK-LABEL: gpu.func @columns_part2(
graph.kernel @columns {
^bb0(%a: tensor<4096x64xf32>):
  %r = graph.reduce sum %a axes [0] : (tensor<4096x64xf32>) -> tensor<64xf32>
  graph.return %r : tensor<64xf32>
}

graph.kernel @matmul {
^bb0(%a: tensor<8x8xf32>):
  %r = graph.matmul %a, %a : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  graph.return %r : tensor<8x8xf32>
}

// CHECK: gpu.module @index64
// CHECK-NEXT: gpu.func @large(
graph.kernel @large {
^bb0(%a: tensor<65536x65536xf32>):
  %r = graph.neg %a : tensor<65536x65536xf32>
  graph.return %r : tensor<65536x65536xf32>
}
