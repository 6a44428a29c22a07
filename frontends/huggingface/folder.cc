#include "frontends/huggingface/folder.h"

#include "frontends/huggingface/families.h"
#include "frontends/huggingface/file_names.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::huggingface {

absl::StatusOr<Model> readModel(mlir::MLIRContext& context,
                                const std::filesystem::path& config_path,
                                const ModelOptions& options) {
  ASSIGN_OR_RETURN(Config config, Config::read(config_path));
  ASSIGN_OR_RETURN(Model model, buildModel(context, std::move(config), options));
  model.folder = config_path.has_parent_path() ? config_path.parent_path() : ".";
  RETURN_IF_ERROR(readAssets(model));
  return model;
}

absl::Status readAssets(Model& model) {
  for (const char* name : kAssetNames) {
    if (!entryExists(*model.folder / name)) continue;
    std::string& text = model.assets[name];
    ASSIGN_OR_RETURN(text, readFile(*model.folder / name, kMaxAssetBytes));
    // Transformers would refuse the saved copy.
    if (text.starts_with(kUtf8ByteOrderMark)) text.erase(0, kUtf8ByteOrderMark.size());
  }
  return absl::OkStatus();
}

}  // namespace reprise::huggingface
