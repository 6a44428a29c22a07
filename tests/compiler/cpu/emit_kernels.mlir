// RUN: reprise-opt %s --cpu-emit-kernels=target=cpu:x86-64-v3 --cse \
// RUN:   | FileCheck %s -DLOOP=16 -DLANES=8 --check-prefixes=CHECK,TWELVE --implicit-check-not=vector.gather
// RUN: reprise-opt %s --cpu-emit-kernels=target=cpu:x86-64-v4 --cse | FileCheck %s -DLOOP=32 -DLANES=16
// RUN: reprise-opt %s --cpu-emit-kernels=target=cpu:arm64 --cse | FileCheck %s -DLOOP=8 -DLANES=4

// Reshapes cost no gather, a row's own factor is loaded once, and a short vector ends the row.
// CHECK-LABEL: func.func @loop(%arg0: memref<402xf32>, %arg1: memref<6xf32>, %arg2: memref<402xf32>,
// CHECK-SAME: %arg3: memref<0xf32>, %[[BEGIN:.*]]: index, %[[END:.*]]: index)
// CHECK: scf.for %{{.*}} = %[[BEGIN]] to %[[END]]
// CHECK: memref.load %arg1
// CHECK: scf.for
// CHECK: vector.load %arg0{{.*}} vector<[[LOOP]]xf32>
// CHECK: math.exp {{.*}} vector<[[LOOP]]xf32>
// CHECK: vector.store {{.*}} vector<[[LOOP]]xf32>
// CHECK: vector.store {{.*}} vector<3xf32>
graph.kernel @loop {
^bb0(%a: tensor<2x201xf32>, %b: tensor<6xf32>):
  %x = graph.reshape %a : (tensor<2x201xf32>) -> tensor<6x67xf32>
  %e = graph.exp %x : tensor<6x67xf32>
  %f = graph.broadcast %b axes [0] : (tensor<6xf32>) -> tensor<6x67xf32>
  %r = graph.mul %e, %f : tensor<6x67xf32>
  graph.return %r : tensor<6x67xf32>
}

// A transposed operand is packed by shuffles, and the tile's sums stay in registers.
// CHECK-LABEL: func.func @matmul
// CHECK: vector.shuffle
// TWELVE: :12 = scf.for
// CHECK: vector.fma {{.*}} : vector<[[LANES]]xf32>
// CHECK: math.tanh
graph.kernel @matmul {
^bb0(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>):
  %t = graph.transpose %b axes [1, 0] : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %p = graph.matmul %a, %t : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %r = graph.tanh %p : tensor<64x64xf32>
  graph.return %r : tensor<64x64xf32>
}
