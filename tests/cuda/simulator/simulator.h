// What the simulated libcuda.so.1 offers to tests beside the driver API. See docs/simulator.md.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace reprise::simulator {

/// Sums over the launches of one kernel.
struct Counters {
  uint64_t launches = 0;
  /// Instructions, once for every lane that executed them.
  uint64_t lane_instructions = 0;
  /// Distinct 32-byte sectors of global memory in each warp-level request.
  uint64_t load_sectors = 0;
  uint64_t store_sectors = 0;
  /// Bytes of global memory that the lanes asked for.
  uint64_t load_bytes = 0;
  uint64_t store_bytes = 0;
  /// Wavefronts of shared memory beyond those that a request without conflicts takes.
  uint64_t bank_conflicts = 0;
};

/// By kernel name. Work is deferred, so synchronize first.
std::map<std::string, Counters> counters();
void resetCounters();

/// The last fault or refusal as it was printed, or nothing.
std::string lastFault();

/// Destroys every context, and with it all memory, modules, streams, pending work and sticky
/// errors. Clears the counters and the last fault.
void reset();

}  // namespace reprise::simulator
