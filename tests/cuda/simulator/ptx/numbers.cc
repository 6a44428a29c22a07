#include "tests/cuda/simulator/ptx/numbers.h"

#include <algorithm>
#include <cmath>

namespace reprise::simulator {
namespace {

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

double f16ToDouble(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                           : exponent == 0 ? fraction * powerOfTwo(-24)
                                           : (1024 + fraction) * powerOfTwo(exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

}  // namespace

double roundToIntegral(double value, Rounding rounding) {
  if (rounding == Rounding::kNearest) return std::nearbyint(value);
  if (rounding == Rounding::kZero) return std::trunc(value);
  return rounding == Rounding::kDown ? std::floor(value) : std::ceil(value);
}

double widen(uint64_t bits, Type type) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.bits == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return type.kind == Kind::kBrainFloat ? bf16ToFloat(bits) : f16ToDouble(bits);
}

uint64_t narrow(double value, Type type, Rounding rounding) {
  if (type.bits == 64) return std::bit_cast<uint64_t>(value);
  const int fraction_bits = type.bits == 32 ? 23 : type.kind == Kind::kBrainFloat ? 7 : 10;
  const int exponent_bits = type.bits - 1 - fraction_bits;
  const uint64_t sign_bit = uint64_t{1} << (type.bits - 1);
  const uint64_t infinity = lowBits(~uint64_t{0}, exponent_bits) << fraction_bits;
  if (std::isnan(value)) return sign_bit - 1;
  const uint64_t sign = std::signbit(value) ? sign_bit : 0;
  if (std::isinf(value)) return sign | infinity;

  const int max_exponent = (1 << (exponent_bits - 1)) - 1;
  const int min_exponent = 1 - max_exponent;
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 2047) - 1023, min_exponent);
  if (exponent > max_exponent) {
    const bool away =
        rounding == Rounding::kNearest || rounding == (sign ? Rounding::kDown : Rounding::kUp);
    return sign | (away ? infinity : infinity - 1);
  }
  // The significand's leading one, and any carry from rounding, add into the exponent's field.
  const auto significand = static_cast<uint64_t>(
      std::fabs(roundToIntegral(value * powerOfTwo(fraction_bits - exponent), rounding)));
  return sign | ((static_cast<uint64_t>(exponent - min_exponent) << fraction_bits) + significand);
}

}  // namespace reprise::simulator
