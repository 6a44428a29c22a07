// Ops that stay whole through autodiff, because their own gradient needs less memory than that of
// their parts. Part of ops.td.

def Graph_SplitOp : Graph_PureOp<"split", [Differentiable, Composite]> {
  let summary = "Cuts a tensor along an axis; the inverse of `graph.concat`";
  let arguments = (ins Graph_Tensor:$x, I64Attr:$axis);
  let results = (outs Variadic<Graph_Tensor>:$parts);
  let assemblyFormat = "$x `axis` $axis " # signature;
  let hasVerifier = 1;
}

def Graph_GeluOp : Graph_PureOp<"gelu", [Differentiable, Composite, SameOperandsAndResultType]> {
  let summary = "x times the normal distribution function of x";
  let arguments = (ins Graph_GeluForm:$form, Graph_Floats:$x);
  let results = (outs Graph_Floats:$result);
  let assemblyFormat = "$form $x attr-dict `:` type($result)";
}

def Graph_SwishOp : Graph_PureOp<"swish", [Differentiable, Composite, SameOperandsAndResultType]> {
  let summary = "x times the logistic function of `slope` * x; SiLU has a slope of 1";
  let arguments = (ins Graph_Floats:$x, F64Attr:$slope);
  let results = (outs Graph_Floats:$result);
  let assemblyFormat = "$x `slope` $slope attr-dict `:` type($result)";
}

def Graph_DetachOp : Graph_PureOp<"detach", [Composite, SameOperandsAndResultType]> {
  let summary = "x itself, through which no gradient passes";
  let arguments = (ins Graph_Floats:$x);
  let results = (outs Graph_Floats:$result);
  let assemblyFormat = "$x attr-dict `:` type($result)";
}

def Graph_TotalOp : Graph_PureOp<"total", [Composite, SameOperandsAndResultType]> {
  let summary = "The sum of x over all the batches of a step";
  let description = [{
    A loss that is a mean divides by the total of its count, so that a step of several micro-steps
    or ranks equals one large batch. With one batch this is x itself. x must follow from the inputs
    alone.
  }];
  let arguments = (ins Graph_Floats:$x);
  let results = (outs Graph_Floats:$result);
  let assemblyFormat = "$x attr-dict `:` type($result)";
}

def Graph_DropoutOp : Graph_PureOp<"dropout",
    [Differentiable, Composite, AllTypesMatch<["x", "result"]>]> {
  let summary = "Zeroes x where `graph.random` is below `rate`, and scales the rest to match";
  let description = "A matrix that is a chunk of a longer one keeps its mask by `first_row`.";
  let arguments = (ins Graph_Floats:$x, Graph_RandomStream:$stream, F64Attr:$rate,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntNonNegative]>, "0">:$first_row);
  let results = (outs Graph_Floats:$result);
  let assemblyFormat = "$x `,` $stream `rate` $rate " # signature;
  let hasVerifier = 1;
}

def Graph_NormalizeOp : Graph_PureOp<"normalize",
    [Differentiable, Composite, AllTypesMatch<["x", "result"]>, AttrSizedOperandSegments]> {
  let summary = "Layer norm if `centered`, else RMS norm, over the last axis";
  let description = [{
    ```mlir
    %y = graph.normalize centered %x scale %w shift %b epsilon 1.0e-5
        : (tensor<8x4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<8x4xf32>
    ```
  }];
  let arguments = (ins UnitAttr:$centered, Graph_Floats:$x, Optional<Graph_Floats>:$scale,
                       Optional<Graph_Floats>:$shift, F64Attr:$epsilon);
  let results = (outs Graph_Floats:$result);
  let assemblyFormat = [{
    (`centered` $centered^)? $x (`scale` $scale^)? (`shift` $shift^)? `epsilon` $epsilon
  }] # signature;
  let hasVerifier = 1;
}

