#include "compiler/cuda/ptx.h"

#include <numbers>

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"

#include "compiler/codegen/machine.h"
#include "compiler/cuda/emitter.h"
#include "frontends/diagnostics.h"
#include "support/status.h"

namespace reprise::cuda {
namespace {

void registerTranslations(mlir::MLIRContext& context) {
  mlir::DialectRegistry registry;
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerGPUDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
}

/// With polynomials, softmax and GELU would not keep up with memory.
void useHardwareMath(ModuleOp module) {
  module.walk([](mlir::math::TanhOp op) {
    if (op.getFastmath() != mlir::arith::FastMathFlags::afn) return;
    mlir::OpBuilder b(op);
    op.replaceAllUsesWith(
        mlir::LLVM::TanhOp::create(b, op.getLoc(), op.getOperand(), mlir::LLVM::FastmathFlags::afn)
            .getResult());
    op.erase();
  });
  module.walk([](mlir::math::ExpOp op) {
    Code code(op.getLoc(), op->getBlock());
    code.ops().setInsertionPoint(op);
    Expr power = Expr(code, op.getOperand()) * std::numbers::log2e;
    op.replaceAllUsesWith(mlir::math::Exp2Op::create(code.ops(), power.value()).getResult());
    op.erase();
  });
}

/// Upstream's pass would turn math into calls of the toolkit's library. Here it becomes LLVM's
/// intrinsics, which are single instructions, so that compiling needs no toolkit.
LogicalResult convertToNvvm(Operation* gpu_module, unsigned index_bits) {
  mlir::MLIRContext* context = gpu_module->getContext();
  mlir::LowerToLLVMOptions options(context);
  options.overrideIndexBitwidth(index_bits);
  options.useBarePtrCallConv = true;
  mlir::LLVMTypeConverter types(context, options);
  mlir::configureGpuToNVVMTypeConverter(types);

  mlir::RewritePatternSet patterns(context);
  mlir::populateGpuToNVVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns, /*approximateLog1p=*/true,
                                             /*benefit=*/2);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(types, patterns);
  mlir::LLVMConversionTarget target(*context);
  target.addLegalDialect("nvvm");
  return mlir::applyPartialConversion(gpu_module, target, std::move(patterns));
}

LogicalResult lowerToNvvm(Operation* gpu_module, unsigned index_bits) {
  mlir::PassManager before(gpu_module->getName());
  before.addPass(mlir::createCSEPass());
  before.addPass(mlir::createSCFToControlFlowPass());
  mlir::PassManager after(gpu_module->getName());
  after.addPass(mlir::createReconcileUnrealizedCastsPass());
  return success(succeeded(before.run(gpu_module)) &&
                 succeeded(convertToNvvm(gpu_module, index_bits)) &&
                 succeeded(after.run(gpu_module)));
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> generatePtx(ModuleOp module,
                                                               const Target& target) {
  registerTranslations(*module.getContext());
  DiagnosticCapture diagnostics(*module.getContext(), "generating PTX");
  useHardwareMath(module);
  if (failed(codegen::expandMath(module, mlir::RewritePatternSet(module.getContext())))) {
    return diagnostics.error(absl::StatusCode::kInternal);
  }
  // With no version named, LLVM writes the oldest PTX that the architecture allows, which the most
  // drivers can load.
  ASSIGN_OR_RETURN(codegen::Machine machine,
                   codegen::Machine::create("nvptx64-nvidia-cuda", target.name(), ""));

  std::map<std::string, std::string> texts;
  for (unsigned index_bits : {32, 64}) {
    std::string name = moduleNameOf(index_bits);
    Operation* gpu_module = module.lookupSymbol(name);
    if (!gpu_module) continue;
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> lowered;
    if (succeeded(lowerToNvvm(gpu_module, index_bits))) {
      lowered = mlir::translateModuleToLLVMIR(gpu_module, context, name);
    }
    if (!lowered) return diagnostics.error(absl::StatusCode::kInternal);
    machine.optimize(*lowered);
    texts[name] = machine.emitAssembly(*lowered);
  }
  return texts;
}

}  // namespace reprise::cuda
