#include "compiler/backend.h"

#include "compiler/cpu/backend.h"
#include "compiler/cuda/backend.h"
#include "support/status.h"

namespace reprise {

absl::StatusOr<std::unique_ptr<Backend>> Backend::create(const CompileOptions& options) {
  bool is_gpu =
      options.target.empty() ? !options.device.empty() : options.target.starts_with("cuda");
  if (is_gpu) return cuda::createBackend(options);
  if (!options.device.empty() || options.reserve_bytes) {
    return badInput("--device and --reserve describe a GPU; add --target cuda, or leave them out");
  }
  ASSIGN_OR_RETURN(cpu::Target target,
                   cpu::Target::parse(options.target.empty() ? "cpu" : options.target));
  return cpu::createBackend(std::move(target), options);
}

}  // namespace reprise
