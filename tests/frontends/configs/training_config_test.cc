#include "frontends/configs/training_config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "frontends/huggingface/decoders.h"
#include "tests/support/testing.h"

namespace reprise::configs {
namespace {

using nlohmann::json;
using test::isBadInput;
using testing::Contains;
using testing::HasSubstr;

// Each takes more settings of the model, and then more of the whole file.

std::string olmo(const std::string& model, const std::string& rest = "") {
  return R"(
base: &base {d_model: 16, n_heads: 4, n_layers: 2, mlp_ratio: 6, rope: true, include_bias: false,
             residual_dropout: 0, embedding_dropout: 0, vocab_size: 90, embedding_size: 96,
             layer_norm_with_affine: false, max_sequence_length: 32}
model: {<<: *base, )" +
         model + "}\n" + rest;
}

std::string nemo(const std::string& model, const std::string& rest = "") {
  return R"(
base: &base {hidden_size: 16, num_attention_heads: 4, num_layers: 2, encoder_seq_length: 32}
model: {<<: *base, )" +
         model + "}\n" + rest;
}

Translation read(const std::string& text, const ModelOptions& options = {}) {
  return test::must(translate(text, "run", options));
}

void expectArchitecture(const std::string& text, const json& expected) {
  json saved = json::parse(read(text).config.savedText());
  for (const auto& [key, value] : expected.flatten().get<json::object_t>()) {
    EXPECT_EQ(saved.value(json::json_pointer(key), json("absent")), value) << key << " of " << text;
  }
}

TEST(Olmo, BecomesTheFamilyThatComputesIt) {
  expectArchitecture(olmo("clip_qkv: 8, multi_query_attention: true"),
                     R"({"model_type": "olmo", "vocab_size": 96, "intermediate_size": 48,
                         "num_key_value_heads": 1, "clip_qkv": 8, "pad_token_id": null,
                         "tie_word_embeddings": true})"_json);
  std::string rms = "layer_norm_type: rms, layer_norm_with_affine: true, layer_norm_eps: 1e-6, ";
  expectArchitecture(olmo(rms + "mlp_hidden_size: 20, embedding_size: null"),
                     R"({"model_type": "llama", "vocab_size": 90, "intermediate_size": 10,
                         "rms_norm_eps": 1e-6})"_json);
  expectArchitecture(olmo(rms + "norm_after: true, attention_layer_norm: true, rope_theta: 5e5"),
                     R"({"model_type": "olmo2", "rope_theta": 500000})"_json);
  expectArchitecture("model: {d_model: 24, activation_type: gelu}",
                     R"({"model_type": "gpt2", "n_inner": 96, "resid_pdrop": 0.1,
                         "activation_function": "gelu", "vocab_size": 50304})"_json);
}

TEST(Olmo, WhatNoFamilyComputesIsKeptWhole) {
  Translation given = read(olmo(
      "norm_after: true, activation_type: relu, residual_dropout: 0.25, rope: false, clip_qkv: 3, "
      "layer_norm_with_affine: true, bias_for_layer_norm: true, attention_layer_norm: true"));
  EXPECT_EQ(given.config.text("model_type", ""), huggingface::kOwnDecoderType);
  EXPECT_THAT(given.notices, Contains(HasSubstr("only Reprise")));
  Decoder decoder = huggingface::readOwnDecoder(given.config);
  ASSERT_OK(given.config.status());
  EXPECT_TRUE(decoder.normalizes_outputs && decoder.norm.centered && decoder.norm.has_shift);
  EXPECT_FALSE(decoder.rotary || decoder.mlp.is_gated || decoder.attention.has_output_bias);
  EXPECT_EQ(decoder.mlp.activation, Activation::kRelu);
  EXPECT_EQ(decoder.mlp.width, 96);
  EXPECT_EQ(decoder.attention.clip, 3);
  EXPECT_EQ(decoder.attention.query_key_norm, Decoder::NormSpan::kAllHeads);
  EXPECT_EQ(decoder.residual_dropout, 0.25);

  // Each of these alone rules out Transformers' OLMo.
  for (const char* setting : {"layer_norm_eps: 1e-6", "embedding_dropout: 0.1", "norm_after: true",
                              "include_bias: true", "layer_norm_type: rms"}) {
    expectArchitecture(olmo(setting), {{"model_type", huggingface::kOwnDecoderType}});
  }
}

