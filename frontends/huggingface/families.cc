#include "frontends/huggingface/families.h"

#include <array>
#include <nlohmann/json.hpp>

#include "llvm/ADT/StringExtras.h"
#include "mlir/IR/Verifier.h"

#include "frontends/decoder_builder.h"
#include "frontends/diagnostics.h"
#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/encoders.h"
#include "frontends/huggingface/file_names.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

struct Family {
  StringRef model_type;
  /// The class that is trained, and the bare one whose weights it can start from. Both are empty
  /// for an encoder, whose task chooses the class.
  StringRef architecture;
  StringRef base_architecture;
  absl::StatusOr<Model> (*build)(mlir::MLIRContext&, Config&, const ModelOptions&);
};

template <Decoder (*read)(Config&)>
absl::StatusOr<Model> decoder(mlir::MLIRContext& context, Config& config,
                              const ModelOptions& options) {
  Decoder description = read(config);
  RETURN_IF_ERROR(config.status());
  return buildDecoder(context, description, options, config.name());
}

constexpr std::array kFamilies = {
    Family{"gpt2", "GPT2LMHeadModel", "GPT2Model", decoder<readGpt2>},
    Family{"llama", "LlamaForCausalLM", "LlamaModel", decoder<readLlama>},
    Family{"mistral", "MistralForCausalLM", "MistralModel", decoder<readMistral>},
    Family{"olmo", "OlmoForCausalLM", "OlmoModel", decoder<readOlmo>},
    Family{"olmo2", "Olmo2ForCausalLM", "Olmo2Model", decoder<readOlmo2>},
    Family{"qwen2", "Qwen2ForCausalLM", "Qwen2Model", decoder<readQwen2>},
    Family{"qwen3", "Qwen3ForCausalLM", "Qwen3Model", decoder<readQwen3>},
    Family{.model_type = kOwnDecoderType, .build = decoder<readOwnDecoder>},
    Family{.model_type = "bert", .build = buildBert},
    Family{.model_type = "flava", .build = buildFlava},
    Family{.model_type = "vit", .build = buildVit},
};

void settleArchitecture(Config& config, const Family& family) {
  for (const std::string& architecture : config.texts("architectures")) {
    if (architecture == family.architecture || architecture == family.base_architecture) continue;
    config.refuse("architectures", ("but only " + family.architecture +
                                    " can be trained; name that class to train it instead")
                                       .str());
  }
  config.set("architectures", nlohmann::json::array({family.architecture.str()}));
}

absl::StatusOr<const Family*> findFamily(Config& config) {
  std::string type = config.text("model_type", "");
  const auto* family =
      llvm::find_if(kFamilies, [&](const Family& known) { return known.model_type == type; });
  if (family == kFamilies.end()) {
    auto names = llvm::map_range(kFamilies, [](const Family& known) { return known.model_type; });
    config.refuse("model_type", "but the supported types are: " + llvm::join(names, ", "));
    return config.status();
  }
  if (!family->architecture.empty()) settleArchitecture(config, *family);
  if (config.isSet("quantization_config")) {
    config.refuse("quantization_config",
                  "but quantized weights cannot be trained; use the model's unquantized release");
  }
  return family;
}

}  // namespace

absl::StatusOr<Model> buildModel(mlir::MLIRContext& context, Config config,
                                 const ModelOptions& options) {
  ASSIGN_OR_RETURN(const Family* family, findFamily(config));
  ASSIGN_OR_RETURN(Model model, family->build(context, config, options));
  if (DiagnosticCapture diagnostics(context, config.name()); failed(mlir::verify(*model.module))) {
    return badInput("%s; use a smaller model, --batch or --seq",
                    std::string(diagnostics.error(absl::StatusCode::kUnknown).message()));
  }
  model.framework = Framework::kHuggingFace;
  model.assets[std::string(kConfigName)] = config.savedText();
  return model;
}

}  // namespace reprise::huggingface
