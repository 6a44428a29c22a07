#include "tests/cuda/simulator/ptx/types.h"

#include <utility>

namespace reprise::simulator {

std::optional<Type> typeNamed(std::string_view name) {
  using enum Kind;
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"b32", kU32},
      {"b64", kU64},
      {"f32", kF32},
      {"u32", kU32},
      {"u64", kU64},
      {"s32", {kSigned, 32}},
      {"s64", {kSigned, 64}},
      {"pred", kPred},
      {"b16", {kUnsigned, 16}},
      {"u16", {kUnsigned, 16}},
      {"s16", {kSigned, 16}},
      {"b8", {kUnsigned, 8}},
      {"u8", {kUnsigned, 8}},
      {"s8", {kSigned, 8}},
      {"b128", {kUnsigned, 128}},
      {"f64", kF64},
      {"bf16", kBf16},
      {"bf16x2", {kBrainFloat, 16, 2}},
      {"f16", {kFloat, 16}},
      {"f16x2", {kFloat, 16, 2}},
      {"s16x2", {kSigned, 16, 2}},
      {"u16x2", {kUnsigned, 16, 2}},
      {"f32x2", {kFloat, 32, 2}},
  };
  for (const auto& [spelling, type] : kTypes) {
    if (name == spelling) return type;
  }
  return std::nullopt;
}

std::optional<Space> spaceNamed(std::string_view name) {
  if (name == "global") return Space::kGlobal;
  if (name == "shared" || name == "shared::cta") return Space::kShared;
  if (name == "local") return Space::kLocal;
  if (name == "param" || name == "param::entry") return Space::kParam;
  if (name == "const") return Space::kConst;
  return std::nullopt;
}

}  // namespace reprise::simulator
