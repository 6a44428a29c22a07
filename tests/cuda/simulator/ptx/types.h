// PTX's fundamental types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace reprise::simulator {

enum class Kind : uint8_t { kPredicate, kUnsigned, kSigned, kFloat, kBrainFloat };

/// The untyped `.bN` count as unsigned.
struct Type {
  Kind kind = Kind::kUnsigned;
  /// Of one element.
  uint8_t bits = 64;
  /// Two for the packed types, such as `.bf16x2`.
  uint8_t elements = 1;

  constexpr uint32_t bytes() const { return bits / 8 * elements; }
  constexpr bool isFloat() const { return kind == Kind::kFloat || kind == Kind::kBrainFloat; }
  constexpr bool isSigned() const { return kind == Kind::kSigned; }
  constexpr bool operator==(const Type&) const = default;
};

constexpr Type kPred{Kind::kPredicate, 1};
constexpr Type kU32{Kind::kUnsigned, 32};
constexpr Type kU64{Kind::kUnsigned, 64};
constexpr Type kBf16{Kind::kBrainFloat, 16};
constexpr Type kF32{Kind::kFloat, 32};
constexpr Type kF64{Kind::kFloat, 64};

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParam, kConst };

/// Names come without their leading dot.
std::optional<Type> typeNamed(std::string_view name);
std::optional<Space> spaceNamed(std::string_view name);

}  // namespace reprise::simulator
