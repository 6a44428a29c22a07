// From the exec dialect to the program schema.
#pragma once

#include "compiler/backend.h"
#include "compiler/options.h"
#include "frontends/model.h"
#include "runtime/format/program_file.h"

namespace reprise {

/// Everything that a planned module says. Code, weights, the peak and the summary are left empty.
schema::ProgramT describeProgram(const Model& model, const Backend& backend,
                                 const CompileOptions& options);

}  // namespace reprise
