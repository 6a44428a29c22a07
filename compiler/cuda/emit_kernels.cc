#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include "compiler/cuda/emitter.h"
#include "compiler/cuda/passes.h"
#include "dialects/graph/kernels.h"

namespace reprise::cuda {

#define GEN_PASS_DEF_EMITKERNELSPASS
#include "compiler/cuda/passes.h.inc"

namespace {

namespace gpu = mlir::gpu;

void emitLaunches(graph::KernelOp kernel, gpu::GPUModuleOp module) {
  std::unique_ptr<Emitter> emitter = Emitter::create(kernel);
  auto b = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto types = llvm::map_to_vector(inputsAndOutputs(kernel), codegen::bufferTypeOf);
  types.push_back(mlir::MemRefType::get({emitter->workspaceElements()}, b.getF32Type()));

  for (auto [launch, grid] : llvm::enumerate(emitter->grids())) {
    auto function = gpu::GPUFuncOp::create(b, kernel.getLoc(), symbolOf(kernel, launch),
                                           b.getFunctionType(types, {}));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
    // Lets ptxas use all the registers that a block of this size may have, and no more.
    function.setKnownBlockSize({{static_cast<int32_t>(grid.threads), 1, 1}});

    Code code(kernel.getLoc(), &function.getBody().front());
    SmallVector<Buffer> buffers;
    for (Value memref : function.getArguments()) buffers.emplace_back(code, memref);
    Buffer workspace = buffers.pop_back_val();
    Expr block(code, gpu::BlockIdOp::create(code.ops(), gpu::Dimension::x));
    Expr thread(code, gpu::ThreadIdOp::create(code.ops(), gpu::Dimension::x));
    Elements elements(code, kernel, buffers);
    emitter->emit({code, elements, workspace, block, thread, function}, launch);
    gpu::ReturnOp::create(code.ops());
    if (llvm::all_of(kernel.getOutputs(), graph::isBf16)) {
      // The hardware's tanh has 11 good bits, which is more than the result keeps.
      function.walk([](mlir::math::TanhOp op) { op.setFastmath(mlir::arith::FastMathFlags::afn); });
    }
  }
}

struct EmitKernels : impl::EmitKernelsPassBase<EmitKernels> {
  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registerEmittedDialects(registry);
  }

  void runOnOperation() override { emitKernels(getOperation()); }
};

}  // namespace

void Frame::barrier() const { gpu::BarrierOp::create(code.ops()); }

Expr Frame::exchange(Expr x, int mask) const {
  auto op =
      gpu::ShuffleOp::create(code.ops(), x.value(), mask, kWarpThreads, gpu::ShuffleMode::XOR);
  return {code, op.getShuffleResult()};
}

Buffer Frame::shared(int64_t count) const {
  auto op = cast<gpu::GPUFuncOp>(function);
  auto space = gpu::AddressSpaceAttr::get(op.getContext(), gpu::AddressSpace::Workgroup);
  Value memory = op.addWorkgroupAttribution(
      mlir::MemRefType::get({count}, code.f32(), mlir::AffineMap(), space), op.getLoc());
  op.setWorkgroupAttributionAttr(op.getNumWorkgroupAttributions() - 1, "llvm.align",
                                 code.ops().getI64IntegerAttr(graph::kArgumentAlignmentBytes));
  return {code, memory};
}

void registerEmittedDialects(mlir::DialectRegistry& registry) {
  codegen::registerCodeDialects(registry);
  registry.insert<gpu::GPUDialect>();
}

void emitKernels(ModuleOp module) {
  auto originals = llvm::to_vector(llvm::make_pointer_range(*module.getBody()));
  std::map<unsigned, gpu::GPUModuleOp> by_index_bits;
  auto b = mlir::OpBuilder::atBlockEnd(module.getBody());
  for (Operation* op : originals) {
    if (auto kernel = dyn_cast<graph::KernelOp>(op); kernel && isGenerated(kernel)) {
      unsigned bits = indexBitsOf(kernel);
      gpu::GPUModuleOp& home = by_index_bits[bits];
      if (!home) home = gpu::GPUModuleOp::create(b, module.getLoc(), moduleNameOf(bits));
      emitLaunches(kernel, home);
    }
    op->erase();
  }
}

}  // namespace reprise::cuda
