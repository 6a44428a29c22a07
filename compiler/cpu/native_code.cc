#include "compiler/cpu/native_code.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"

#include "compiler/codegen/machine.h"
#include "frontends/diagnostics.h"
#include "support/file.h"
#include "support/status.h"

LLD_HAS_DRIVER(elf)

namespace reprise::cpu {
namespace {

constexpr int64_t kMaxCodeBytes = int64_t{1} << 30;

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  // Without instructions of their own, conversions of bf16 would be calls of a library.
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::arith::populateExpandBFloat16Patterns(patterns);
  if (failed(codegen::expandMath(module, std::move(patterns)))) return failure();

  mlir::PassManager passes(module.getContext());
  passes.addPass(mlir::createCSEPass());
  passes.addPass(mlir::createSCFToControlFlowPass());
  passes.addPass(mlir::createConvertVectorToLLVMPass());
  passes.addPass(mlir::createConvertMathToLLVMPass());
  passes.addPass(mlir::createConvertFuncToLLVMPass({.useBarePtrCallConv = true}));
  passes.addPass(mlir::createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(mlir::createArithToLLVMConversionPass());
  passes.addPass(mlir::createConvertControlFlowToLLVMPass());
  passes.addPass(mlir::createUBToLLVMConversionPass());
  passes.addPass(mlir::createReconcileUnrealizedCastsPass());
  return passes.run(module);
}

/// Hides a function behind one of the same name that takes its buffers as an array.
void wrapInKernelAbi(llvm::Function& body, const Target& target) {
  llvm::IRBuilder<> b(body.getContext());
  auto* type = llvm::FunctionType::get(
      b.getVoidTy(), {b.getPtrTy(), b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty()}, false);
  auto* kernel =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, "", body.getParent());
  kernel->takeName(&body);
  body.setLinkage(llvm::Function::InternalLinkage);
  body.addFnAttr(llvm::Attribute::AlwaysInline);
  for (llvm::Function* function : {&body, kernel}) {
    function->addFnAttr(llvm::Attribute::NoUnwind);
    function->addFnAttr("no-builtins");
    function->addFnAttr("tune-cpu", target.tuning);
  }

  b.SetInsertPoint(llvm::BasicBlock::Create(body.getContext(), "", kernel));
  SmallVector<llvm::Value*> arguments;
  for (size_t i = 0; i + 3 < body.arg_size(); ++i) {
    arguments.push_back(
        b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), kernel->getArg(0), i)));
  }
  arguments.append({kernel->getArg(1), kernel->getArg(2), kernel->getArg(3)});
  b.CreateCall(&body, arguments);
  b.CreateRetVoid();
}

/// The polynomials ask for fused multiply-adds, which a CPU without them would get from libm.
void makeFusionOptional(llvm::Module& module) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.getIntrinsicID() != llvm::Intrinsic::fma) continue;
    function.replaceAllUsesWith(llvm::Intrinsic::getOrInsertDeclaration(
        &module, llvm::Intrinsic::fmuladd, function.getReturnType()));
    function.eraseFromParent();
  }
}

absl::StatusOr<std::string> linkSharedObject(const std::string& object) {
  std::array<llvm::SmallString<128>, 2> paths;
  std::array<llvm::FileRemover, 2> removers;
  for (auto [path, remover] : llvm::zip(paths, removers)) {
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("reprise", "o", path)) {
      return runFailure("cannot create a temporary file: %s; set TMPDIR to a writable folder",
                        error.message());
    }
    remover.setFile(path);
  }
  auto& [input, output] = paths;
  RETURN_IF_ERROR(writeFileAtomically(input.c_str(), object));

  std::string messages;
  llvm::raw_string_ostream log(messages);
  lld::Result result = lld::lldMain({"ld.lld", "-shared", "--threads=1", "-z", "noexecstack",
                                     input.c_str(), "-o", output.c_str()},
                                    log, log, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0) return runFailure("linking the kernels failed: %s", messages);
  return readFile(output.c_str(), kMaxCodeBytes);
}

}  // namespace

absl::StatusOr<NativeCode> generateNativeCode(ModuleOp module, const Target& target,
                                              bool keeps_listings) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  DiagnosticCapture diagnostics(*module.getContext(), "generating code");
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered;
  if (succeeded(lowerToLlvmDialect(module))) {
    lowered = mlir::translateModuleToLLVMIR(module, context, "kernels");
  }
  if (!lowered) return diagnostics.error(absl::StatusCode::kInternal);

  // A baseline CPU and a list of features, so that the list is all that the code can need.
  ASSIGN_OR_RETURN(codegen::Machine machine,
                   codegen::Machine::create(target.architecture + "-unknown-linux-gnu",
                                            target.architecture == "x86_64" ? "x86-64" : "generic",
                                            "+" + llvm::join(target.features, ",+")));
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(*lowered))) {
    if (!function->isDeclaration()) wrapInKernelAbi(*function, target);
  }
  makeFusionOptional(*lowered);
  machine.optimize(*lowered);

  NativeCode code;
  if (keeps_listings) {
    llvm::raw_string_ostream(code.llvm_ir) << *lowered;
    code.assembly = machine.emitAssembly(*llvm::CloneModule(*lowered));
  }
  ASSIGN_OR_RETURN(code.shared_object, linkSharedObject(machine.emitObject(*lowered)));
  return code;
}

}  // namespace reprise::cpu
