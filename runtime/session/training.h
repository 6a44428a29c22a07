// Training a session: one step, or a whole run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/session/prompt.h"
#include "runtime/session/saving.h"
#include "runtime/session/session.h"
#include "runtime/training/metrics.h"

namespace reprise::runtime {

struct StepReport {
  StepMetrics metrics;
  int64_t total_steps = 0;
  /// What a step takes in. There are no tokens unless the model reads text.
  int64_t rows = 0;
  int64_t tokens = 0;
};

/// An error ends the run, after its save.
using StepHandler = std::function<absl::Status(const StepReport&)>;

/// Each is an option of `reprise train`: see docs/training.md and docs/checkpoints.md.
struct RunOptions {
  Data data;
  std::optional<int64_t> steps;
  std::optional<double> epochs;
  std::optional<int64_t> stop_after;
  bool allow_changes = false;

  std::optional<Destination> out;
  std::optional<int64_t> save_every;

  std::optional<Data> validation_data;
  int64_t validate_every = 0;
  std::optional<int64_t> validation_batches;
  std::optional<PromptOptions> sample;
  int64_t sample_every = 0;
  std::filesystem::path metrics;
  bool profile = false;

  /// The first comes before any step, with the count of those that are done.
  StepHandler on_start;
  StepHandler on_step;
};

/// Checks all that can be checked, then loads, steps and saves. A run that is cancelled saves too.
absl::Status train(Session& session, const RunOptions& options);

/// One update from all rows of `data`, in order. Returns the loss from before it.
absl::StatusOr<float> trainOneStep(Session& session, const Data& data);

}  // namespace reprise::runtime
