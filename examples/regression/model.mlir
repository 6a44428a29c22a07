// A network of two layers that predicts one number from eight. It returns predictions, so it is
// compiled with `--loss mse`.

!x = tensor<32x8xf32>
!hidden = tensor<32x64xf32>
!y = tensor<32x1xf32>

graph.variable input @x : !x
graph.variable parameter @up : tensor<8x64xf32> {stddev = 0.35}
graph.variable parameter @bias : tensor<64xf32>
graph.variable parameter @down : tensor<64x1xf32> {stddev = 0.125}

graph.entry @train {
  %x = graph.load @x : !x
  %up = graph.load @up : tensor<8x64xf32>
  %bias = graph.load @bias : tensor<64xf32>
  %down = graph.load @down : tensor<64x1xf32>

  %product = graph.matmul %x, %up : (!x, tensor<8x64xf32>) -> !hidden
  %biases = graph.broadcast %bias axes [1] : (tensor<64xf32>) -> !hidden
  %sum = graph.add %product, %biases : !hidden
  %hidden = graph.gelu erf %sum : !hidden
  %y = graph.matmul %hidden, %down : (!hidden, tensor<64x1xf32>) -> !y
  graph.return %y : !y
}
