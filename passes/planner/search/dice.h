// The search's random numbers, which are the same on every machine and with every library.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace reprise::planner::search {

/// SplitMix64, from a fixed seed.
class Dice {
 public:
  /// From 0 up to `count`, which is at most 2^32.
  int below(size_t count) { return static_cast<int>((next() >> 32) * count >> 32); }
  bool oneIn(size_t count) { return below(count) == 0; }
  /// From 0 up to 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// At least k with probability 2^-k, for whole k: an exponential law that needs no logarithm.
  double halvings() {
    const int whole = std::countl_zero(next());
    return whole + fraction();
  }
  /// From 1 to `limit`, with each doubling equally likely.
  int anyScale(unsigned limit) {
    const unsigned low = 1U << below(std::bit_width(limit));
    const unsigned count = limit - low < low ? limit - low + 1 : low;
    return static_cast<int>(low) + below(count);
  }
  template <typename Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }

 private:
  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t state_ = 0;
};

}  // namespace reprise::planner::search
