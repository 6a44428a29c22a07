// A training step of a model shaped like GPT-2 124M, at 2 x 1024 tokens in f32, kernel by kernel.
#pragma once

#include <cstdint>

#include "passes/planner/checkpoint_solver.h"
#include "passes/planner/graph.h"

namespace reprise::planner {

inline constexpr int64_t kMiB = int64_t{1} << 20;

struct TransformerOptions {
  int layers = 12;
  /// If set, no weight is updated until the norm of all gradients is known.
  bool clip = false;
};

struct TransformerStep {
  /// Costs are in milliseconds.
  Graph graph;
  /// Checkpoints every layer.
  CheckpointPolicy full;
};

TransformerStep makeTransformerStep(const TransformerOptions& options);

}  // namespace reprise::planner
