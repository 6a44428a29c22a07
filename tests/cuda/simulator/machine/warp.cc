#include "tests/cuda/simulator/machine/warp.h"

#include <algorithm>

#include "tests/cuda/simulator/fault.h"

namespace reprise::simulator {
namespace {

/// Registers and local memory start as NaNs and wild addresses. Reading them is no fault, since
/// compilers move undefined values around freely.
constexpr uint64_t kPoison = 0x7ffa'7ffa'7ffa'7ffa;
constexpr std::byte kPoisonByte{0xff};

Lanes broadcast(uint64_t value) {
  Lanes lanes;
  lanes.fill(value);
  return lanes;
}

[[noreturn]] void failToGather(const Instruction& instruction, LaneMask lanes, LaneMask absent) {
  failInLane(firstLane(lanes), CUDA_ERROR_LAUNCH_FAILED,
             instruction.flow == Flow::kBarrier ? "divergent barrier" : "bad member mask",
             ": lanes ", hex(absent), " never execute this instruction with the others");
}

}  // namespace

Warp::Warp(Block& block, uint32_t index)
    : block_(block),
      kernel_(*block.launch.kernel),
      index_(index),
      present_(lowBits(kAllLanes, block.launch.blockThreads() - index * kWarpSize)),
      registers_(kernel_.registers, broadcast(kPoison)) {
  for (const Kernel::Constant& constant : kernel_.constants) {
    registers_[constant.where].fill(constant.value);
  }
  setSpecialRegisters();
}

void Warp::setSpecialRegisters() {
  const Launch& launch = block_.launch;
  for (int axis = 0; axis < 3; ++axis) {
    registers_[kBlockSize + axis].fill(launch.block[axis]);
    registers_[kGridSize + axis].fill(launch.grid[axis]);
  }
  registers_[kWarpIndex].fill(index_);
  registers_[kDynamicSharedBytes].fill(launch.dynamic_shared_bytes);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const Dim3 position = unflatten(thread(lane), launch.block);
    for (int axis = 0; axis < 3; ++axis) registers_[kThreadIndex + axis][lane] = position[axis];
    const LaneMask own = laneBit(lane);
    const LaneMask below = own - 1;
    registers_[kLaneIndex][lane] = lane;
    registers_[kLaneMaskEq][lane] = own;
    registers_[kLaneMaskLt][lane] = below;
    registers_[kLaneMaskLe][lane] = below | own;
    registers_[kLaneMaskGt][lane] = ~(below | own);
    registers_[kLaneMaskGe][lane] = ~below;
  }
}

void Warp::start() {
  for (int axis = 0; axis < 3; ++axis) registers_[kBlockIndex + axis].fill(block_.index[axis]);
  local_.assign(size_t{kernel_.local_bytes} * kWarpSize, kPoisonByte);
  copies_.pending.clear();
  live_ = present_;
  park(kernel_.code.data(), present_);
}

std::byte* Warp::local(int lane, uint64_t address, uint32_t bytes) {
  if (address >= kernel_.local_bytes || address + bytes > kernel_.local_bytes) {
    failInLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds access to ", bytes,
               " bytes of local memory at byte ", address, " of ", kernel_.local_bytes);
  }
  return &local_[size_t{kernel_.local_bytes} * lane + address];
}

bool Warp::runToBarrier() {
  while (!paths_.empty()) {
    if (follow(takeNextPath())) return true;
  }
  return false;
}

Warp::Path Warp::takeNextPath() {
  const auto first = std::ranges::min_element(
      paths_, {}, [](const Path& path) { return std::pair(path.waiting, path.next->rank); });
  const Path path = *first;
  paths_.erase(first);
  if (path.waiting) {
    instruction_ = path.next;
    failToGather(*path.next, path.lanes, absentMembers(*path.next, path.lanes));
  }
  return path;
}

void Warp::park(const Instruction* next, LaneMask lanes, bool waiting) {
  if (lanes == 0) return;
  const auto met = std::ranges::find(paths_, next, &Path::next);
  if (met == paths_.end()) {
    paths_.push_back({next, lanes, waiting});
  } else {
    *met = {next, met->lanes | lanes, false};
  }
}

LaneMask Warp::absentMembers(const Instruction& instruction, LaneMask active) const {
  LaneMask members = 0;
  forEachLane(active, [&](int lane) {
    const LaneMask named = registers_[instruction.members][lane];
    if (!(named & laneBit(lane))) {
      failInLane(lane, CUDA_ERROR_LAUNCH_FAILED, "bad member mask: ", hex(named),
                 " leaves out the lane that executes it");
    }
    members |= named;
  });
  // The block's barrier is for whole warps, so it misses even lanes that have exited.
  return members & (instruction.flow == Flow::kBarrier ? present_ : live_) & ~active;
}

bool Warp::follow(Path path) {
  for (const Instruction* at = path.next;; ++at) {
    instruction_ = at;
    LaneMask active = path.lanes;
    if (at->guard != kNoRegister) {
      const LaneMask holds = lanesWhere(registers_[at->guard]);
      active &= at->guard_negated ? ~holds : holds;
    }
    if (at->members != kNoRegister) {
      if (const LaneMask absent = absentMembers(*at, active)) {
        if (absent & path.lanes) failToGather(*at, active, absent);
        park(at, path.lanes, /*waiting=*/true);
        return false;
      }
    }
    block_.counters.lane_instructions += std::popcount(active);

    switch (at->flow) {
      case Flow::kNext:
        if (active != 0) at->handler(*this, *at, active);
        if (!at->ends_block || paths_.empty()) continue;
        park(at + 1, path.lanes);
        return false;
      case Flow::kBranch:
        park(&kernel_.code[at->target], active);
        park(at + 1, path.lanes & ~active);
        return false;
      case Flow::kExit:
        live_ &= ~active;
        for (Path& other : paths_) other.waiting = false;
        park(at + 1, path.lanes & ~active);
        return false;
      case Flow::kBarrier:
        park(at + 1, path.lanes);
        return active != 0;
    }
  }
}

}  // namespace reprise::simulator
