// Finding a GPU that can run a program.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "runtime/cuda/driver.h"
#include "runtime/format/program_generated.h"

namespace reprise::runtime::cuda {

struct Gpu {
  CUdevice device;
  /// "NVIDIA H100 PCIe (sm_90)".
  std::string description;
};

/// Loads the driver, and holds it and the first visible GPU against the program's PTX, architecture
/// and shared memory. Creates no context.
absl::StatusOr<Gpu> findGpu(const schema::Program& program);

}  // namespace reprise::runtime::cuda
