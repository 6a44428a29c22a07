// CUDA as a target of the pipeline. It needs neither a GPU nor the toolkit.
#pragma once

#include <memory>

#include "compiler/backend.h"
#include "compiler/options.h"

namespace reprise::cuda {

absl::StatusOr<std::unique_ptr<Backend>> createBackend(const CompileOptions& options);

}  // namespace reprise::cuda
