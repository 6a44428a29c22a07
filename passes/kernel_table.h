// Makes kernels for the passes that need new ones.
#pragma once

#include "dialects/graph/ops.h"

namespace reprise {

/// Adds kernels to a module, but never the same one twice.
class KernelTable {
 public:
  explicit KernelTable(ModuleOp module);

  /// Returns a kernel of `members`, and fills `inputs` with what they read from outside.
  graph::KernelOp outline(graph::EntryOp entry, ArrayRef<Operation*> members, ValueRange outputs,
                          SmallVector<Value>& inputs);

  /// Returns an equal kernel if there is one. Otherwise names this one and puts it before `entry`.
  graph::KernelOp add(graph::EntryOp entry, mlir::OwningOpRef<graph::KernelOp> kernel);

  graph::KernelOp kernelOf(graph::CallOp call) const {
    return symbols_.lookup<graph::KernelOp>(call.getKernel());
  }

 private:
  mlir::SymbolTable symbols_;
  SmallVector<graph::KernelOp> kernels_;
};

}  // namespace reprise
