// Runs a kernel over its grid.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "tests/cuda/simulator/machine/global_memory.h"
#include "tests/cuda/simulator/ptx/kernel.h"
#include "tests/cuda/simulator/simulator.h"

namespace reprise::simulator {

struct Launch {
  uint32_t blockThreads() const { return block[0] * block[1] * block[2]; }

  std::shared_ptr<const Kernel> kernel;
  Dim3 grid;
  Dim3 block;
  uint32_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
};

/// `seed` picks the order of the blocks, and of the warps between barriers. A fault names the
/// kernel, the line, the block and the thread.
void execute(const Launch& launch, GlobalMemory& memory, Counters& counters, uint64_t seed);

}  // namespace reprise::simulator
