// The passes that know CUDA. Each has a source file and a lit test of its own name.

#ifndef REPRISE_CUDA_PASSES
#define REPRISE_CUDA_PASSES

include "mlir/Pass/PassBase.td"

def EstimateKernelsPass : Pass<"cuda-estimate-kernels", "::mlir::ModuleOp"> {
  let summary = "States each kernel's time and workspace, for the planner";
  let description = [{
    The time is a roofline over the device's data sheet: the longer of arithmetic and memory, plus
    the launches. The workspace is exact, and for a matmul is what cuBLASLt asks for.

    ```mlir
    graph.kernel @matmul_0 attributes {seconds = 5.0e-5, workspace_bytes = 33554432} { ... }
    ```
  }];
  let options = [Option<"device", "device", "std::string", "", "As for --device">];
}

def EmitKernelsPass : Pass<"cuda-emit-kernels", "::mlir::ModuleOp"> {
  let summary = "Replaces the module's contents with a `gpu.func` for each launch that is generated";
  let description = [{
    Matmuls and attention need none. A function takes a flat memref for each input and output, and
    the workspace. It goes to the `gpu.module` of the narrowest indexes that reach all its elements.

    ```mlir
    gpu.module @index32 {
      gpu.func @loop_0(%x: memref<64xf32>, %y: memref<64xf32>, %workspace: memref<0xf32>) kernel
    }
    ```
  }];
}

#endif
