// What every frontend does to a model's entries.
#pragma once

#include "dialects/graph/builder.h"
#include "runtime/format/settings.h"

namespace reprise {

/// Returns the new entry's terminator.
inline Operation* createEntry(ModuleOp module, StringRef name) {
  auto b = mlir::OpBuilder::atBlockEnd(module.getBody());
  b.createBlock(&graph::EntryOp::create(b, module.getLoc(), name).getRegion());
  return graph::ReturnOp::create(b, module.getLoc());
}

/// Says what the model predicts, by a store that `derive-forward` moves out of the entry `train`.
inline void storePredictions(graph::Tensor predictions) {
  graph::Builder& b = predictions.builder();
  b.store(b.declare(graph::VariableKind::Generation, format::kPredictions, predictions.type()),
          predictions);
}

}  // namespace reprise
