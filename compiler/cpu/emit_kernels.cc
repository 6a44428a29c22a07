#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "compiler/cpu/emitter.h"
#include "compiler/cpu/pairs.h"
#include "compiler/cpu/passes.h"
#include "dialects/graph/collectives.h"

namespace reprise::cpu {

#define GEN_PASS_DEF_EMITKERNELSPASS
#include "compiler/cpu/passes.h.inc"

namespace {

void emitFunction(graph::KernelOp kernel, const Target& target) {
  std::unique_ptr<Emitter> emitter = Emitter::create(kernel, target);
  mlir::OpBuilder b(kernel);
  SmallVector<Type> types;
  for (Value input : kernel.getInputs()) types.push_back(codegen::bufferTypeOf(input));
  for (Value output : kernel.getOutputs()) types.push_back(codegen::bufferTypeOf(output));
  types.append({mlir::MemRefType::get({emitter->work().scratch_elements}, b.getF32Type()),
                b.getIndexType(), b.getIndexType()});
  auto function = mlir::func::FuncOp::create(b, kernel.getLoc(), kernel.getSymName(),
                                             b.getFunctionType(types, {}));

  Code code(kernel.getLoc(), function.addEntryBlock());
  auto arguments = function.getArguments();
  SmallVector<Buffer> buffers;
  for (Value memref : arguments.drop_back(2)) buffers.emplace_back(code, memref);
  Buffer scratch = buffers.pop_back_val();
  Elements elements(code, kernel, buffers);
  emitter->emit({code, elements, scratch, {code, arguments.end()[-2]}, {code, arguments.back()}});
  mlir::func::ReturnOp::create(code.ops());
}

struct EmitKernels : impl::EmitKernelsPassBase<EmitKernels> {
  using Base::Base;

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registerEmittedDialects(registry);
  }

  void runOnOperation() override {
    llvm::FailureOr<Target> parsed = parseTarget(getOperation(), target);
    if (failed(parsed)) {
      signalPassFailure();
      return;
    }
    emitKernels(getOperation(), *parsed);
  }
};

}  // namespace

void registerEmittedDialects(mlir::DialectRegistry& registry) {
  codegen::registerCodeDialects(registry);
  registerPairDialects(registry);
  registry.insert<mlir::func::FuncDialect>();
}

void emitKernels(ModuleOp module, const Target& target) {
  for (Operation& op : llvm::make_early_inc_range(*module.getBody())) {
    auto kernel = dyn_cast<graph::KernelOp>(op);
    if (kernel && !graph::collectiveOf(kernel)) emitFunction(kernel, target);
    op.erase();
  }
}

}  // namespace reprise::cpu
