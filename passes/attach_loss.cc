#include "dialects/graph/decompositions.h"
#include "passes/passes.h"
#include "passes/utilities.h"

namespace reprise {

#define GEN_PASS_DEF_ATTACHLOSSPASS
#include "passes/passes.h.inc"

namespace {

using namespace graph;

constexpr llvm::StringLiteral kLabels = "labels";

Tensor mean(Tensor x) { return sumAll(x) / static_cast<double>(x.type().getNumElements()); }

struct AttachLoss : impl::AttachLossPassBase<AttachLoss> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(onTrainEntry(getOperation(), [&](EntryOp entry) { return attach(entry); }))) {
      signalPassFailure();
    }
  }

  LogicalResult attach(EntryOp entry) {
    bool has_classes = loss == "cross-entropy";
    if (!has_classes && loss != "mse" && loss != "bce") {
      return entry.emitError("unknown loss '") << loss << "'; use cross-entropy, mse or bce";
    }
    Operation* end = entry.getBody()->getTerminator();
    Builder b(end);
    b.setTag(Phase::Forward, "loss");
    Tensor predictions = end->getNumOperands() == 1 ? b(end->getOperand(0)) : Tensor();
    int64_t min_rank = has_classes ? 2 : 1;
    if (!predictions || !isF32(predictions) || predictions.rank() < min_rank) {
      return end->emitError("--loss ")
             << loss << " needs the graph to return one f32 tensor of predictions, of rank "
             << min_rank << " or more; leave --loss out if it returns its own loss";
    }

    RankedTensorType type =
        has_classes ? b.integers(predictions.shape().drop_back()) : predictions.type();
    Operation* declared = getOperation().lookupSymbol(kLabels);
    auto variable =
        declared ? dyn_cast<VariableOp>(declared) : b.declare(VariableKind::Input, kLabels, type);
    if (!variable || variable.getType() != type) {
      return declared->emitError("--loss ") << loss << " needs @labels to be an input of " << type;
    }
    Tensor labels = b.load(variable);

    if (has_classes) {
      variable.setIndexLimit(predictions.shape().back());
      variable.setAllowsIgnored(true);
      end->setOperand(0, meanOverLabels(CrossEntropy(predictions, labels).losses(), labels));
    } else if (loss == "mse") {
      Tensor error = predictions - labels;
      end->setOperand(0, mean(error * error));
    } else {
      end->setOperand(0, mean(binaryCrossEntropy(predictions, labels)));
    }
    return success();
  }
};

}  // namespace
}  // namespace reprise
