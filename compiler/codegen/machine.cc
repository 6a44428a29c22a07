#include "compiler/codegen/machine.h"

#include <mutex>

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include "support/status.h"

namespace reprise::codegen {
namespace {

std::string emitFile(llvm::Module& module, llvm::TargetMachine& machine,
                     llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

LogicalResult expandMath(ModuleOp module, mlir::RewritePatternSet patterns) {
  mlir::populateMathPolynomialApproximationPatterns(patterns);
  return mlir::applyPatternsGreedily(module, std::move(patterns));
}

absl::StatusOr<Machine> Machine::create(const std::string& triple, StringRef cpu,
                                        StringRef features) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), error);
  if (!target) return runFailure("this LLVM cannot generate code for %s: %s", triple, error);
  Machine result;
  result.machine_.reset(target->createTargetMachine(llvm::Triple(triple), cpu, features,
                                                    llvm::TargetOptions(), llvm::Reloc::PIC_));
  return result;
}

void Machine::optimize(llvm::Module& module, StringRef pipeline) const {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());

  // The emitters have vectorized and unrolled all that should be.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.LoopUnrolling = false;
  tuning.SLPVectorization = false;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine_.get(), tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

std::string Machine::emitObject(llvm::Module& module) const {
  return emitFile(module, *machine_, llvm::CodeGenFileType::ObjectFile);
}

std::string Machine::emitAssembly(llvm::Module& module) const {
  return emitFile(module, *machine_, llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace reprise::codegen
