// The passes that passes.td documents, and the same steps as functions of a `Target`.
#pragma once

#include "mlir/Pass/Pass.h"

#include "compiler/cpu/target.h"
#include "dialects/graph/ops.h"

namespace reprise::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/cpu/passes.h.inc"

/// Time is predicted for `threads`, and workspaces have room for `max_threads`.
void estimateKernels(ModuleOp module, const Target& target, int64_t threads, int64_t max_threads);

/// The dialects of `registerEmittedDialects` must be loaded.
void emitKernels(ModuleOp module, const Target& target);
void registerEmittedDialects(mlir::DialectRegistry& registry);

/// Reports an unknown target as a diagnostic.
llvm::FailureOr<Target> parseTarget(ModuleOp module, const std::string& text);

}  // namespace reprise::cpu
