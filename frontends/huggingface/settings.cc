#include "frontends/huggingface/settings.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"

namespace reprise::huggingface {
namespace {

using Named = std::pair<std::string_view, Activation>;

/// The first name of each is the one that is written.
constexpr auto kActivations = std::to_array<Named>({
    {"gelu", Activation::kGelu},
    {"gelu_python", Activation::kGelu},
    {"gelu_new", Activation::kGeluTanh},
    {"gelu_fast", Activation::kGeluTanh},
    {"gelu_pytorch_tanh", Activation::kGeluTanh},
    {"quick_gelu", Activation::kQuickGelu},
    {"relu", Activation::kRelu},
    {"silu", Activation::kSilu},
    {"swish", Activation::kSilu},
    {"tanh", Activation::kTanh},
});

}  // namespace

Activation readActivation(Config& config, std::string_view key, std::string_view fallback) {
  std::string name = config.text(key, fallback);
  for (auto [known, activation] : kActivations) {
    if (known == name) return activation;
  }
  config.refuse(key, "but the supported ones are gelu, gelu_new, quick_gelu, relu, silu and tanh");
  return Activation::kGelu;
}

std::string_view nameOf(Activation activation) {
  return std::ranges::find(kActivations, activation, &Named::second)->first;
}

void checkHeads(Config& config, std::string_view key, int64_t heads, int64_t width) {
  if (width % heads == 0) return;
  config.refuse(key, absl::StrFormat("but the %d heads must divide the width, %d", heads, width));
}

std::optional<int64_t> readPaddingToken(Config& config, int64_t vocabulary,
                                        std::optional<int64_t> fallback) {
  constexpr std::string_view kKey = "pad_token_id";
  if (!config.hasValue(kKey)) return config.has(kKey) ? std::nullopt : fallback;
  int64_t token = config.integer(kKey, 0, -vocabulary, std::numeric_limits<int32_t>::max());
  // Some configs say -1, which PyTorch counts from the end.
  return token < 0 ? token + vocabulary : token;
}

}  // namespace reprise::huggingface
