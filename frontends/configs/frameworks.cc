#include "frontends/configs/frameworks.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "frontends/huggingface/settings.h"

namespace reprise::configs {

void Run::setPrecision(std::string_view precision) {
  defaults.precision = precision == "f32" ? "f32" : "bf16";
  if (precision == "f16")
    notices.emplace_back("The config's fp16 is not supported, so bf16 stands in for it.");
}

std::string choose(Config& config, std::string_view key,
                   std::initializer_list<std::string_view> choices) {
  std::string chosen = config.spelling(key, *choices.begin());
  if (std::ranges::count(choices, chosen) > 0) return chosen;
  config.refuse(key, "but the supported values are: " +
                         absl::StrJoin(choices, ", ", absl::StreamFormatter()));
  return std::string(*choices.begin());
}

void divideHeads(Config& config, std::string_view heads_key, std::string_view groups_key,
                 Decoder& decoder) {
  Decoder::Attention& attention = decoder.attention;
  if (attention.head_size == 0) {
    attention.head_size = decoder.width / attention.heads;
    huggingface::checkHeads(config, heads_key, attention.heads, decoder.width);
  }
  if (attention.heads % attention.groups != 0) {
    config.refuse(groups_key, absl::StrFormat("but must divide the %d heads", attention.heads));
  }
  if (decoder.rotary && attention.head_size % 2 != 0) {
    config.refuse(heads_key, absl::StrFormat("and heads have size %d, but RoPE needs an even size",
                                             attention.head_size));
  }
}

}  // namespace reprise::configs
