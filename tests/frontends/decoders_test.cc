#include "frontends/huggingface/decoders.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace reprise::huggingface {
namespace {

using testing::DoubleEq;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

using Reader = Decoder (*)(Config&);

Decoder read(Reader reader, std::string_view text) {
  Config config("config.json", nlohmann::json::parse(text));
  Decoder decoder = reader(config);
  EXPECT_EQ(config.status(), absl::OkStatus());
  return decoder;
}

/// 0 for a layer that has none.
std::vector<int64_t> windows(Reader reader, std::string_view text) {
  std::vector<int64_t> result;
  for (const Decoder::Layer& layer : read(reader, text).layers) {
    result.push_back(layer.window.value_or(0));
  }
  return result;
}

std::vector<double> frequencies(std::string_view text) {
  return read(readLlama, text).rotary->frequencies(4);
}

TEST(Decoders, ReadRopeAsEitherVersionOfTransformersSpellsIt) {
  EXPECT_THAT(frequencies("{}"), Pointwise(DoubleEq(), {1.0, 0.01}));
  for (const char* text :
       {R"({"rope_theta": 100, "rope_scaling": {"type": "linear", "factor": 4}})",
        R"({"rope_parameters": {"rope_theta": 100, "rope_type": "linear", "factor": 4}})",
        R"({"rope_theta": 100, "rope_scaling": null,
            "rope_parameters": {"rope_type": "linear", "factor": 4.0}})"}) {
    EXPECT_THAT(frequencies(text), Pointwise(DoubleEq(), {0.25, 0.025})) << text;
  }
}

TEST(Decoders, TellANullSettingFromAnAbsentOne) {
  EXPECT_THAT(windows(readMistral, "{}"), Each(4096));
  EXPECT_THAT(windows(readMistral, R"({"sliding_window": null})"), Each(0));
  EXPECT_EQ(read(readMistral, "{}").attention.groups, 8);
  EXPECT_EQ(read(readMistral, R"({"num_key_value_heads": null})").attention.groups, 32);
  EXPECT_EQ(read(readOlmo, "{}").padding_token, 1);
  EXPECT_EQ(read(readOlmo, R"({"pad_token_id": null})").padding_token, std::nullopt);
}

TEST(Decoders, SlideOnlyInTheLayersThatAskForIt) {
  EXPECT_THAT(windows(readQwen2, R"({"sliding_window": 8, "max_window_layers": 0})"), Each(0));
  EXPECT_THAT(windows(readQwen2, R"({"num_hidden_layers": 3, "use_sliding_window": true,
                                     "sliding_window": 8, "max_window_layers": 1})"),
              ElementsAre(0, 8, 8));
  EXPECT_THAT(windows(readMistral, R"({"num_hidden_layers": 2, "sliding_window": 8,
                                       "layer_types": ["sliding_attention", "full_attention"]})"),
              ElementsAre(8, 0));
}

TEST(Decoders, RefuseWhatTheyCannotComputeByName) {
  struct Case {
    Reader reader;
    std::string_view text;
    std::string key;
  };
  const std::vector<Case> cases = {
      {readLlama, R"({"rope_scaling": {"type": "dynamic", "factor": 2}})", "rope_scaling.type"},
      {readLlama, R"({"rope_parameters": {"rope_type": "longrope"}})", "rope_parameters.rope_type"},
      {readLlama, R"({"rope_scaling": {"type": "linear"}})", "rope_scaling.factor"},
      {readLlama, R"({"rope_scaling": {"type": "llama3", "factor": 8}})",
       "rope_scaling.low_freq_factor"},
      {readLlama, R"({"rope_scaling": {"factor": 2}})", "rope_scaling.type"},
      {readLlama, R"({"rope_scaling": "linear"})", "rope_scaling"},
      {readLlama, R"({"rope_theta": 0})", "rope_theta"},
      {readLlama, R"({"rope_interleaved": true})", "rope_interleaved"},
      {readLlama, R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {readQwen3, R"({"rope_parameters": {"full_attention": {"rope_theta": 5}}})",
       "rope_parameters.full_attention"},
      {readLlama, R"({"head_dim": 7})", "head_dim"},
      {readLlama, R"({"hidden_size": 16})", "num_attention_heads"},
      {readOwnDecoder, R"({"head_dim": 7})", "head_dim"},
      {readOwnDecoder, R"({"hidden_size": 16, "learned_positions": true})", "num_attention_heads"},
      {readLlama, R"({"num_key_value_heads": 5})", "num_key_value_heads"},
      {readLlama, R"({"num_hidden_layers": 257})", "num_hidden_layers"},
      {readLlama, R"({"hidden_act": "mish"})", "hidden_act"},
      {readLlama, R"({"is_causal": false})", "is_causal"},
      {readMistral, R"({"sliding_window": 0})", "sliding_window"},
      {readMistral, R"({"layer_types": ["full_attention"]})", "layer_types"},
      {readMistral, R"({"num_hidden_layers": 1, "layer_types": ["mamba"]})", "layer_types"},
      {readQwen3, R"({"num_hidden_layers": 1, "layer_types": ["sliding_attention"]})",
       "layer_types"},
      {readOlmo, R"({"clip_qkv": -1})", "clip_qkv"},
      {readGpt2, R"({"add_cross_attention": true})", "add_cross_attention"},
  };
  for (const auto& [reader, text, key] : cases) {
    Config config("config.json", nlohmann::json::parse(text));
    reader(config);
    EXPECT_THAT(std::string(config.status().message()),
                HasSubstr("config.json: \"" + key + "\" is "))
        << text;
  }
}

}  // namespace
}  // namespace reprise::huggingface
