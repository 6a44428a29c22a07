#include "compiler/cpu/native_code.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Parallel.h"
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
#include "compiler/cpu/linking.h"
#include "frontends/diagnostics.h"
#include "support/status.h"

namespace reprise::cpu {
namespace {

/// Kernels are loops without calls or stack variables. The rest of -O2 only takes time.
constexpr llvm::StringLiteral kPasses =
    "always-inline,function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "correlated-propagation,reassociate,loop-mssa(loop-rotate,licm,simple-loop-unswitch),"
    "simplifycfg,gvn,instcombine<no-verify-fixpoint>,adce,simplifycfg)";

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  // Without instructions of their own, conversions of bf16 would be calls of a library.
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::arith::populateExpandBFloat16Patterns(patterns);
  if (failed(codegen::expandMath(module, std::move(patterns)))) return failure();

  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(false);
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

/// One function on its way to machine code. It shares nothing with others, so each can have a
/// thread.
struct Job {
  std::string kernel;
  std::string symbol;
  std::unique_ptr<llvm::LLVMContext> context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module;
  codegen::Machine machine;

  std::string object;
  std::string llvm_ir;
  std::string assembly;
};

/// Names a function by all that decides its code, and returns that name.
std::string nameByContents(Operation* function, const Target& target) {
  mlir::SymbolTable::setSymbolName(function, "kernel");
  std::string text = llvm::join_items(" ", LLVM_VERSION_STRING, kPasses, target.architecture,
                                      target.tuning, llvm::join(target.features, ","));
  llvm::raw_string_ostream stream(text);
  function->print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  std::string symbol = "kernel_" + digestOf(text);
  mlir::SymbolTable::setSymbolName(function, symbol);
  return symbol;
}

/// Takes the job's function out of the module, and does all that needs MLIR's context.
absl::Status prepare(Job& job, ModuleOp module, const Target& target) {
  mlir::OwningOpRef<ModuleOp> alone = ModuleOp::create(module.getLoc());
  module.lookupSymbol(job.symbol)->moveBefore(alone->getBody(), alone->end());
  DiagnosticCapture diagnostics(*module.getContext(), "generating code");
  if (failed(lowerToLlvmDialect(*alone))) return diagnostics.error(absl::StatusCode::kInternal);
  job.module = mlir::translateModuleToLLVMIR(*alone, *job.context, "kernels");
  if (!job.module) return runFailure("LLVM cannot take the kernel %s", job.kernel);
  // A baseline CPU and a list of features, so that the list is all that the code can need.
  ASSIGN_OR_RETURN(job.machine,
                   codegen::Machine::create(target.architecture + "-unknown-linux-gnu",
                                            target.architecture == "x86_64" ? "x86-64" : "generic",
                                            "+" + llvm::join(target.features, ",+")));
  return absl::OkStatus();
}

void run(Job& job, const Target& target, bool keeps_listings) {
  wrapInKernelAbi(*job.module->getFunction(job.symbol), target);
  makeFusionOptional(*job.module);
  job.machine.optimize(*job.module, kPasses);
  if (keeps_listings) {
    std::unique_ptr<llvm::Module> readable = llvm::CloneModule(*job.module);
    readable->getFunction(job.symbol)->setName(job.kernel);
    llvm::raw_string_ostream(job.llvm_ir) << *readable;
    job.assembly = job.machine.emitAssembly(*readable);
  }
  job.object = job.machine.emitObject(*job.module);
}

}  // namespace

absl::StatusOr<NativeCode> generateNativeCode(ModuleOp module, const Target& target,
                                              const ObjectCache& cache, bool keeps_listings) {
  std::map<std::string, std::string> symbols;
  std::map<std::string, std::string> objects;
  std::vector<Job> jobs;
  for (Operation& function : llvm::make_early_inc_range(*module.getBody())) {
    std::string kernel = mlir::SymbolTable::getSymbolName(&function).str();
    std::string symbol = symbols[kernel] = nameByContents(&function, target);
    auto [object, is_first] = objects.try_emplace(symbol);
    if (is_first && !keeps_listings) object->second = cache.find(symbol).value_or("");
    if (is_first && object->second.empty()) {
      jobs.push_back({.kernel = kernel, .symbol = symbol});
    } else {
      function.erase();
    }
  }

  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  {
    // LLVM works on each function while the next is lowered.
    llvm::parallel::TaskGroup running;
    for (Job& job : jobs) {
      RETURN_IF_ERROR(prepare(job, module, target));
      running.spawn([&] { run(job, target, keeps_listings); });
    }
  }

  NativeCode code;
  for (Job& job : jobs) {
    cache.add(job.symbol, job.object);
    objects[job.symbol] = std::move(job.object);
    code.llvm_ir += job.llvm_ir;
    code.assembly += job.assembly;
  }
  ASSIGN_OR_RETURN(code.shared_object, linkSharedObject(objects, symbols));
  return code;
}

}  // namespace reprise::cpu
