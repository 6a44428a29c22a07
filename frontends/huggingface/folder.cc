#include "frontends/huggingface/folder.h"

#include <array>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "mlir/IR/Verifier.h"

#include "frontends/diagnostics.h"
#include "frontends/huggingface/families.h"
#include "support/byte_size.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::huggingface {
namespace {

struct Family {
  StringRef model_type;
  /// The class that is trained, and the bare one whose weights it can start from.
  StringRef architecture;
  StringRef base_architecture;
  Built (*build)(mlir::MLIRContext&, Config&, const ModelOptions&);
};

constexpr std::array kFamilies = {Family{"gpt2", "GPT2LMHeadModel", "GPT2Model", buildGpt2}};

/// What Transformers needs, beside the config, to use saved weights.
constexpr std::array kAssetNames = {"tokenizer.json", "tokenizer_config.json",
                                    "special_tokens_map.json", "generation_config.json"};
constexpr int64_t kMaxAssetBytes = 64 * kMebibyte;

absl::StatusOr<const Family*> findFamily(Config& config) {
  std::string type = config.text("model_type", "");
  const auto* family =
      llvm::find_if(kFamilies, [&](const Family& known) { return known.model_type == type; });
  if (family == kFamilies.end()) {
    auto names = llvm::map_range(kFamilies, [](const Family& known) { return known.model_type; });
    config.refuse("model_type", "but the supported types are: " + llvm::join(names, ", "));
    return config.status();
  }
  for (const std::string& architecture : config.texts("architectures")) {
    if (architecture == family->architecture || architecture == family->base_architecture) continue;
    config.refuse("architectures", ("but only " + family->architecture +
                                    " can be trained; name that class to train it instead")
                                       .str());
  }
  if (config.isSet("quantization_config")) {
    config.refuse("quantization_config",
                  "but quantized weights cannot be trained; use the "
                  "model's unquantized release");
  }
  return family;
}

}  // namespace

Activation readActivation(Config& config, StringRef key, StringRef fallback) {
  auto activation =
      llvm::StringSwitch<std::optional<Activation>>(config.text(key, fallback))
          .Cases({"gelu", "gelu_python"}, Activation::kGelu)
          .Cases({"gelu_new", "gelu_fast", "gelu_pytorch_tanh"}, Activation::kGeluTanh)
          .Case("quick_gelu", Activation::kQuickGelu)
          .Case("relu", Activation::kRelu)
          .Cases({"silu", "swish"}, Activation::kSilu)
          .Case("tanh", Activation::kTanh)
          .Default(std::nullopt);
  if (!activation) {
    config.refuse(key,
                  "but the supported ones are gelu, gelu_new, quick_gelu, relu, silu and tanh");
  }
  return activation.value_or(Activation::kGelu);
}

absl::StatusOr<Model> readModel(mlir::MLIRContext& context,
                                const std::filesystem::path& config_path,
                                const ModelOptions& options) {
  ASSIGN_OR_RETURN(Config config, Config::read(config_path));
  ASSIGN_OR_RETURN(const Family* family, findFamily(config));
  Model model;
  ASSIGN_OR_RETURN(model.module, family->build(context, config, options));
  if (DiagnosticCapture diagnostics(context, config.name()); failed(mlir::verify(*model.module))) {
    return badInput("%s; use a smaller model, --batch or --seq",
                    std::string(diagnostics.error(absl::StatusCode::kUnknown).message()));
  }

  model.assets[std::string(kConfigName)] = config.savedText(family->architecture);
  if (config_path.filename() != kConfigName) return model;
  model.folder = config_path.has_parent_path() ? config_path.parent_path() : ".";
  for (const char* name : kAssetNames) {
    if (!entryExists(*model.folder / name)) continue;
    std::string& text = model.assets[name];
    ASSIGN_OR_RETURN(text, readFile(*model.folder / name, kMaxAssetBytes));
    // Transformers would refuse the saved copy.
    if (text.starts_with(kUtf8ByteOrderMark)) text.erase(0, kUtf8ByteOrderMark.size());
  }
  return model;
}

}  // namespace reprise::huggingface
