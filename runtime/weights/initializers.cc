#include "runtime/weights/initializers.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "support/mix.h"

namespace reprise::runtime {
namespace {

/// Box and Muller's transform, a pair of elements at a time.
void fillNormal(std::span<float> values, double deviation, uint64_t key) {
  for (size_t index = 0; index < values.size(); index += 2) {
    const uint64_t bits = mixBits(key, index / 2);
    const double above_zero = (static_cast<double>(bits >> 32) + 0.5) * 0x1p-32;
    const double radius = deviation * std::sqrt(-2 * std::log(above_zero));
    const double angle = static_cast<uint32_t>(bits) * (2 * std::numbers::pi * 0x1p-32);
    values[index] = static_cast<float>(radius * std::cos(angle));
    if (index + 1 < values.size()) values[index + 1] = static_cast<float>(radius * std::sin(angle));
  }
}

void fillConstant(std::span<std::byte> bytes, schema::ElementType type, double value) {
  using Limits = std::numeric_limits<int32_t>;
  switch (type) {
    case schema::ElementType::F32:
      std::ranges::fill(viewAs<float>(bytes), static_cast<float>(value));
      break;
    case schema::ElementType::I32:
      std::ranges::fill(viewAs<int32_t>(bytes),
                        std::clamp<int64_t>(std::llround(value), Limits::min(), Limits::max()));
      break;
    case schema::ElementType::Bool:
      std::ranges::fill(viewAs<uint8_t>(bytes), value != 0);
      break;
  }
}

}  // namespace

void initializeWeights(Instance& instance, uint64_t seed) {
  using enum schema::VariableKind;
  for (const schema::Variable* variable : instance.program().variablesOfKind({Parameter, Buffer})) {
    const std::span<std::byte> bytes = instance.bytes(*variable);
    if (variable->initializer() == schema::InitializerKind::Normal) {
      const std::string_view name = format::view(variable->name());
      fillNormal(viewAs<float>(bytes), variable->initializer_value(),
                 XXH3_64bits_withSeed(name.data(), name.size(), seed));
    } else {
      fillConstant(bytes, variable->element_type(), variable->initializer_value());
    }
  }
}

}  // namespace reprise::runtime
