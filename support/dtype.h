// The element types of tensors in files, and their conversion to the types that programs use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace reprise {

enum class DType { kBool, kU8, kI8, kU16, kI16, kU32, kI32, kU64, kI64, kF16, kBF16, kF32, kF64 };

/// Types go by their names in safetensors: "BF16", "I64".
std::optional<DType> parseDType(std::string_view name);
std::string_view dtypeName(DType dtype);

int64_t dtypeBytes(DType dtype);
bool isFloatingPoint(DType dtype);

/// The bytes of a dense tensor, or nothing if an extent is negative or the product overflows.
std::optional<int64_t> tensorBytes(std::span<const int64_t> shape, int64_t element_bytes);

/// A bf16 is held as its bits. Narrowing rounds to nearest, ties to even, and keeps a NaN a NaN.
float widenBF16(uint16_t bits);
uint16_t narrowToBF16(float value);

/// Converts `values.size()` floating-point elements of `dtype`, rounding to nearest.
void decodeFloats(DType dtype, const std::byte* source, std::span<float> values);

/// Converts `values.size()` integer or boolean elements of `dtype`, saturating.
void decodeIntegers(DType dtype, const std::byte* source, std::span<int64_t> values);

}  // namespace reprise
