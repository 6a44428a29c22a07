// The passes over the graph dialect, in the order that they run. Each has a source file and a lit
// test of its own name, and checks for itself what it needs of the passes before it.

#ifndef REPRISE_PASSES
#define REPRISE_PASSES

include "mlir/Pass/PassBase.td"

class ModulePass<string name> : Pass<name, "::mlir::ModuleOp">;

def FreezePass : ModulePass<"freeze"> {
  let summary = "Marks parameters as frozen, so that they get no gradient and no optimizer state";
  let description = [{
    A pattern is a shell glob that must match whole parts of a name or an alias: `h.1` takes
    `transformer.h.1.ln_1.weight`, but nothing of `h.10`. A pattern that matches nothing is an error.
  }];
  let options = [ListOption<"patterns", "patterns", "std::string", "Of parameters' names">];
}

def AttachLossPass : ModulePass<"attach-loss"> {
  let summary = "Turns a graph that returns predictions into one that returns a loss";
  let description = [{
    Compares the predictions with an input named `labels`, which it declares unless the graph has.
    `cross-entropy` takes logits with the classes last, and one i32 label for each row. `mse` and
    `bce` take f32 labels of the predictions' shape, and `bce` takes logits. All are means.

    Afterwards each entry returns one f32.
  }];
  let options = [Option<"loss", "loss", "std::string", "", "cross-entropy, mse or bce">];
}

def DeriveForwardPass : ModulePass<"derive-forward"> {
  let summary = "Adds the entry `forward`, which computes the predictions and nothing else";
  let description = [{
    A frontend marks the predictions by storing them from `train`. That store moves to the new entry,
    so that training need never hold all logits. Like `eval`, it has no dropout and changes no state.

    ```mlir
    graph.entry @train { graph.store @reprise.predictions, %y ...  graph.return %loss }
    // becomes
    graph.entry @train { ...  graph.return %loss }
    graph.entry @forward { graph.store @reprise.predictions, %y }
    ```
  }];
}

def BoundInputsPass : ModulePass<"bound-inputs"> {
  let summary = "Records the range that each input of indexes must lie in";
  let description = [{
    A kernel can only clamp a bad token id, which would train on the wrong data in silence. This
    pass follows each input through views to the tables and losses that it indexes, so that the
    runtime can refuse the file instead.

    ```mlir
    graph.variable input @ids : tensor<4xi32>
    // becomes
    graph.variable input @ids : tensor<4xi32> {index_limit = 50257}
    ```
  }];
}

def SinkTransposesPass : ModulePass<"sink-transposes"> {
  let summary = "Keeps images with their channels last from one convolution to the next";
  let description = [{
    A model with channels first transposes around each convolution, pooling and norm. The transpose
    after one moves down through the ops that work in any layout, until it cancels with that before
    the next. Dropout on the way draws its mask in the new layout.

    ```mlir
    %first = graph.transpose %y axes [0, 3, 1, 2]
    %t = graph.tanh %first                             // becomes
    %last = graph.transpose %t axes [0, 2, 3, 1]       // %last = graph.tanh %y
    ```
  }];
}

def ChunkRowsPass : ModulePass<"chunk-rows"> {
  let summary = "Runs stretches of row-wise ops a chunk of rows at a time, if they are wide inside";
  let description = [{
    A stretch is a run of one layer's ops that each work on every row by itself, such as attention's
    output projection, a norm and an MLP. It is cut until no product exceeds `max-bytes`, its own
    weight or the stretch's outputs, whichever is largest. The backward pass then goes by chunks
    too, so the wide values never exist whole, and the planner can recompute one chunk alone.

    The chunks set the order of each weight gradient's sum, so they must never depend on the budget.

    ```mlir
    %wide = graph.matmul %x, %up
    %y = graph.matmul %wide, %down
    // becomes
    %x0, %x1 = graph.split %x axis 0
    %wide0 = graph.matmul %x0, %up
    %y0 = graph.matmul %wide0, %down
    ...
    %y = graph.concat %y0, %y1 axis 0
    ```
  }];
  let options = [
    Option<"max_bytes", "max-bytes", "int64_t", "32 << 20", "Of a chunk's widest product">,
    Option<"row_multiple", "row-multiple", "int64_t", "256",
           "Of all chunks but the last; fewer rows would starve the matmuls">,
  ];
}

