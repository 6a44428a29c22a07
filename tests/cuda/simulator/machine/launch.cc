#include "tests/cuda/simulator/machine/launch.h"

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/machine/warp.h"

namespace reprise::simulator {
namespace {

/// The `i`th of `count`, going up or down from a seeded start.
uint64_t inSeededOrder(uint64_t i, uint64_t count, uint64_t seed) {
  const uint64_t position = (seed / 2 + i) % count;
  return seed % 2 == 0 ? position : count - 1 - position;
}

std::string describe(Dim3 index) {
  return concat("(", index[0], ", ", index[1], ", ", index[2], ")");
}

/// Runs each warp to the next barrier, until all have exited.
void runBlock(Block& block, std::vector<Warp>& warps, uint64_t seed) {
  block.shared.beginBlock();
  for (Warp& warp : warps) warp.start();
  for (bool running = true; running; block.shared.synchronizeBlock()) {
    const Instruction* barrier = nullptr;
    for (size_t i = 0; i < warps.size(); ++i) {
      Warp& warp = warps[inSeededOrder(i, warps.size(), seed)];
      try {
        if (!warp.runToBarrier()) continue;
        if (barrier != nullptr && barrier != &warp.instruction()) {
          fail(CUDA_ERROR_LAUNCH_FAILED, "divergent barrier: another warp waits at line ",
               barrier->line);
        }
        barrier = &warp.instruction();
      } catch (const Fault& fault) {
        fail(fault.code, "kernel ", block.launch.kernel->name, ", PTX line ",
             warp.instruction().line, ", block ", describe(block.index), ", thread ",
             describe(unflatten(warp.thread(fault.lane), block.launch.block)), ": ", fault.cause);
      }
    }
    running = barrier != nullptr;
  }
}

}  // namespace

void execute(const Launch& launch, GlobalMemory& memory, Counters& counters, uint64_t seed) {
  const Kernel& kernel = *launch.kernel;
  const uint32_t warp_count = (launch.blockThreads() + kWarpSize - 1) / kWarpSize;
  Block block{launch, memory, counters,
              SharedMemory(kernel.static_shared_bytes + launch.dynamic_shared_bytes,
                           kernel.shared_grain_bytes, warp_count)};
  std::vector<Warp> warps;
  warps.reserve(warp_count);
  for (uint32_t i = 0; i < warp_count; ++i) warps.emplace_back(block, i);

  ++counters.launches;
  const uint64_t blocks = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  for (uint64_t i = 0; i < blocks; ++i) {
    block.index = unflatten(inSeededOrder(i, blocks, seed), launch.grid);
    runBlock(block, warps, seed + i);
  }
}

}  // namespace reprise::simulator
