// What a user reads when a budget cannot be met.
#pragma once

#include "absl/status/status.h"

#include "compiler/options.h"
#include "runtime/format/program_generated.h"

namespace reprise {

/// Says what fills the memory of the `smallest` program, names a budget that compiles, and lists
/// the options that would lower it.
absl::Status refuseBudget(const schema::ProgramT& smallest, const CompileOptions& options);

}  // namespace reprise
