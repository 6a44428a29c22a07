#include "frontends/model.h"

#include "absl/strings/ascii.h"

#include "frontends/configs/training_config.h"
#include "frontends/huggingface/families.h"
#include "frontends/huggingface/file_names.h"
#include "frontends/huggingface/folder.h"
#include "frontends/mlir_text.h"
#include "frontends/onnx/model.h"
#include "support/byte_size.h"
#include "support/file.h"
#include "support/status.h"

namespace reprise {
namespace {

constexpr int64_t kMaxMlirBytes = 64 * kMebibyte;

/// The weights and the tokenizer beside a config of its own name may belong to another model.
absl::StatusOr<Model> readLoneConfig(mlir::MLIRContext& context, const std::filesystem::path& path,
                                     const ModelOptions& options) {
  ASSIGN_OR_RETURN(std::string text, readFile(path, huggingface::kMaxConfigBytes));
  ASSIGN_OR_RETURN(configs::Translation given, configs::translate(text, path.string(), options));
  ASSIGN_OR_RETURN(Model model, huggingface::buildModel(context, given.config, given.options));
  model.framework = given.framework;
  model.defaults = given.defaults;
  llvm::append_range(model.notices, given.notices);
  return model;
}

}  // namespace

absl::StatusOr<Model> readModel(mlir::MLIRContext& context, const std::filesystem::path& path,
                                const ModelOptions& options) {
  context.loadDialect<graph::GraphDialect>();
  std::error_code error;
  std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension != ".onnx" &&
      (!options.dimensions.empty() || !options.output.empty() || !options.unfreeze.empty())) {
    return badInput("--dim, --graph-output and --unfreeze are for an .onnx file, which %s is not",
                    path.string());
  }
  if (std::filesystem::is_directory(path, error)) {
    return huggingface::readModel(context, path / huggingface::kConfigName, options);
  }
  if (!entryExists(path)) {
    return badInput(
        "%s does not exist; give a local model folder, a config file, or a .mlir or .onnx file",
        path.string());
  }

  if (extension == ".mlir") {
    ASSIGN_OR_RETURN(std::string text, readFile(path, kMaxMlirBytes));
    return parseMlirModel(context, text, path.string(), options);
  }
  if (extension == ".onnx") {
    ASSIGN_OR_RETURN(Model model, onnx::readModel(context, path, options));
    RETURN_IF_ERROR(huggingface::readAssets(model));
    return model;
  }
  if (llvm::is_contained({".rpx", ".safetensors", ".bin"}, StringRef(extension))) {
    return badInput(
        "%s: a %s file cannot be read as a model; give a Hugging Face folder, a config file, or a "
        ".mlir or .onnx file",
        path.string(), extension);
  }
  if (path.filename() != huggingface::kConfigName) return readLoneConfig(context, path, options);
  return huggingface::readModel(context, path, options);
}

}  // namespace reprise