TEST(Olmo, HeadsMayHaveAnOddSizeIfPositionsAreLearned) {
  Translation given = read(olmo("d_model: 12, rope: false"));
  EXPECT_EQ(huggingface::readOwnDecoder(given.config).attention.head_size, 3);
  ASSERT_OK(given.config.status());
}

TEST(Olmo, GivesTheRunItsDefaultsAndYieldsToOptions) {
  std::string text = olmo("", R"(
device_train_microbatch_size: 4
global_train_batch_size: 64
precision: amp_bf16
max_grad_norm: 0.5
softmax_auxiliary_loss: true
auxiliary_loss_multiplier: 1e-5
activation_checkpointing: two_in_three
fsdp: {precision: mixed}
save_folder: ${oc.env:NOWHERE}/runs
)");
  Translation given = read(text);
  EXPECT_EQ(given.options.batch, 4);
  EXPECT_EQ(given.options.seq, 32);
  EXPECT_EQ(given.options.z_loss, 1e-5);
  EXPECT_EQ(given.defaults.precision, "bf16");
  EXPECT_EQ(given.defaults.clip_norm, 0.5);
  EXPECT_EQ(given.defaults.recompute, "two_in_three");
  EXPECT_THAT(given.notices, Contains(HasSubstr("its layout is --parallel fsdp=N")));
  EXPECT_THAT(given.notices, Contains(HasSubstr("--accumulate 16")));

  Translation overridden = read(text, {.batch = 1, .seq = 64, .z_loss = 0});
  EXPECT_EQ(overridden.options.batch, 1);
  EXPECT_EQ(overridden.options.z_loss, 0);
  EXPECT_EQ(overridden.config.count("max_position_embeddings", 1), 64);
}

TEST(Nemo, BecomesTheFamilyThatComputesIt) {
  expectArchitecture(nemo("apply_query_key_layer_scaling: True, tensor_model_parallel_size: 8"),
                     R"({"model_type": "gpt2", "vocab_size": 51200, "n_positions": 32,
                         "n_inner": 64, "scale_attn_weights": true, "embd_pdrop": 0.1})"_json);
  std::string llama =
      "position_embedding_type: rope, activation: fast-swiglu, bias: false, kv_channels: 6, "
      "normalization: rmsnorm, num_query_groups: 2, override_vocab_size: 70, ";
  expectArchitecture(nemo(llama + "hidden_dropout: 0"),
                     R"({"model_type": "llama", "vocab_size": 70, "head_dim": 6,
                         "num_key_value_heads": 2, "hidden_act": "silu"})"_json);
  expectArchitecture(nemo(llama + "normalize_attention_scores: false, qkv_bias: true"),
                     R"({"model_type": "reprise_decoder", "scale_attn_weights": false,
                         "attention_bias": true, "attention_output_bias": false})"_json);
}

TEST(Nemo, CheckpointingBecomesAPolicy) {
  auto policy = [](const std::string& granularity, const std::string& method,
                   const std::string& layers) {
    return read(nemo("activations_checkpoint_granularity: " + granularity +
                     ", activations_checkpoint_method: " + method +
                     ", activations_checkpoint_num_layers: " + layers))
        .defaults.recompute;
  };
  EXPECT_EQ(policy("null", "block", "1"), "none");
  EXPECT_EQ(policy("full", "uniform", "2"), "uniform:2");
  EXPECT_EQ(policy("full", "block", "1"), "block:1");
  EXPECT_EQ(policy("full", "block", "0"), "none");
  EXPECT_EQ(policy("selective", "uniform", "1"), "selective");
  EXPECT_EQ(policy("selective", "null", "null"), "selective");
  EXPECT_EQ(policy("selective", "block", "1"), "selective:1");
}

TEST(Nemo, Bf16StandsInForFp16) {
  Translation given = read(nemo("", "trainer: {precision: 16, gradient_clip_val: 2}"));
  EXPECT_EQ(given.defaults.precision, "bf16");
  EXPECT_EQ(given.defaults.optimizer, "adamw");
  EXPECT_EQ(given.defaults.clip_norm, 2);
  EXPECT_THAT(given.notices, Contains(HasSubstr("fp16")));
}

