// The state of reverse-mode differentiation, as gradient rules see it.
#pragma once

#include "dialects/graph/builder.h"

namespace reprise::graph {

/// Holds each value's gradient so far.
class Backward {
 public:
  /// Gradients are built only for `active` values: those that depend on a parameter.
  Backward(Builder& builder, llvm::DenseSet<Value> active)
      : builder_(builder), active_(std::move(active)) {}

  Builder& builder() const { return builder_; }
  Tensor operator()(Value value) const { return builder_(value); }

  bool wants(Value value) const { return active_.contains(value); }
  bool hasGradient(Value value) const { return gradients_.contains(value); }

  /// The gradient so far; zeros if there is none.
  Tensor gradientOf(Value value) const;

  /// Adds a term to the gradient. `term` is called only if the gradient is wanted.
  void add(Value value, function_ref<Tensor()> term);

  /// Replaces the gradient so far, for a rule that has accumulated into it by itself.
  void replace(Value value, Tensor gradient) { gradients_[value] = gradient; }

 private:
  Builder& builder_;
  llvm::DenseSet<Value> active_;
  DenseMap<Value, Value> gradients_;
};

}  // namespace reprise::graph
