// Formulas that a composite's decomposition shares with its gradient or with a pass.
#pragma once

#include "dialects/graph/builder.h"

namespace reprise::graph {

/// 1 / (1 + exp(-x)), in a form that cannot overflow.
Tensor logistic(Tensor x);

/// GELU is x times this: the normal distribution function, or its approximation by tanh.
Tensor geluGate(GeluForm form, Tensor x);

/// The derivative of GELU.
Tensor geluSlope(GeluForm form, Tensor x);

/// What `graph.normalize` computes for each row.
struct RowStatistics {
  RowStatistics(NormalizeOp op, Tensor x);

  /// Shifts and scales each row of x by its statistics.
  Tensor standardize(Tensor x) const;

  /// Absent for RMS norm.
  Tensor mean;
  Tensor inverse_deviation;
};

/// The cross-entropy of rows of logits. A row with a negative label counts for nothing.
class CrossEntropy {
 public:
  /// A row's loss gains `z_weight` times the square of its logsumexp. Logits past the first
  /// `classes` are padding.
  CrossEntropy(Tensor logits, Tensor labels, double z_weight = 0,
               std::optional<int64_t> classes = std::nullopt);

  Tensor losses() const;
  Tensor logitsGradient(Tensor losses_gradient) const;

 private:
  // Each use builds these anew, so that they fuse with it.
  Tensor withoutPadding() const;
  Tensor isLabel() const;
  Tensor isCounted() const;

  Tensor logits_;
  Tensor labels_;
  double z_weight_;
  int64_t classes_;
  Tensor logsumexp_;
};

/// Each element's loss, in a form in which no exponential can overflow.
Tensor binaryCrossEntropy(Tensor logits, Tensor labels);

/// The batch's share of the step's mean loss over the labels that are not negative.
Tensor meanOverLabels(Tensor losses, Tensor labels);

}  // namespace reprise::graph
