#include "support/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

namespace reprise {
namespace {

static_assert(std::endian::native == std::endian::little, "files are read without swapping bytes");

struct DTypeInfo {
  std::string_view name;
  int64_t bytes;
};

/// In the order of `DType`.
constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {"BOOL", 1},
    {"U8", 1},
    {"I8", 1},
    {"U16", 2},
    {"I16", 2},
    {"U32", 4},
    {"I32", 4},
    {"U64", 8},
    {"I64", 8},
    {"F16", 2},
    {"BF16", 2},
    {"F32", 4},
    {"F64", 8},
});

float widenF16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t exponent = (bits >> 10) & 0x1FU;
  const uint32_t fraction = bits & 0x3FFU;
  if (exponent == 0) {
    const float magnitude = static_cast<float>(fraction) * 0x1p-24F;
    return sign != 0 ? -magnitude : magnitude;
  }
  const uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent - 15 + 127;
  return std::bit_cast<float>(sign | wide_exponent << 23 | fraction << 13);
}

template <typename Stored, typename Value, typename Convert = std::identity>
void decode(const std::byte* source, std::span<Value> values, Convert convert = {}) {
  for (Value& value : values) {
    Stored stored;
    std::memcpy(&stored, source, sizeof(Stored));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): I8 holds numbers, not characters.
    value = static_cast<Value>(convert(stored));
    source += sizeof(Stored);
  }
}

}  // namespace

std::optional<DType> parseDType(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::string_view dtypeName(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

int64_t dtypeBytes(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].bytes; }

bool isFloatingPoint(DType dtype) { return dtype >= DType::kF16; }

std::optional<int64_t> tensorBytes(std::span<const int64_t> shape, int64_t element_bytes) {
  int64_t bytes = element_bytes;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) return std::nullopt;
  }
  return bytes;
}

float widenBF16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t narrowToBF16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return bits >> 16 | 0x40;
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

void decodeFloats(DType dtype, const std::byte* source, std::span<float> values) {
  switch (dtype) {
    case DType::kF16:
      decode<uint16_t>(source, values, [](uint16_t bits) { return widenF16(bits); });
      break;
    case DType::kBF16:
      decode<uint16_t>(source, values, [](uint16_t bits) { return widenBF16(bits); });
      break;
    case DType::kF32:
      decode<float>(source, values);
      break;
    case DType::kF64:
      decode<double>(source, values);
      break;
    default:
      assert(false && "not a floating-point type");
  }
}

void decodeIntegers(DType dtype, const std::byte* source, std::span<int64_t> values) {
  switch (dtype) {
    case DType::kBool:
    case DType::kU8:
      decode<uint8_t>(source, values);
      break;
    case DType::kI8:
      decode<int8_t>(source, values);
      break;
    case DType::kU16:
      decode<uint16_t>(source, values);
      break;
    case DType::kI16:
      decode<int16_t>(source, values);
      break;
    case DType::kU32:
      decode<uint32_t>(source, values);
      break;
    case DType::kI32:
      decode<int32_t>(source, values);
      break;
    case DType::kU64:
      decode<uint64_t>(source, values, [](uint64_t value) {
        return std::min<uint64_t>(value, std::numeric_limits<int64_t>::max());
      });
      break;
    case DType::kI64:
      decode<int64_t>(source, values);
      break;
    default:
      assert(false && "not an integer type");
  }
}

}  // namespace reprise
