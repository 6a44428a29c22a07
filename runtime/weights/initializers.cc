#include "runtime/weights/initializers.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "runtime/weights/part.h"
#include "support/dtype.h"
#include "support/mix.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

/// Box and Muller's transform, a pair of elements at a time. `first` is the index of `values[0]` in
/// its variable. `narrow` makes an element of an f32.
template <typename Element, typename Narrow>
void fillNormal(std::span<Element> values, int64_t first, double deviation, uint64_t key,
                Narrow narrow) {
  for (int64_t index = -(first % 2); index < std::ssize(values); index += 2) {
    const uint64_t bits = mixBits(key, (first + index) / 2);
    const double above_zero = (static_cast<double>(bits >> 32) + 0.5) * 0x1p-32;
    const double radius = deviation * std::sqrt(-2 * std::log(above_zero));
    const double angle = static_cast<uint32_t>(bits) * (2 * std::numbers::pi * 0x1p-32);
    if (index >= 0) values[index] = narrow(static_cast<float>(radius * std::cos(angle)));
    if (index + 1 == std::ssize(values)) break;
    values[index + 1] = narrow(static_cast<float>(radius * std::sin(angle)));
  }
}

void fillConstant(std::span<std::byte> bytes, schema::ElementType type, double value) {
  using Limits = std::numeric_limits<int32_t>;
  switch (type) {
    case schema::ElementType::F32:
      std::ranges::fill(viewAs<float>(bytes), static_cast<float>(value));
      break;
    case schema::ElementType::BF16:
      std::ranges::fill(viewAs<uint16_t>(bytes), narrowToBF16(static_cast<float>(value)));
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

void initializeElements(const schema::Variable& variable, uint64_t seed, int64_t first,
                        std::span<std::byte> elements) {
  const schema::ElementType type = variable.element_type();
  const double value = variable.initializer_value();
  if (variable.initializer() == schema::InitializerKind::Constant) {
    fillConstant(elements, type, value);
    return;
  }
  const std::string_view name = format::view(variable.name());
  const uint64_t key = XXH3_64bits_withSeed(name.data(), name.size(), seed);
  if (type == schema::ElementType::BF16) {
    fillNormal(viewAs<uint16_t>(elements), first, value, key, narrowToBF16);
  } else {
    fillNormal(viewAs<float>(elements), first, value, key, std::identity());
  }
}

absl::Status initializeVariable(Instance& instance, const schema::Variable& variable,
                                uint64_t seed) {
  const auto draw = [&](int64_t first, std::span<std::byte> elements) {
    initializeElements(variable, seed, first, elements);
    return absl::OkStatus();
  };
  return fillPart(instance, variable, draw, /*max_gap_elements=*/0);
}

}  // namespace reprise::runtime
