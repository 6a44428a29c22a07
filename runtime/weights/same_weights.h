// Checking that ranks which hold the same part of a weight have read the same values for it.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/execution/instance.h"
#include "runtime/weights/stored_weights.h"

namespace reprise::runtime {

/// As `weights.loadInto`, but fails on all ranks if their files differ. Ranks exchange only
/// gradients, so nothing later would notice.
absl::Status loadAlike(const StoredWeights& weights, Instance& instance, uint64_t seed);

}  // namespace reprise::runtime
