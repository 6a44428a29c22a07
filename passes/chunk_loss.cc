#include <bit>

#include "mlir/Analysis/TopologicalSortUtils.h"

#include "dialects/graph/decompositions.h"
#include "passes/passes.h"

namespace reprise {

#define GEN_PASS_DEF_CHUNKLOSSPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

bool dependsOn(Operation* user, Operation* source) {
  llvm::SetVector<Operation*> dependents;
  dependents.insert(source);
  for (size_t i = 0; i < dependents.size(); ++i) dependents.insert_range(dependents[i]->getUsers());
  return dependents.contains(user);
}

/// The loss whose logits `gradient` can share, if there is one.
LinearCrossEntropyOp findPartner(LinearCrossEntropyGradOp gradient) {
  for (Operation* user : gradient.getX().getUsers()) {
    auto loss = dyn_cast<LinearCrossEntropyOp>(user);
    if (loss && loss.getOperands() == gradient.getOperands().drop_back() &&
        !dependsOn(gradient, loss)) {
      return loss;
    }
  }
  return nullptr;
}

struct ChunkLoss : impl::ChunkLossPassBase<ChunkLoss> {
  using Base::Base;

  void runOnOperation() override {
    for (EntryOp entry : getOperation().getOps<EntryOp>()) {
      for (auto gradient : llvm::to_vector(entry.getOps<LinearCrossEntropyGradOp>())) {
        expand(findPartner(gradient), gradient);
      }
      for (auto loss : llvm::to_vector(entry.getOps<LinearCrossEntropyOp>())) expand(loss, nullptr);
      // A shared expansion stands where the gradient stood, after the users of the losses.
      mlir::sortTopologically(entry.getBody());
    }
  }

  int64_t rowsPerChunk(int64_t rows, Tensor weight) const {
    // Every chunk is ops of its own, for the planner to order.
    constexpr int64_t kMaxChunks = 128;
    auto fitting =
        static_cast<uint64_t>(max_bytes / elementBytes(weight.type()) / weight.shape()[0]);
    return std::max<int64_t>(
        {static_cast<int64_t>(std::bit_floor(fitting)), min_rows,
         static_cast<int64_t>(std::bit_ceil<uint64_t>(llvm::divideCeil(rows, kMaxChunks)))});
  }

  Tensor padClasses(Tensor weight) const {
    int64_t missing = (class_multiple - weight.shape()[0] % class_multiple) % class_multiple;
    if (missing == 0) return weight;
    Builder& b = weight.builder();
    return concat({weight, b.constant(b.floats({missing, weight.shape()[1]}), 0)}, 0);
  }

  /// Replaces a loss, its gradient, or both; the other is null.
  void expand(LinearCrossEntropyOp loss, LinearCrossEntropyGradOp gradient) const {
    Operation* anchor = gradient ? gradient.getOperation() : loss.getOperation();
    Builder b(anchor);
    Tensor x = b(anchor->getOperand(0));
    int64_t classes = shapeOf(anchor->getOperand(1))[0];
    Tensor weight = padClasses(b(anchor->getOperand(1)));
    Tensor labels = b(anchor->getOperand(2));

    SmallVector<Tensor> losses;
    SmallVector<Tensor> x_gradients;
    Tensor weight_gradient;
    int64_t rows = x.shape()[0];
    int64_t chunk_rows = rowsPerChunk(rows, weight);
    for (int64_t start = 0; start < rows; start += chunk_rows) {
      auto chunk = [&](Tensor whole) {
        return slice(whole, 0, start, std::min(chunk_rows, rows - start));
      };
      b.deriveFrom(anchor, loss ? Phase::Forward : Phase::Backward);
      Tensor inputs = chunk(x);
      Tensor logits = matmul(inputs, transpose(weight));
      CrossEntropy entropy(logits, chunk(labels), classes);
      if (loss) losses.push_back(entropy.losses());
      if (!gradient) continue;

      b.deriveFrom(anchor, Phase::Backward);
      Tensor error = entropy.logitsGradient(chunk(b(gradient.getLossGrad())));
      x_gradients.push_back(matmul(error, weight));
      Tensor term = matmul(transpose(error), inputs);
      weight_gradient = weight_gradient ? weight_gradient + term : term;
    }

    if (gradient) {
      gradient->replaceAllUsesWith(
          ValueRange{concat(x_gradients, 0), slice(weight_gradient, 0, 0, classes)});
    }
    b.deriveFrom(anchor, Phase::Forward);
    if (loss) loss.replaceAllUsesWith(Value(concat(losses, 0)));
    if (gradient) gradient.erase();
    if (loss) loss.erase();
  }
};

}  // namespace
}  // namespace reprise