def DeriveEvaluationPass : ModulePass<"derive-evaluation"> {
  let summary = "Adds the entry `eval`: the forward pass without dropout, z-loss or changes of state";
  let description = [{
    It stores the loss. If that is a mean over one `graph.total`, it also stores the count, by which
    the runtime weighs batches.

    ```mlir
    graph.entry @train { %y = graph.dropout %x, %stream ...  graph.return %y }
    // gains
    graph.entry @eval { graph.store @reprise.loss, %x }
    ```
  }];
}

def DropTrainingPass : ModulePass<"drop-training"> {
  let summary = "Erases the entry `train`, for a program that only predicts";
  let description = [{
    Parameters become frozen, so that the models of one process can share them. Those of an adapter
    must stay each model's own.
  }];
  let options = [
    Option<"has_adapter", "has-adapter", "bool", "false", "Leave parameters frozen or not as they are">,
  ];
}

def AutodiffPass : ModulePass<"autodiff"> {
  let summary = "Appends the backward pass, by reverse-mode differentiation";
  let description = [{
    Afterwards the entry stores its loss and returns nothing, and each parameter that the loss
    depends on has one `graph.gradient`, right where its last term is added.

    ```mlir
    %y = graph.mul %w, %x
    graph.return %y
    // becomes
    %y = graph.mul %w, %x
    graph.store @reprise.loss, %y
    %g = graph.mul %one, %x
    graph.gradient @w, %g
    ```
  }];
}

def AccumulateGradientsPass : ModulePass<"accumulate-gradients"> {
  let summary = "Spreads a step over several batches";
  let description = [{
    `train` adds each gradient to an accumulator, and a new entry `update` hands the sums to the
    optimizer and clears them. A new entry `count` works out each `graph.total` ahead, so that every
    label weighs the same however the batches divide them. A loss without a total is averaged over
    the micro-steps.

    ```mlir
    graph.gradient @w, %g
    // becomes
    %sum = graph.add %old, %g
    graph.store @reprise.gradient.w, %sum
    ```
  }];
  let options = [Option<"micro_steps", "micro-steps", "int64_t", "1", "Batches in a step">];
}

def ClipGradientsPass : ModulePass<"clip-gradients"> {
  let summary = "Scales all gradients so that their joint norm is at most `max-norm`";
  let description = [{
    The factor is `min(1, max_norm / (norm + 1e-6))`, as in PyTorch. No weight can be updated until
    every gradient is known, so clipping costs one more copy of the weights in memory.
  }];
  let options = [Option<"max_norm", "max-norm", "double", "1.0", "0 turns clipping off">];
}

def ApplyOptimizerPass : ModulePass<"apply-optimizer"> {
  let summary = "Replaces each gradient with the update of its parameter";
  let description = [{
    The update is ordinary ops, so it fuses with the gradient's last kernel and the planner frees
    the gradient at once. Rates are settings, so changing one needs no recompile. Weight decay is
    decoupled, and spares parameters of fewer than two axes: biases and norms.

    ```mlir
    graph.gradient @w, %g
    // becomes, for sgd
    %step = graph.mul %g, %rate
    %new = graph.sub %w, %step
    graph.store @w, %new
    ```
  }];
  let options = [Option<"optimizer", "optimizer", "std::string", "\"adamw\"", "adamw or sgd">];
}

def ChunkLossPass : ModulePass<"chunk-loss"> {
  let summary = "Expands linear cross-entropy and its gradient, a chunk of rows at a time";
  let description = [{
    Each chunk's logits give its losses, turn into their own gradient, and feed both gradient
    matmuls before the next chunk starts, so logits are computed once and never exist whole. Only if
    the losses' gradient depends on the losses are the logits computed twice.

    The chunk size sets the order of a sum, so it must never depend on the budget.
  }];
  let options = [
    Option<"max_bytes", "max-bytes", "int64_t", "64 << 20", "The size to aim for, in logits">,
    Option<"min_rows", "min-rows", "int64_t", "64", "Fewer rows would starve the matmuls">,
    Option<"class_multiple", "class-multiple", "int64_t", "1",
           "Pad the classes to a multiple of this, for matmuls that need aligned rows">,
  ];
}

def ExpandConvolutionsPass : ModulePass<"expand-convolutions"> {
  let summary = "Spells convolutions as matmuls over windows, in chunks where those are copied";
  let description = [{
    A library needs the windows in memory. `max-window-bytes` bounds them, by cutting a convolution
    into runs of images or of an image's rows. The cut sets the order of a weight gradient's sum, so
    it must never depend on the budget.

    The elementwise ops that alone use a result take the shape of the product, which lets them
    become its epilogue.
  }];
  let options = [
    Option<"max_window_bytes", "max-window-bytes", "int64_t", "0", "As f32; 0 for no limit">,
  ];
}

