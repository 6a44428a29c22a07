// A warp: its registers and local memory, and the paths that its lanes have taken.
#pragma once

#include <cstddef>
#include <vector>

#include "tests/cuda/simulator/machine/lanes.h"
#include "tests/cuda/simulator/machine/launch.h"
#include "tests/cuda/simulator/machine/shared_memory.h"

namespace reprise::simulator {

/// What the warps of the running block share.
struct Block {
  const Launch& launch;
  GlobalMemory& global;
  Counters& counters;
  SharedMemory shared;
  Dim3 index{};
};

constexpr Dim3 unflatten(uint64_t index, Dim3 extents) {
  return {static_cast<uint32_t>(index % extents[0]),
          static_cast<uint32_t>(index / extents[0] % extents[1]),
          static_cast<uint32_t>(index / extents[0] / extents[1])};
}

/// The `cp.async` copies that a warp has begun and not waited for.
struct AsyncCopies {
  struct Copy {
    int lane;
    /// How many groups the lane had committed before it.
    uint32_t group;
    uint32_t address;
    uint32_t bytes;
    std::array<std::byte, 16> data;
  };

  std::vector<Copy> pending;
  std::array<uint32_t, kWarpSize> committed_groups{};
};

class Warp {
 public:
  Warp(Block& block, uint32_t index);

  /// Returns to the kernel's first instruction, for the next block.
  void start();
  /// Returns false once every lane has exited.
  bool runToBarrier();
  /// The one that is executing, or the barrier that the warp waits at.
  const Instruction& instruction() const { return *instruction_; }

  Block& block() { return block_; }
  uint32_t index() const { return index_; }
  uint32_t thread(int lane) const { return index_ * kWarpSize + lane; }
  AsyncCopies& copies() { return copies_; }
  std::byte* local(int lane, uint64_t address, uint32_t bytes);

  Lanes& operator[](Register which) { return registers_[which]; }
  void assign(Register which, const Lanes& values, LaneMask active) {
    Lanes& target = registers_[which];
    if (active == kAllLanes) {
      target = values;
    } else {
      forEachLane(active, [&](int lane) { target[lane] = values[lane]; });
    }
  }

 private:
  /// Lanes that are at the same instruction.
  struct Path {
    const Instruction* next;
    LaneMask lanes;
    /// For members of the instruction that are on other paths.
    bool waiting;
  };

  void setSpecialRegisters();
  Path takeNextPath();
  /// Runs to the end of a basic block, or further if there is no other path. True at a barrier.
  bool follow(Path path);
  void park(const Instruction* next, LaneMask lanes, bool waiting = false);
  LaneMask absentMembers(const Instruction& instruction, LaneMask active) const;

  Block& block_;
  const Kernel& kernel_;
  uint32_t index_;
  /// The lanes that exist, and those of them that have not exited.
  LaneMask present_;
  LaneMask live_ = 0;
  std::vector<Lanes> registers_;
  std::vector<std::byte> local_;
  std::vector<Path> paths_;
  AsyncCopies copies_;
  const Instruction* instruction_ = nullptr;
};

}  // namespace reprise::simulator
