#include "tests/cuda/simulator/machine/traffic.h"

#include <algorithm>

namespace reprise::simulator {
namespace {

/// Up to one value for each lane. Quick for rising values, which are the usual case.
class SmallSet {
 public:
  bool insert(uint64_t value) {
    if (size_ > 0 && value <= largest_) {
      if (value == largest_) return false;
      if (std::find(values_.begin(), values_.begin() + size_, value) != values_.begin() + size_) {
        return false;
      }
    }
    largest_ = std::max(largest_, value);
    values_[size_++] = value;
    return true;
  }
  uint32_t size() const { return size_; }

 private:
  Lanes values_;
  uint32_t size_ = 0;
  uint64_t largest_ = 0;
};

/// A quick test for the usual case, a whole warp in which every bank has one claimant a phase.
bool isFreeOfConflicts(const Lanes& addresses, int unit_shift, uint32_t phase_lanes) {
  std::array<uint32_t, kWarpSize> claimants;
  const auto unit = [&](int lane) { return static_cast<uint32_t>(addresses[lane]) >> unit_shift; };
  const auto slot = [&](int lane) {
    return (lane & -phase_lanes) | (unit(lane) & (phase_lanes - 1));
  };
  for (int lane = 0; lane < kWarpSize; ++lane) claimants[slot(lane)] = unit(lane);
  uint32_t differences = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) differences |= claimants[slot(lane)] ^ unit(lane);
  return differences == 0;
}

}  // namespace

uint32_t countSectors(const Lanes& addresses, LaneMask lanes) {
  constexpr uint64_t kSectorBytes = 32;
  SmallSet sectors;
  forEachLane(lanes, [&](int lane) { sectors.insert(addresses[lane] / kSectorBytes); });
  return sectors.size();
}

uint32_t countBankConflicts(const Lanes& addresses, LaneMask lanes, uint32_t bytes) {
  constexpr uint32_t kPhaseBytes = 128;
  // Aligned accesses of one size share all of their banks or none, so count in units of that size.
  const int unit_shift = std::countr_zero(std::max(bytes, 4U));
  const uint32_t phase_lanes = kPhaseBytes >> unit_shift;
  if (lanes == kAllLanes && isFreeOfConflicts(addresses, unit_shift, phase_lanes)) return 0;
  uint32_t conflicts = 0;
  for (uint32_t first = 0; first < kWarpSize; first += phase_lanes) {
    SmallSet units;
    std::array<uint8_t, kWarpSize> demand{};
    uint8_t wavefronts = 1;
    forEachLane(lanes & lowBits(kAllLanes, phase_lanes) << first, [&](int lane) {
      const uint32_t unit = static_cast<uint32_t>(addresses[lane]) >> unit_shift;
      if (units.insert(unit)) wavefronts = std::max(wavefronts, ++demand[unit & (phase_lanes - 1)]);
    });
    conflicts += wavefronts - 1;
  }
  return conflicts;
}

}  // namespace reprise::simulator
