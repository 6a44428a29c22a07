// Starting a model that has no weight files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "runtime/execution/instance.h"

namespace reprise::runtime {

/// The initial elements of the whole variable, from `first` on. An element depends on the seed, the
/// variable's name and its own index, and on nothing else.
void initializeElements(const schema::Variable& variable, uint64_t seed, int64_t first,
                        std::span<std::byte> elements);

/// Fills the variable with this rank's part of those.
absl::Status initializeVariable(Instance& instance, const schema::Variable& variable,
                                uint64_t seed);

}  // namespace reprise::runtime
