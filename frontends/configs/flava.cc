// TorchMultimodal's FLAVA pretraining. Its defaults are also Transformers'.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"

#include "frontends/configs/frameworks.h"
#include "frontends/huggingface/settings.h"

namespace reprise::configs {
namespace {

using nlohmann::json;

json readEncoder(Config& model, std::string_view part, int64_t usual_layers) {
  auto key = [&](std::string_view name) { return absl::StrFormat("%s_%s", part, name); };
  int64_t width = model.count(key("hidden_size"), 768);
  int64_t heads = model.count(key("num_attention_heads"), 12);
  huggingface::checkHeads(model, key("num_attention_heads"), heads, width);
  choose(model, key("intermediate_activation"), {"gelu"});
  double dropout = model.rate(key("dropout"), 0);
  return {
      {"hidden_size", width},
      {"num_attention_heads", heads},
      {"num_hidden_layers", model.count(key("num_hidden_layers"), usual_layers)},
      {"intermediate_size", model.count(key("intermediate_size"), 3072)},
      {"layer_norm_eps", model.number(key("layer_norm_eps"), 1e-12)},
      {"hidden_dropout_prob", model.rate(key("hidden_dropout_prob"), dropout)},
      {"attention_probs_dropout_prob", model.rate(key("attention_probs_dropout_prob"), dropout)}};
}

json readModel(Config model) {
  model.refuseIfSet({"num_classes"});
  choose(model, "use_image_masking", {"true"});
  json image = readEncoder(model, "image", 12);
  image.update({{"image_size", model.count("image_size", 224)},
                {"patch_size", model.count("patch_size", 16)},
                {"num_channels", model.count("num_channels", 3)}});
  json text = readEncoder(model, "text", 12);
  text.update({{"vocab_size", model.count("vocab_size", 30522)},
               {"pad_token_id", model.integer("pad_token_id", 0, 0)},
               {"type_vocab_size", model.count("type_vocab_size", 2)},
               {"max_position_embeddings", model.count("max_position_embeddings", 512)}});
  return {{"model_type", "flava"},
          {"image_config", image},
          {"text_config", text},
          {"multimodal_config", readEncoder(model, "multimodal", 6)},
          {"projection_dim", model.count("text_and_image_proj_size", 768)}};
}

/// A program takes one kind of batch. Pairs of an image and a text are the largest kind.
void chooseTask(const std::vector<std::string>& datasets, Run& run) {
  auto has = [&](const char* name) { return std::ranges::count(datasets, name) > 0; };
  if (!has("vl") && has("image")) run.task = "masked-image";
  if (!has("vl") && has("text")) run.task = "masked-lm";
  if (datasets.size() > 1) {
    run.notices.emplace_back(
        "The config alternates between kinds of data, but a program takes one; choose it with "
        "--task image-text, masked-lm or masked-image.");
  }
}

}  // namespace

json readFlava(Config& config, Run& run) {
  Config training = config.section("training");
  run.batch = training.count("batch_size", 8);
  bool is_sharded = training.text("strategy", "") == "fsdp";
  if (training.hasValue("strategy")) run.layout = is_sharded ? "fsdp=N" : "dp=N";
  chooseTask(config.section("datasets").texts("selected"), run);

  run.defaults = {.optimizer = "adamw",
                  .clip_norm = 0,
                  .recompute = training.flag("activation_checkpointing", false) ? "full" : "none"};
  if (is_sharded && training.flag("enable_half_reduce_in_fsdp", false)) {
    run.defaults.reduce_precision = "bf16";
  }
  bool is_bf16 = choose(training, "half_precision_format", {"bfloat16", "float16"}) == "bfloat16";
  run.setPrecision(!training.flag("enable_amp", true) ? "f32" : is_bf16 ? "bf16" : "f16");

  Config model = config.section("model");
  if (model.flag("pretrained", false)) {
    run.notices.emplace_back("\"model.pretrained\" is not applied; train with --weights.");
  }
  return readModel(model);
}

}  // namespace reprise::configs
