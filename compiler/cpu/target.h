// The CPU that code is generated for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace reprise::cpu {

struct Target {
  /// Takes `cpu` for this machine, or `cpu:` and a name such as x86-64-v3 or arm64.
  static absl::StatusOr<Target> parse(std::string_view text);

  bool has(std::string_view feature) const;

  /// "x86_64" or "aarch64".
  std::string architecture;
  std::string name;
  /// All the extensions that the code may use. The runtime checks for exactly these.
  std::vector<std::string> features;
  /// The CPU that instructions are scheduled for, which permits nothing.
  std::string tuning = "generic";

  /// The f32 lanes of a vector register, and the number of those registers.
  int64_t lanes = 4;
  int64_t registers = 16;
  /// Whether products of bf16 are computed as pairs.h has it.
  bool multiplies_pairs = false;
};

}  // namespace reprise::cpu
