// What a program tells its user about its own memory and time.
#pragma once

#include <memory>

#include "compiler/options.h"
#include "passes/assign_memory.h"
#include "runtime/format/program_file.h"

namespace reprise {

/// The line of the memory account for what other entries need beyond the training step.
inline constexpr const char* kOtherEntriesUse = "more to evaluate or generate";

/// For a program whose peak is known. `most_seconds_above_optimal` is of the entry "train". The
/// limits on the budget are left empty.
std::unique_ptr<schema::SummaryT> summarize(const schema::ProgramT& program,
                                            const CompileOptions& options, const ArenaPeak& peak,
                                            double most_seconds_above_optimal);

inline bool isForGpu(const schema::ProgramT& program) {
  return program.target->architecture == format::kCudaArchitecture;
}

/// The memory of all variables of a kind.
int64_t variableBytes(const schema::ProgramT& program, schema::VariableKind kind);

}  // namespace reprise