class Graph_AttentionBase<string mnemonic, dag tensors, string syntax, list<Trait> traits>
    : Graph_PureOp<mnemonic, traits # [Contraction, AttrSizedOperandSegments]> {
  let arguments = !con((ins Graph_Floats:$query, Graph_Floats:$key, Graph_Floats:$value), tensors,
                       (ins Optional<Graph_RandomStream>:$stream, Optional<Graph_Mask>:$key_mask,
                            Optional<Graph_Indexes>:$first_key, F64Attr:$scale, UnitAttr:$causal,
                            DefaultValuedAttr<F64Attr, "0.0">:$dropout));
  let assemblyFormat = "$query `,` $key `,` $value " # syntax
                       # " (`,` $stream^)? (`mask` $key_mask^)? (`from` $first_key^)? " # signature;
  let hasVerifier = 1;
}

def Graph_AttentionOp : Graph_AttentionBase<"attention", (ins), "", [Differentiable, Composite]> {
  let summary = "dropout(softmax(scale * query * key')) * value, with no matrix of scores";
  let description = [{
    `query` and `result` are [batch, queries, heads, size]. `key` and `value` are
    [batch, keys, groups, size], and each group serves an equal run of heads. If `causal`, a query
    sees the keys up to its own position. Dropout, which needs a `stream`, masks as `graph.dropout`
    would on [batch, heads, queries, keys]. `logsumexp` is [batch, heads, queries]; it is for the
    gradient's use alone, and has no gradient itself.

    A `key_mask` of [batch, keys] hides the keys where it is false, such as padding. A `first_key` of
    [batch, queries] hides from each query the keys before that one, such as earlier documents or
    what has left a sliding window. A query that sees no key has a result of zeros and a logsumexp of plus infinity.
  }];
  let results = (outs Graph_Floats:$result, Graph_Floats:$logsumexp);
}

def Graph_AttentionGradOp : Graph_AttentionBase<"attention_grad",
    (ins Graph_Floats:$output, Graph_Floats:$logsumexp, Graph_Floats:$output_grad),
    "`,` $output `,` $logsumexp `,` $output_grad",
    [AllTypesMatch<["query", "output", "output_grad", "query_grad"]>,
     AllTypesMatch<["key", "key_grad", "value_grad"]>]> {
  let summary = "The gradients of `graph.attention`, from its operands and results";
  let results = (outs Graph_Floats:$query_grad, Graph_Floats:$key_grad, Graph_Floats:$value_grad);
}

def Graph_LinearCrossEntropyOp : Graph_PureOp<"linear_cross_entropy", [Differentiable, Composite]> {
  let summary = "Each row's cross-entropy of the logits x * weight', with no tensor of logits";
  let description = [{
    `x` is [rows, width], `weight` is [classes, width], and `labels` and the result are [rows]. A
    row with a negative label is ignored: its loss is 0. A `bias` of [classes] is added to the
    logits. Each counted row's loss gains `z_weight` times the square of its logits' logsumexp.

    If there are `cut_classes`, then that many are divided among the ranks along tp, and `weight`
    and `bias` are this rank's part. The result is alike on all.
  }];
  let arguments = (ins Graph_Floats:$x, Graph_Floats:$weight, Graph_Indexes:$labels,
                       Optional<Graph_Floats>:$bias, DefaultValuedAttr<F64Attr, "0.0">:$z_weight,
                       DefaultValuedAttr<I64Attr, "0">:$cut_classes);
  let results = (outs Graph_Floats:$result);
  let hasVerifier = 1;
}

def Graph_LinearCrossEntropyGradOp : Graph_PureOp<"linear_cross_entropy_grad",
    [AllTypesMatch<["x", "x_grad"]>, AllTypesMatch<["weight", "weight_grad"]>]> {
  let summary = "The gradients of `graph.linear_cross_entropy`";
  let arguments = (ins Graph_Floats:$x, Graph_Floats:$weight, Graph_Indexes:$labels,
                       Graph_Floats:$loss_grad, Optional<Graph_Floats>:$bias,
                       DefaultValuedAttr<F64Attr, "0.0">:$z_weight,
                       DefaultValuedAttr<I64Attr, "0">:$cut_classes);
  let results = (outs Graph_Floats:$x_grad, Graph_Floats:$weight_grad,
                      Optional<Graph_Floats>:$bias_grad);
  let hasVerifier = 1;
}
