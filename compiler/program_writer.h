// From the exec dialect to the program schema.
#pragma once

#include "compiler/backend.h"
#include "compiler/options.h"
#include "frontends/model.h"
#include "passes/assign_memory.h"
#include "runtime/format/program_file.h"

namespace reprise {

/// Everything that a planned module says. Code, weights, the peak and the summary are left empty.
schema::ProgramT describeProgram(const Model& model, const Backend& backend,
                                 const CompileOptions& options);

/// Adds the summary to a program whose peak is known.
void summarize(schema::ProgramT& program, const CompileOptions& options, const ArenaPeak& peak,
               int64_t min_budget_bytes);

inline bool isForGpu(const schema::ProgramT& program) {
  return program.target->architecture == format::kCudaArchitecture;
}

/// The memory of all variables of a kind.
int64_t variableBytes(const schema::ProgramT& program, schema::VariableKind kind);

}  // namespace reprise
