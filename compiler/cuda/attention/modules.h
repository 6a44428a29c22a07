// The attention kernels as PTX, which the build compiles from kernels/ and embeds.
#pragma once

#include <span>
#include <string_view>

namespace reprise::cuda::attention {

struct Module {
  /// Also the symbol of its one kernel.
  std::string_view name;
  std::string_view ptx;
};

std::span<const Module> modules();

}  // namespace reprise::cuda::attention