def DecomposePass : ModulePass<"decompose"> {
  let summary = "Spells composites in the ops that kernels are made of";
  let description = [{
    Afterwards attention is the only composite, and a reduction either keeps the last axis or
    reduces it alone. Random streams become slices of one table, so that kernels which differ only
    in their site are equal and compile once.

    No CSE may follow: gradient rules repeat cheap formulas on purpose, and merging them with the
    forward pass would force their results into memory.
  }];
  let options = [
    Option<"attention", "attention", "bool", "false", "Decompose attention too">,
    Option<"min_groups", "min-groups", "int64_t", "1",
           "With fewer groups of heads in a batch, attention's gradient takes each head by itself">,
  ];
}

def NarrowFrozenPass : ModulePass<"narrow-frozen"> {
  let summary = "Stores frozen parameters of two or more axes in bf16";
  let description = [{
    Fusion moves the widening into each kernel that can read bf16. Biases and norms are small, and
    stay f32.

    ```mlir
    %w = graph.load @w : tensor<8x8xf32>
    // becomes
    %stored = graph.load @w : tensor<8x8xbf16>
    %w = graph.convert %stored : (tensor<8x8xbf16>) -> tensor<8x8xf32>
    ```
  }];
}

def FusePass : ModulePass<"fuse"> {
  let summary = "Groups ops into kernels";
  let description = [{
    A value stays out of memory if one kernel makes all its uses. A value that two kernels need is a
    kernel's result, so the planner keeps every choice of what to recompute. Equal kernels are
    merged.

    Afterwards an entry holds only loads, contiguous views, calls and stores, and each store's call
    can write the variable in place.

    ```mlir
    %p = graph.matmul %x, %w
    %y = graph.add %p, %r
    // becomes
    %y = graph.call @matmul_0(%x, %w, %r)
    ```
  }];
  let options = [
    Option<"library_calls", "library-calls", "bool", "false",
           "Keep matmul and attention kernels to what library_calls.h can describe">,
  ];
}

def NarrowPass : ModulePass<"narrow"> {
  let summary = "Stores activations and their gradients in bf16";
  let description = [{
    Kernels go on computing in f32: they widen what they read and round what they write. Only what
    is in memory changes, so this runs after fusion. The operands of matmuls and attention are bf16,
    through a copy if they are trained weights. Those, their gradients, optimizer state and the
    results of reductions stay f32.

    ```mlir
    %y = graph.call @matmul_0(%x, %w) : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
    // becomes
    %v = graph.call @loop_1(%w) : (tensor<8x8xf32>) -> tensor<8x8xbf16>
    %y = graph.call @matmul_2(%x, %v) : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
    ```
  }];
}

defvar alignment_option = Option<"alignment", "alignment", "int64_t", "64", "Of buffers, in bytes">;

def RematerializePass : ModulePass<"rematerialize"> {
  let summary = "Orders calls, and repeats some, so that the step fits a budget";
  let description = [{
    Needs kernels that state their cost. Afterwards calls stand in the order that they run, and
    `assign-memory` packs them into at most `budget` bytes. A repeat runs the same kernel on the
    same values, so no bit changes. Only the main entry recomputes. No rewrite may run between the two
    passes.

    ```mlir
    %a = graph.call @f(%x)
    ...
    %again = graph.call @f(%x) {recomputed}
    ```
  }];
  let options = [
    Option<"budget", "budget", "int64_t", "0", "The arena's limit in bytes; 0 for none">,
    Option<"policy", "policy", "std::string", "\"auto\"", "As `--recompute` spells it">,
    alignment_option,
  ];
}

def AssignMemoryPass : ModulePass<"assign-memory"> {
  let summary = "Gives every value an offset in one arena, and lowers to the exec dialect";
  let description = [{
    An output shares an input's memory where the kernel allows it and the input is dead. All entries
    share the arena: beyond the variables, each has it to itself, and generation's variables take
    room only in the entries that use them. Calls keep their order, except that asynchronous ones
    start earlier and what needs them runs later, as far as that saves time and fits `budget`. The
    planner's verifier replays the result.

    ```mlir
    %y = graph.call @f(%x)
    // becomes
    exec.launch @f reads [<0 + 64>] writes [<64 + 64>]
    ```
  }];
  let options = [
    Option<"budget", "budget", "int64_t", "0", "The arena's limit in bytes; 0 for none">,
    alignment_option,
  ];
  let dependentDialects = ["::reprise::exec::ExecDialect"];
}

#endif
