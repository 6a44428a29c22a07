#include "tests/cuda/simulator/machine/shared_memory.h"

#include <algorithm>
#include <cstring>

#include "tests/cuda/simulator/fault.h"

namespace reprise::simulator {
namespace {

[[noreturn]] void race(uint32_t thread, uint32_t address, const char* action,
                       const char* other_kind, uint32_t other, const char* other_action) {
  failInLane(thread % kWarpSize, CUDA_ERROR_LAUNCH_FAILED, "shared-memory race: ", action,
             " of byte ", address, ", which ", other_kind, " ", other, " ", other_action,
             " with no barrier in between");
}

}  // namespace

SharedMemory::SharedMemory(uint32_t bytes, uint32_t grain_bytes, uint32_t warps)
    : contents_(bytes),
      grain_bytes_(grain_bytes),
      grain_shift_(std::countr_zero(grain_bytes)),
      grains_(bytes / grain_bytes),
      warp_times_(bytes == 0 ? 0 : warps) {}

void SharedMemory::synchronizeWarp(uint32_t warp, const Lanes& members, LaneMask active) {
  if (contents_.empty()) return;
  ++now_;
  WarpTimes& times = warp_times_[warp];
  if (active == kAllLanes && static_cast<LaneMask>(members[0]) == kAllLanes) {
    times.all = now_;
    return;
  }
  forEachLane(active, [&](int lane) {
    forEachLane(members[lane] & active, [&](int other) { times.pairs[lane][other] = now_; });
  });
}

inline bool SharedMemory::isOrdered(uint32_t earlier_thread, Time time, uint32_t thread) const {
  if (time < barrier_time_ || earlier_thread == thread) return true;
  if (earlier_thread / kWarpSize != thread / kWarpSize) return false;
  const WarpTimes& times = warp_times_[thread / kWarpSize];
  return time < std::max(times.all, times.pairs[thread % kWarpSize][earlier_thread % kWarpSize]);
}

inline void SharedMemory::checkBounds(uint32_t thread, uint64_t address, uint32_t bytes,
                                      const char* action) const {
  if (address + bytes <= contents_.size()) return;
  failInLane(thread % kWarpSize, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds ", action, " of ",
             bytes, " bytes of shared memory at byte ", address, " of ", contents_.size());
}

inline void SharedMemory::checkNotInFlight(const Grain& grain, uint32_t thread,
                                           uint32_t address) const {
  if (!grain.in_flight || grain.write_time < block_start_) return;
  failInLane(thread % kWarpSize, CUDA_ERROR_LAUNCH_FAILED, "shared-memory race: access to byte ",
             address, " before thread ", uint32_t{grain.writer}, " has waited for its cp.async");
}

inline void SharedMemory::checkReaders(const Grain& grain, uint32_t thread,
                                       uint32_t address) const {
  if (grain.read_time < barrier_time_) return;
  forEachLane(grain.reader_lanes, [&](int lane) {
    const uint32_t reader = grain.reader_warp * kWarpSize + lane;
    if (!isOrdered(reader, grain.read_time, thread)) {
      race(thread, address, "write", "thread", reader, "read");
    }
  });
  if (grain.other_reader_warp != kNoWarp) {
    race(thread, address, "write", "warp", grain.other_reader_warp, "read");
  }
}

void SharedMemory::checkWriter(const Grain& grain, uint32_t thread, uint32_t address) const {
  if (grain.write_time < block_start_) {
    failInLane(thread % kWarpSize, CUDA_ERROR_LAUNCH_FAILED,
               "read of unwritten shared memory at byte ", address);
  }
  checkNotInFlight(grain, thread, address);
  if (!isOrdered(grain.writer, grain.write_time, thread)) {
    race(thread, address, "read", "thread", grain.writer, "wrote");
  }
}

const std::byte* SharedMemory::read(uint32_t warp, const Lanes& addresses, LaneMask lanes,
                                    uint32_t bytes) {
  // Copies, since the compiler must assume that a store to a grain changes any member.
  const Time now = now_;
  const Time block_start = block_start_;
  const Time barrier_time = barrier_time_;
  const Time warp_time = contents_.empty() ? 0 : std::max(barrier_time, warp_times_[warp].all);
  const int shift = grain_shift_;
  Grain* const grains = grains_.data();

  forEachLane(lanes, [&](int lane) {
    const uint32_t thread = warp * kWarpSize + lane;
    const uint64_t address = addresses[lane];
    checkBounds(thread, address, bytes, "read");
    for (uint64_t i = address >> shift; i < (address + bytes) >> shift; ++i) {
      Grain& grain = grains[i];
      const bool is_settled =
          grain.write_time - block_start < barrier_time - block_start && !grain.in_flight;
      if (!is_settled) checkWriter(grain, thread, i << shift);
      if (grain.reader_warp != warp || grain.read_time < warp_time) {
        if (grain.read_time < barrier_time) {
          grain.other_reader_warp = kNoWarp;
        } else if (grain.reader_warp != warp) {
          grain.other_reader_warp = grain.reader_warp;
        }
        grain.reader_warp = warp;
        grain.reader_lanes = 0;
      }
      grain.reader_lanes |= laneBit(lane);
      grain.read_time = now;
    }
  });
  return contents_.data();
}

void SharedMemory::claim(uint32_t thread, uint64_t address, uint32_t bytes, const std::byte* data) {
  checkBounds(thread, address, bytes, "write");
  for (uint32_t at = address; at < address + bytes; at += grain_bytes_) {
    Grain& grain = grains_[at >> grain_shift_];
    checkNotInFlight(grain, thread, at);
    checkReaders(grain, thread, at);
    if (!isOrdered(grain.writer, grain.write_time, thread) &&
        (data == nullptr ||
         std::memcmp(&contents_[at], data + (at - address), grain_bytes_) != 0)) {
      race(thread, at, "write", "thread", grain.writer, "wrote");
    }
    grain.writer = thread;
    grain.write_time = now_;
    grain.in_flight = data == nullptr;
  }
}

void SharedMemory::write(uint32_t thread, uint64_t address, uint32_t bytes, const std::byte* data) {
  claim(thread, address, bytes, data);
  std::memcpy(&contents_[address], data, bytes);
}

void SharedMemory::beginCopy(uint32_t thread, uint32_t address, uint32_t bytes) {
  claim(thread, address, bytes, nullptr);
}

void SharedMemory::endCopy(uint32_t address, uint32_t bytes, const std::byte* data) {
  for (uint32_t at = address; at < address + bytes; at += grain_bytes_) {
    Grain& grain = grains_[at >> grain_shift_];
    grain.in_flight = false;
    grain.write_time = now_;
  }
  std::memcpy(&contents_[address], data, bytes);
}

}  // namespace reprise::simulator
