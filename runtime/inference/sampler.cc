#include "runtime/inference/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "support/mix.h"

namespace reprise::runtime {
namespace {

double sumOf(std::span<const float> weights) {
  return std::accumulate(weights.begin(), weights.end(), 0.0);
}

/// Zeroes the smallest of the weights, which lie in [0, 1], as long as what `measure` makes of the
/// others adds up to `least`. Sorting would need an index for each token; floats that are not
/// negative are ordered as their bits are, so the cut can be bisected instead.
template <typename Measure>
void keepLargest(std::span<float> weights, double least, Measure measure) {
  uint32_t enough = 0;
  uint32_t too_high = std::bit_cast<uint32_t>(1.0F) + 1;
  while (too_high - enough > 1) {
    const uint32_t middle = std::midpoint(enough, too_high);
    double kept = 0;
    for (const float weight : weights)
      kept += weight >= std::bit_cast<float>(middle) ? measure(weight) : 0;
    (kept >= least ? enough : too_high) = middle;
  }
  std::ranges::replace_if(
      weights, [&](float weight) { return weight < std::bit_cast<float>(enough); }, 0);
}

}  // namespace

int32_t chooseToken(std::span<float> logits, const Sampling& sampling, int64_t draw) {
  const auto likeliest = static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
  if (sampling.temperature == 0) return likeliest;

  const float largest = logits[likeliest];
  const std::span<float> weights = logits;
  for (float& each : weights) each = std::exp((each - largest) / sampling.temperature);
  if (sampling.top_k > 0) {
    keepLargest(weights, static_cast<double>(sampling.top_k), [](float) { return 1.0F; });
  }
  if (sampling.top_p < 1) keepLargest(weights, sampling.top_p * sumOf(weights), std::identity());

  double rest = static_cast<double>(mixBits(sampling.seed, draw) >> 11) * 0x1p-53 * sumOf(weights);
  for (int32_t token = 0; token < std::ssize(weights); ++token) {
    rest -= weights[token];
    if (rest < 0) return token;
  }
  // Only rounding leads here.
  return likeliest;
}

}  // namespace reprise::runtime
