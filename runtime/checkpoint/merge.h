// Folding a LoRA adapter into a weight, as that streams by.
#pragma once

#include "absl/status/status.h"
#include "runtime/checkpoint/checksum.h"
#include "runtime/execution/instance.h"
#include "support/safetensors.h"

namespace reprise::runtime {

/// Passes on weight + alpha / rank * up * down, in f32, since bf16 would lose much of the adapter.
/// The weight is read from `original`, which the arena may hold only rounded, or from the arena if
/// that is null. Leaves the arena as it is.
absl::Status streamMerged(const Instance& instance, const schema::AdaptedWeight& adapted,
                          const StoredTensor* original, ByteSink sink);

}  // namespace reprise::runtime
