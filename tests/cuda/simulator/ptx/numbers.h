// The bits of PTX's number formats, and rounding into them.
#pragma once

#include <bit>
#include <cstdint>

#include "tests/cuda/simulator/ptx/types.h"

namespace reprise::simulator {

/// In the order of `.rn`, `.rz`, `.rm` and `.rp`.
enum class Rounding : uint8_t { kNearest, kZero, kDown, kUp };

constexpr uint64_t lowBits(uint64_t value, uint32_t bits) {
  return bits >= 64 ? value : value & ((uint64_t{1} << bits) - 1);
}

/// The low bits of `value` as an integer of `type`, extended to 64 bits.
constexpr uint64_t extend(uint64_t value, Type type) {
  const int spare_bits = 64 - type.bits;
  value <<= spare_bits;
  return type.isSigned() ? static_cast<int64_t>(value) >> spare_bits : value >> spare_bits;
}

constexpr float bf16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

/// To the nearest, and to even on a tie.
constexpr uint16_t floatToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7fff'ffff) > 0x7f80'0000;
  return is_nan ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

double roundToIntegral(double value, Rounding rounding);

/// The value of one element of a floating-point type, which a double holds exactly.
double widen(uint64_t bits, Type type);
/// The bits of one element of a floating-point type, after a single rounding.
uint64_t narrow(double value, Type type, Rounding rounding = Rounding::kNearest);

}  // namespace reprise::simulator
