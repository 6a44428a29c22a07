// Choosing a token from logits.
#pragma once

#include <cstdint>
#include <span>

namespace reprise::runtime {

/// Applied in Transformers' order: the temperature, then top-k, then top-p.
struct Sampling {
  /// 0 always takes the likeliest token.
  float temperature = 0;
  /// Keeps this many of the likeliest tokens; 0 keeps all.
  int64_t top_k = 0;
  /// Keeps the fewest of the likeliest tokens that have this much probability together.
  double top_p = 1;
  uint64_t seed = 0;
};

/// Token number `draw` of a text; a pure function of its arguments. Tokens that are equally likely
/// are kept or dropped together. The logits must be finite, and are overwritten. Allocates nothing.
int32_t chooseToken(std::span<float> logits, const Sampling& sampling, int64_t draw);

}  // namespace reprise::runtime
