// Gives offsets to buffers whose lifetimes are known.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace reprise::planner {

/// Storage that is in use from `first_step` through `last_step`, which is no earlier.
struct Buffer {
  int first_step = 0;
  int last_step = 0;
  int64_t bytes = 0;
};

struct PackingOptions {
  /// Any packing this low will do, and the search aims at it first. The height that is reached
  /// without a capacity is also reached as one.
  std::optional<int64_t> capacity_bytes;
  /// The search also ends this close to the largest sum of live bytes.
  int64_t tolerance_bytes = 0;
  /// Bounds the search that follows the greedy placements. It is counted in place of time, so that
  /// every machine gives the same result: a core does about 100 million units a second.
  int64_t work = 0;
};

struct Packing {
  /// By buffer. Each is a sum of sizes, so it has any alignment that all sizes have.
  std::vector<int64_t> offsets;
  int64_t height_bytes = 0;
  /// The largest sum of live bytes.
  int64_t load_bytes = 0;
  /// No packing is lower. It exceeds `load_bytes` where a search has proved more.
  int64_t bound_bytes = 0;
};

/// Packs buffers so that no two overlap in both time and space, as low as it can. The sizes must
/// add up to less than 2^61. A buffer of no bytes lies at offset 0.
Packing pack(const std::vector<Buffer>& buffers, const PackingOptions& options);

}  // namespace reprise::planner
