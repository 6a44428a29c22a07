#include "frontends/onnx/model.h"

#include "llvm/ADT/StringExtras.h"

#include "frontends/onnx/batch_norms.h"
#include "frontends/onnx/functions.h"
#include "frontends/onnx/objective.h"
#include "frontends/onnx/outputs.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::onnx {
namespace {

using namespace graph;

void checkOptions(const ModelOptions& options) {
  if (options.lora.rank > 0 || options.z_loss || options.packs || !options.task.empty() ||
      options.labels) {
    refuse(
        "--lora-rank, --z-loss, --pack, --task and --labels shape a model that is built from a "
        "config; leave them out, and export the model as it is to be trained");
  }
}

/// Data is read by rows.
void checkRows(ModuleOp module) {
  VariableOp first;
  for (VariableOp input : module.getOps<VariableOp>()) {
    if (input.getKind() != VariableKind::Input) continue;
    if (!first) first = input;
    if (input.getType().getDimSize(0) == first.getType().getDimSize(0)) continue;
    refuse(
        "its inputs %s and %s have the shapes %s and %s, but the first axis of each must be the "
        "rows of a batch",
        quote(first.getSymName()), quote(input.getSymName()),
        formatShape(first.getType().getShape()), formatShape(input.getType().getShape()));
  }
}

std::string describeUntrained(ArrayRef<std::string_view> names) {
  constexpr size_t kMaxShown = 4;
  return absl::StrFormat(
      "Float initializers that do not look like weights stay as they are: %s%s. --unfreeze trains "
      "them.",
      llvm::join(llvm::map_range(names.take_front(kMaxShown), quote), ", "),
      names.size() > kMaxShown ? absl::StrFormat(" and %d more", names.size() - kMaxShown) : "");
}

Model importModel(mlir::MLIRContext& context, const std::filesystem::path& path,
                  const ModelOptions& options) {
  checkOptions(options);
  ModelFiles files(path);
  ModelProto proto = parseModel(files.encoding());
  inlineFunctions(proto);
  restoreTrainingMode(proto.graph);
  std::vector<std::string_view> outputs = chooseOutputs(proto.graph, options);
  Importer importer(context, proto, files, options, outputs);
  prepareOutputs(importer, outputs, options);

  Model model{.module = importer.finish(), .folder = files.folder()};
  checkRows(*model.module);
  for (VariableOp variable : model.module->getOps<VariableOp>()) {
    if (!variable.isWeight()) continue;
    if (auto range = importer.variables().locate(variable.getSymName())) {
      model.stored_weights[variable.getSymName().str()] = *range;
    }
  }
  files.addDataFiles(proto.graph);
  model.files = files.files();
  findObjective(model, options);

  if (auto altered = describeAlteredWeights(proto.graph)) model.notices.push_back(*altered);
  if (auto fixed = describeFixedNorms(proto.graph)) model.notices.push_back(*fixed);
  if (!importer.variables().untrained().empty()) {
    model.notices.push_back(describeUntrained(importer.variables().untrained()));
  }
  if (options.dropout > 0 && !importer.hasDropout()) {
    model.notices.emplace_back(
        "--dropout changes nothing, since the graph has no Dropout node in training mode.");
  }
  return model;
}

}  // namespace

absl::StatusOr<Model> readModel(mlir::MLIRContext& context, const std::filesystem::path& path,
                                const ModelOptions& options) {
  try {
    return importModel(context, path, options);
  } catch (const Refusal& refusal) {
    return badInput("%s: %s", path.string(), refusal.what());
  }
}

}  // namespace reprise::onnx
