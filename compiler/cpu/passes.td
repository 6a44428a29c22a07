// The passes that know the CPU. Each has a source file and a lit test of its own name.

#ifndef REPRISE_CPU_PASSES
#define REPRISE_CPU_PASSES

include "mlir/Pass/PassBase.td"

defvar target_option = Option<"target", "target", "std::string", "\"cpu\"", "As for --target">;

def EstimateKernelsPass : Pass<"cpu-estimate-kernels", "::mlir::ModuleOp"> {
  let summary = "States each kernel's time and workspace, for the planner";
  let description = [{
    The time is a roofline: arithmetic at a fixed share of the vector units' peak, plus memory at a
    fixed bandwidth. The workspace is exact, and has room for `max-threads` threads.

    ```mlir
    graph.kernel @matmul_0 attributes {seconds = 0.06, workspace_bytes = 1392640} { ... }
    ```
  }];
  let options = [
    target_option,
    Option<"threads", "threads", "int64_t", "1", "The threads that time is predicted for">,
    Option<"max_threads", "max-threads", "int64_t", "1", "The threads that need scratch memory">,
  ];
}

def EmitKernelsPass : Pass<"cpu-emit-kernels", "::mlir::ModuleOp"> {
  let summary = "Replaces the module's contents with one function of vector loops for each kernel";
  let description = [{
    A function takes a flat memref for each input and output, the thread's scratch, and a range of
    units. It allocates nothing and calls nothing.

    ```mlir
    func.func @loop_0(%x: memref<64xf32>, %y: memref<64xf32>, %scratch: memref<0xf32>,
                      %begin: index, %end: index)
    ```
  }];
  let options = [target_option];
}

#endif
