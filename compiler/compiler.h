// The compiler as one function. This header is free of MLIR.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

#include "compiler/options.h"
#include "runtime/format/program_generated.h"

namespace reprise {

/// Compiles the training step of the model at `path`. A training config's own settings replace
/// those of `options`, and `overrides` replace both. A budget that cannot be met is a
/// `ResourceExhausted` error that says what to do about it.
absl::StatusOr<schema::ProgramT> compileModel(const std::filesystem::path& path,
                                              CompileOptions options,
                                              const TrainingDefaults& overrides = {});

}  // namespace reprise
