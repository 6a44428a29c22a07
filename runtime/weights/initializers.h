// Starting a model that has no weight files.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/execution/instance.h"

namespace reprise::runtime {

/// Fills the variable from its initializer. An element depends on the seed, the variable's name and
/// its own index, and on nothing else.
absl::Status initializeVariable(Instance& instance, const schema::Variable& variable,
                                uint64_t seed);

/// Initializes every parameter and buffer.
absl::Status initializeWeights(Instance& instance, uint64_t seed);

}  // namespace reprise::runtime
