#include "frontends/onnx/batch_norms.h"

#include "absl/strings/str_format.h"

#include "support/text.h"

namespace reprise::onnx {
namespace {

constexpr std::string_view kBatchNorm = "BatchNormalization";
constexpr std::string_view kTrainingMode = "training_mode";

/// A call reads "%y = call_function[target=torch.ops.aten.relu.default](args = (%x,), ...)".
bool callContains(const NodeProto& node, std::string_view text) {
  return propertyOf(node.metadata, "pkg.torch.onnx.fx_node").find(text) != std::string_view::npos;
}

bool comesFromBatchNorm(const NodeProto& node) {
  return callContains(node, "target=torch.ops.aten._native_batch_norm_legit");
}

bool isTraining(const NodeProto& node) {
  const AttributeProto* mode = node.attribute(kTrainingMode);
  return mode ? mode->integer != 0 : node.outputs.size() > 1;
}

}  // namespace

void restoreTrainingMode(GraphProto& graph) {
  for (NodeProto& node : graph.nodes) {
    // The call's only truth value is its argument `training`.
    if (node.op_type != kBatchNorm || !comesFromBatchNorm(node) ||
        !callContains(node, ", True, ")) {
      continue;
    }
    std::erase_if(node.attributes, [](const auto& old) { return old.name == kTrainingMode; });
    node.attributes.push_back(
        {.name = kTrainingMode, .kind = AttributeProto::Kind::kInt, .integer = 1});
  }
}

std::optional<std::string> describeFixedNorms(const GraphProto& graph) {
  for (const NodeProto& node : graph.nodes) {
    const bool is_folded = node.op_type != kBatchNorm && comesFromBatchNorm(node) &&
                           (node.op_type.starts_with("Conv") || node.op_type == "Gemm");
    if (!is_folded && (node.op_type != kBatchNorm || isTraining(node))) continue;
    return absl::StrFormat(
        "%s, as in %s, so it keeps its statistics. To train it as PyTorch does, call model.train() "
        "and export with optimize=False, or with dynamo=False and training=TrainingMode.TRAINING.",
        is_folded ? "The exporter folded batch norm into the layer before it"
                  : "The graph has batch norm in inference mode",
        quote(node.name.empty() ? node.op_type : node.name));
  }
  return std::nullopt;
}

}  // namespace reprise::onnx
