// The last steps to machine code, which all targets share.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mlir/IR/PatternMatch.h"

#include "dialects/graph/ops.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace reprise::codegen {

/// Replaces exp, log, tanh and erf with polynomials, which stay in registers and whose bits depend
/// on no library. The target's own `patterns` are applied with them.
LogicalResult expandMath(ModuleOp module, mlir::RewritePatternSet patterns);

/// One of LLVM's back ends.
class Machine {
 public:
  static absl::StatusOr<Machine> create(const std::string& triple, StringRef cpu,
                                        StringRef features);

  /// Aims the module at this machine, and runs passes that are spelled as for LLVM's `opt`.
  void optimize(llvm::Module& module, StringRef pipeline = "default<O2>") const;

  /// These consume an optimized module.
  std::string emitObject(llvm::Module& module) const;
  std::string emitAssembly(llvm::Module& module) const;

 private:
  std::shared_ptr<llvm::TargetMachine> machine_;
};

}  // namespace reprise::codegen
