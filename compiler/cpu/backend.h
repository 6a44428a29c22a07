// The CPU as a target of the pipeline.
#pragma once

#include <memory>

#include "compiler/backend.h"
#include "compiler/cpu/target.h"
#include "compiler/options.h"

namespace reprise::cpu {

std::unique_ptr<Backend> createBackend(Target target, const CompileOptions& options);

}  // namespace reprise::cpu
