// The tuner names the card that it predicts times for, which need not have the target's architecture.
// RUN: reprise tune %s --loss mse --target cuda | FileCheck %s --check-prefix=ANY
// RUN: reprise tune %s --loss mse --target cuda:sm_89 | FileCheck %s --check-prefix=ARCHITECTURE
// RUN: reprise tune %s --loss mse --device l4 | FileCheck %s --check-prefix=NAMED

// ANY: Machine h100, standing in for sm_80 and later
// ARCHITECTURE: Machine rtx4090, standing in for sm_89 and later
// NAMED: Machine l4{{$}}
graph.variable input @x : tensor<2x4xf32>
graph.variable parameter @w : tensor<4xf32>
graph.entry @train {
  %x = graph.load @x : tensor<2x4xf32>
  %w = graph.load @w : tensor<4xf32>
  %rows = graph.broadcast %w axes [1] : (tensor<4xf32>) -> tensor<2x4xf32>
  %y = graph.mul %x, %rows : tensor<2x4xf32>
  graph.return %y : tensor<2x4xf32>
}
