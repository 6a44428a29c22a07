// One value for each lane of a warp.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "tests/cuda/simulator/ptx/kernel.h"

namespace reprise::simulator {

/// Every register takes 64 bits a lane. Readers truncate to their own type, and only the lowest bit
/// of a predicate counts, so what lies above a value never matters.
using Lanes = std::array<uint64_t, kWarpSize>;

constexpr LaneMask laneBit(int lane) { return LaneMask{1} << lane; }
constexpr int firstLane(LaneMask lanes) { return std::countr_zero(lanes); }

template <typename Function>
void forEachLane(LaneMask lanes, Function function) {
  for (; lanes != 0; lanes &= lanes - 1) function(firstLane(lanes));
}

inline LaneMask lanesWhere(const Lanes& predicate) {
  LaneMask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= (predicate[lane] & 1) << lane;
  return lanes;
}

}  // namespace reprise::simulator
