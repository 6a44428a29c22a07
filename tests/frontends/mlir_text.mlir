// A bracket in an arrow, a string or a comment closes nothing.
// DEFINE: %{start} =
// DEFINE: %{piece} =
// DEFINE: %{write} = awk 'BEGIN { printf "%{start}"; for (i = 0; i < 100000; ++i) printf "%{piece}" }' > %t.mlir

// REDEFINE: %{start} = !t =
// REDEFINE: %{piece} = () -> (
// RUN: %{write} && not reprise plan %t.mlir 2>&1 | FileCheck %s --check-prefix=DEEP
// REDEFINE: %{start} = #a =
// REDEFINE: %{piece} = [\"\\\")\",
// RUN: %{write} && not reprise plan %t.mlir 2>&1 | FileCheck %s --check-prefix=DEEP
// REDEFINE: %{piece} = [ // ]\n
// RUN: %{write} && not reprise plan %t.mlir 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: brackets nest more than 200 deep

// REDEFINE: %{start} = #a = affine_map<(d) -> (
// REDEFINE: %{piece} = -
// RUN: %{write} && not reprise plan %t.mlir 2>&1 | FileCheck %s --check-prefix=AFFINE
// AFFINE: an affine expression is too long

// Nor does it open anything, and a short affine expression does no harm.
// REDEFINE: %{start} =
// REDEFINE: %{piece} = // (\n
// RUN: %{write} && cat %s >> %t.mlir && reprise plan %t.mlir --loss mse | FileCheck %s
// CHECK: Parameters 4
#unused = affine_map<(d) -> (d + 1)>
graph.variable input @x : tensor<2x4xf32>
graph.variable parameter @affine_map : tensor<4xf32>
graph.entry @train {
  %x = graph.load @x : tensor<2x4xf32>
  %w = graph.load @affine_map : tensor<4xf32>
  %rows = graph.broadcast %w axes [1] : (tensor<4xf32>) -> tensor<2x4xf32>
  %y = graph.mul %x, %rows : tensor<2x4xf32>
  graph.return %y : tensor<2x4xf32>
}