TEST(Prime, SizesAreThoseOfThePublishedLlamas) {
  auto expect = [](const std::string& type, const std::string& name, int mlp_width, int tokens) {
    expectArchitecture("type_model = '" + type + "'\nname_model = '" + name + "'",
                       {{"model_type", "llama"},
                        {"intermediate_size", mlp_width},
                        {"vocab_size", tokens},
                        {"tie_word_embeddings", false}});
  };
  expect("llama2", "7B", 11008, 32000);
  expect("llama2", "13B", 13824, 32000);
  expect("llama2", "70B", 28672, 32000);
  expect("llama3", "8B", 14336, 128256);
  expect("llama3", "405B", 53248, 128256);
}

TEST(Prime, GivesTheRunItsDefaults) {
  for (auto [setting, policy] : {std::pair("true", "full"), {"false", "none"}, {"3", "every:3"}}) {
    Translation given =
        read(std::string("name_model = '1B'\noptim.z_loss = true\n[train]\nac_ckpt = ") + setting);
    EXPECT_EQ(given.defaults.recompute, policy);
    EXPECT_EQ(given.options.seq, 1024);
    EXPECT_EQ(given.options.z_loss, 2e-4);
  }
}

TEST(Flava, SizesNotGivenAreTheBaseModels) {
  std::string text = R"(
training: {batch_size: 3, enable_amp: False, activation_checkpointing: True}
datasets: {selected: [image]}
model: {text_hidden_size: 176, text_num_attention_heads: 2, image_dropout: 0.1}
)";
  expectArchitecture(text, R"({"model_type": "flava", "text_config": {"hidden_size": 176},
                               "image_config": {"hidden_size": 768, "hidden_dropout_prob": 0.1},
                               "multimodal_config": {"num_hidden_layers": 6}})"_json);
  Translation given = read(text);
  EXPECT_EQ(given.options.batch, 3);
  EXPECT_EQ(given.options.task, "masked-image");
  EXPECT_EQ(given.defaults.precision, "f32");
  EXPECT_EQ(given.defaults.recompute, "full");
}

TEST(TrainingConfigs, WhatChangesTheMathematicsIsRefusedByName) {
  for (const auto& [text, key] : std::initializer_list<std::pair<std::string, std::string>>{
           {olmo("alibi: true"), "model.alibi"},
           {olmo("block_type: parallel"), "model.block_type"},
           {olmo("scale_logits: true"), "model.scale_logits"},
           {olmo("include_bias: true, weight_tying: false"), "model.include_bias"},
           {olmo("attention_layer_norm: true"), "model.attention_layer_norm_with_affine"},
           {olmo("n_heads: 5"), "model.n_heads"},
           {olmo("n_kv_heads: 3"), "model.n_kv_heads"},
           {olmo("embedding_size: 80"), "model.embedding_size"},
           {olmo("d_model: '${oc.env:WIDTH}'"), "model.d_model"},
           {olmo("", "max_grad_norm_ratio: 1.5"), "max_grad_norm_ratio"},
           {olmo("", "activation_checkpointing: often"), "activation_checkpointing"},
           {nemo("headscale: True"), "model.headscale"},
           {nemo("activation: squared-relu"), "model.activation"},
           {nemo("transformer_block_type: normformer"), "model.transformer_block_type"},
           {nemo("position_embedding_type: rope, rotary_percentage: 0.5"),
            "model.rotary_percentage"},
           {nemo("tokenizer: {model: mine.model}"), "model.tokenizer.type"},
           {nemo("bert_binary_head: True"), "model.bert_binary_head"},
           {nemo(R"(num_layers: '???')"), "model.num_layers"},
           {"name_model = '150M'", "name_model"},
           {"name_model = '1B'\ntrain.ac_ckpt = -1", "train.ac_ckpt"},
           {"model: {image_hidden_size: 100}", "model.image_num_attention_heads"},
           {"model: {image_hidden_size: 96, num_classes: 2}", "model.num_classes"}}) {
    EXPECT_TRUE(isBadInput(translate(text, "run", {}), {"run: \"" + key + "\" is"}));
  }
}

TEST(TrainingConfigs, AFileOfNoModelIsRefused) {
  EXPECT_TRUE(isBadInput(translate(R"({"llama2_configs": {}})", "sizes", {}),
                         {"sizes", "describes no one model", "name_model"}));
  for (const char* text : {"name: other", "[tool]\nname = 1", "[]", "model: 1"}) {
    EXPECT_TRUE(isBadInput(translate(text, "other", {}), {"other describes no model"})) << text;
  }
}

}  // namespace
}  // namespace reprise::configs
