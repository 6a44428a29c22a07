// Gives offsets to buffers whose lifetimes are known.
#pragma once

#include <cstdint>
#include <vector>

namespace reprise::planner {

/// Storage that is in use from `first_step` through `last_step`.
struct Buffer {
  int first_step = 0;
  int last_step = 0;
  int64_t bytes = 0;
};

struct Packing {
  /// By buffer. Each is a sum of sizes, so it has any alignment that all sizes have.
  std::vector<int64_t> offsets;
  int64_t height_bytes = 0;
};

/// Packs buffers so that no two overlap in both time and space, as low as it can. The search ends
/// early if it reaches `floor_bytes`, a known lower bound. Ties go to the buffer listed first.
Packing pack(const std::vector<Buffer>& buffers, int64_t floor_bytes);

}  // namespace reprise::planner
