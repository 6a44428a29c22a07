#include "frontends/huggingface/rotary_settings.h"

#include <cmath>

#include "absl/strings/str_format.h"

namespace reprise::huggingface {
namespace {

constexpr std::string_view kOriginalPositions = "original_max_position_embeddings";

/// A setting with no fallback is required.
double numberAbove(Config& config, std::string_view key, double bound, double fallback = 0) {
  double value = config.number(key, fallback);
  if (value <= bound) config.refuse(key, absl::StrFormat("but must be a number above %g", bound));
  return value;
}

Rotary::Llama3 readLlama3(Config& rope, int64_t original_positions) {
  double few_turns = numberAbove(rope, "low_freq_factor", 0);
  double many_turns = numberAbove(rope, "high_freq_factor", 0);
  if (many_turns < few_turns) rope.refuse("high_freq_factor", "but is below \"low_freq_factor\"");
  return {original_positions, few_turns, many_turns};
}

Rotary::Yarn readYarn(Config& rope, int64_t original_positions) {
  return {.original_positions = original_positions,
          .few_turns = numberAbove(rope, "beta_slow", 0, 1),
          .many_turns = numberAbove(rope, "beta_fast", 0, 32),
          .truncates = rope.flag("truncate", true)};
}

/// YaRN sharpens the scores, which a longer context would otherwise flatten.
double readYarnMagnitude(Config& rope, double slowdown) {
  auto magnitude = [&](double weight) {
    return slowdown > 1 ? 1 + 0.1 * weight * std::log(slowdown) : 1;
  };
  double above = rope.number("mscale", 0);
  double below = rope.number("mscale_all_dim", 0);
  return rope.number("attention_factor",
                     above > 0 && below > 0 ? magnitude(above) / magnitude(below) : magnitude(1));
}

void refuseOtherRotations(Config& config) {
  config.refuseIfSet({"rope_interleaved", "mrope_section", "full_attention", "sliding_attention"});
  if (config.number("partial_rotary_factor", 1) != 1) {
    config.refuse("partial_rotary_factor", "but only whole heads can be rotated; use 1");
  }
}

}  // namespace

Rotary readRotary(Config& config, int64_t positions) {
  Config rope = config.section(config.isSet("rope_scaling") ? "rope_scaling" : "rope_parameters");
  refuseOtherRotations(config);
  refuseOtherRotations(rope);

  Rotary rotary;
  rotary.theta = numberAbove(rope.has("rope_theta") ? rope : config, "rope_theta", 1, 10000);
  int64_t original = config.count(kOriginalPositions, rope.count(kOriginalPositions, positions));
  std::string_view type_key = rope.has("rope_type") ? "rope_type" : "type";
  // A factor with no type was meant to do something, so it must not be ignored.
  std::string type = rope.text(type_key, rope.hasValue("factor") ? "" : "default");
  if (type == "linear") {
    rotary.slowdown = numberAbove(rope, "factor", 0);
  } else if (type == "llama3") {
    rotary.slowdown = numberAbove(rope, "factor", 0);
    rotary.scaling = readLlama3(rope, original);
  } else if (type == "yarn") {
    double growth = static_cast<double>(positions) / static_cast<double>(original);
    rotary.slowdown = numberAbove(rope, "factor", 0, growth);
    rotary.scaling = readYarn(rope, original);
    rotary.magnitude = readYarnMagnitude(rope, rotary.slowdown);
  } else if (type != "default") {
    rope.refuse(type_key, "but the supported types are default, linear, llama3 and yarn");
  }
  return rotary;
}

}  // namespace reprise::huggingface
