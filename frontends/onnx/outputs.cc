#include "frontends/onnx/outputs.h"

#include "llvm/ADT/StringExtras.h"

#include "frontends/entries.h"
#include "frontends/onnx/tensors.h"
#include "frontends/onnx/totals.h"
#include "support/text.h"

namespace reprise::onnx {
namespace {

using namespace graph;

bool isScalar(const ValueInfoProto& output) {
  return output.shape && llvm::all_of(*output.shape, [](const auto& d) { return d.extent == 1; });
}

bool goesByOwnLoss(const ModelOptions& options) {
  return options.attached_loss.empty() && options.predictions != Predictions::kOnly;
}

std::string_view chooseOutput(const GraphProto& graph, const ModelOptions& options) {
  if (graph.outputs.empty()) refuse("its graph has no output");
  bool wants_scalar = goesByOwnLoss(options);
  std::string_view usual = wants_scalar ? "loss" : "logits";
  std::vector<std::string_view> fitting;
  SmallVector<std::string> names;
  for (const ValueInfoProto& output : graph.outputs) {
    if (output.name == (options.output.empty() ? usual : options.output)) return output.name;
    if (isScalar(output) == wants_scalar) fitting.push_back(output.name);
    if (names.size() < 16) names.push_back(quote(output.name));
  }
  if (!options.output.empty()) {
    refuse("it has no output %s for --graph-output; it has %s", quote(options.output),
           llvm::join(names, ", "));
  }
  if (graph.outputs.size() == 1) return graph.outputs.front().name;
  if (fitting.size() == 1) return fitting.front();
  refuse("it has the outputs %s; name %s with --graph-output", llvm::join(names, ", "),
         wants_scalar ? "the loss, or give --loss and name the predictions," : "the predictions");
}

Tensor floatsOf(Importer& importer, mlir::OpOperand& result, std::string_view name) {
  Tensor output = importer.builder()(result.get());
  if (!isF32(output) || isEmpty(output)) {
    refuse("its output %s holds no floats; choose another with --graph-output", quote(name));
  }
  return output;
}

}  // namespace

std::vector<std::string_view> chooseOutputs(const GraphProto& graph, const ModelOptions& options) {
  std::string_view first = chooseOutput(graph, options);
  if (options.predictions == Predictions::kNone || !goesByOwnLoss(options)) return {first};
  auto predictions = std::ranges::find(graph.outputs, "logits", &ValueInfoProto::name);
  if (predictions == graph.outputs.end()) predictions = llvm::find_if_not(graph.outputs, isScalar);
  if (predictions == graph.outputs.end()) {
    refuse("its only output is a loss; export its predictions too, or leave --forward out");
  }
  return {first, predictions->name};
}

void prepareOutputs(Importer& importer, ArrayRef<std::string_view> names,
                    const ModelOptions& options) {
  Operation* end = importer.entry().getBody()->getTerminator();
  if (options.predictions != Predictions::kNone) {
    Tensor predictions = floatsOf(importer, end->getOpOperands().back(), names.back());
    if (predictions.rank() == 0) {
      refuse("its output %s is a loss; export its predictions too", quote(names.back()));
    }
    storePredictions(predictions);
    if (names.size() > 1) end->eraseOperand(1);
  }
  std::string_view name = names.front();
  mlir::OpOperand& result = end->getOpOperand(0);
  Tensor output = floatsOf(importer, result, name);
  if (!options.attached_loss.empty()) {
    if (output.rank() == 0)
      refuse("its output %s is a loss already; leave --loss out", quote(name));
    // An image's classes are its channels.
    if (options.attached_loss == "cross-entropy" && output.rank() >= 4) {
      result.set(moveAxis(output, 1, output.rank() - 1));
    }
    return;
  }
  if (!goesByOwnLoss(options)) return;
  if (output.type().getNumElements() != 1) {
    refuse("its output %s, of shape %s, is no loss; add one with --loss cross-entropy, mse or bce",
           quote(name), formatShape(output.shape()));
  }
  result.set(reshape(output, {}));
  settleTotals(importer.entry());
}

}  // namespace reprise::onnx
