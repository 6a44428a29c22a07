// The passes that passes.td documents, and the same steps as functions.
#pragma once

#include "mlir/Pass/Pass.h"

#include "compiler/cuda/device.h"
#include "dialects/graph/ops.h"

namespace reprise::cuda {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/cuda/passes.h.inc"

LogicalResult estimateKernels(ModuleOp module, const Target& target);

/// The dialects of `registerEmittedDialects` must be loaded.
void emitKernels(ModuleOp module);
void registerEmittedDialects(mlir::DialectRegistry& registry);

}  // namespace reprise::cuda
