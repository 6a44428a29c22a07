// Random bits as a pure function of a key and a counter.
#pragma once

#include <cstdint>

namespace reprise {

/// Output number `counter` of the SplitMix64 generator seeded with `key`. Saved runs depend on
/// these bits, through the order of their data.
constexpr uint64_t mixBits(uint64_t key, uint64_t counter) {
  uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

}  // namespace reprise
