// The frameworks whose training configs describe a model. Each reader has its framework's defaults,
// and its result is of use only if the config's status is still ok.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/decoder.h"
#include "frontends/huggingface/config.h"
#include "frontends/model_options.h"

namespace reprise::configs {

using huggingface::Config;

/// What a training config says beside the architecture.
struct Run {
  std::optional<int64_t> batch;
  /// The rows of one update, over all devices and micro-steps.
  std::optional<int64_t> global_batch;
  std::optional<int64_t> seq;
  std::optional<double> z_loss;
  std::string task;
  std::optional<int64_t> end_token;
  /// Whether documents that share a row are hidden from one another.
  bool packs = false;
  /// How it spreads over devices, as `--parallel` spells that, with N for what it leaves open.
  std::string layout;
  /// The keys that ask for a kind of parallelism that Reprise lacks.
  std::vector<std::string> unsupported_keys;
  TrainingDefaults defaults;
  std::vector<std::string> notices;

  /// Takes "f32", "bf16" or "f16", for which bf16 stands in.
  void setPrecision(std::string_view precision);
};

Decoder readOlmo(Config& config, Run& run);
Decoder readNemo(Config& config, Run& run);
Decoder readPrime(Config& config, Run& run);
/// Returns a config of Transformers' FlavaForPreTraining.
nlohmann::json readFlava(Config& config, Run& run);

/// The setting as text, which must be one of `choices`. The first is its default.
std::string choose(Config& config, std::string_view key,
                   std::initializer_list<std::string_view> choices);

/// Sets the size of the heads unless it is known, and checks them. Errors name these keys.
void divideHeads(Config& config, std::string_view heads_key, std::string_view groups_key,
                 Decoder& decoder);

/// The config of the Transformers family that computes this decoder, or else of Reprise's own.
nlohmann::json describeDecoder(const Decoder& decoder);

}  // namespace reprise::configs
