// A block's shared memory, which knows who touched what and when, and so finds races.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/cuda/simulator/machine/lanes.h"

namespace reprise::simulator {

/// Two accesses by different threads are ordered if a barrier of the block lies between them, or a
/// barrier of their warp that named both. Unordered accesses race if one writes, unless both write
/// the same bytes. The verdict does not depend on the order in which warps happen to run.
class SharedMemory {
 public:
  /// All accesses are multiples of `grain_bytes`, a power of two, and aligned to their size.
  SharedMemory(uint32_t bytes, uint32_t grain_bytes, uint32_t warps);

  void beginBlock() { block_start_ = barrier_time_ = ++now_; }
  void synchronizeBlock() { barrier_time_ = ++now_; }
  void synchronizeWarp(uint32_t warp, const Lanes& members, LaneMask active);

  /// Records a read by each of a warp's `lanes`. Returns the start of shared memory.
  const std::byte* read(uint32_t warp, const Lanes& addresses, LaneMask lanes, uint32_t bytes);
  void write(uint32_t thread, uint64_t address, uint32_t bytes, const std::byte* data);

  /// An asynchronous copy may land at any time between these two, so nobody may touch the range.
  void beginCopy(uint32_t thread, uint32_t address, uint32_t bytes);
  void endCopy(uint32_t address, uint32_t bytes, const std::byte* data);

 private:
  /// Advances at every barrier.
  using Time = uint32_t;
  static constexpr uint8_t kNoWarp = 0xff;

  struct Grain {
    Time write_time = 0;
    Time read_time = 0;
    /// The readers in `reader_warp`, the last warp to read.
    LaneMask reader_lanes = 0;
    uint16_t writer : 15 = 0;
    uint16_t in_flight : 1 = 0;
    uint8_t reader_warp = 0;
    /// Another warp that has read since the block's last barrier.
    uint8_t other_reader_warp = kNoWarp;
  };
  struct WarpTimes {
    /// When all lanes last met, and when each pair last met apart from that.
    Time all = 0;
    std::array<std::array<Time, kWarpSize>, kWarpSize> pairs{};
  };

  bool isOrdered(uint32_t earlier_thread, Time time, uint32_t thread) const;
  void checkBounds(uint32_t thread, uint64_t address, uint32_t bytes, const char* action) const;
  void checkNotInFlight(const Grain& grain, uint32_t thread, uint32_t address) const;
  void checkWriter(const Grain& grain, uint32_t thread, uint32_t address) const;
  void checkReaders(const Grain& grain, uint32_t thread, uint32_t address) const;
  /// Records a write of `data`, or the start of a copy if it is null.
  void claim(uint32_t thread, uint64_t address, uint32_t bytes, const std::byte* data);

  std::vector<std::byte> contents_;
  uint32_t grain_bytes_;
  int grain_shift_;
  std::vector<Grain> grains_;
  std::vector<WarpTimes> warp_times_;
  Time now_ = 0;
  Time block_start_ = 0;
  Time barrier_time_ = 0;
};

}  // namespace reprise::simulator
