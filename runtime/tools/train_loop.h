// The steps of `train`, and what happens between them.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "runtime/checkpoint/save.h"
#include "runtime/inference/evaluator.h"
#include "runtime/tools/commands.h"
#include "runtime/tools/prompt.h"
#include "runtime/training/metrics.h"
#include "runtime/training/trainer.h"

namespace reprise::runtime {

/// Each is absent unless its option was given.
struct Interludes {
  std::optional<Evaluator> validation;
  std::optional<Prompt> sample;
  std::optional<MetricsLog> metrics;
  std::optional<SaveOptions> save;
};

/// Trains to the end of the run, to --stop-after or to a stop signal, and then saves.
absl::Status runTrainLoop(const TrainOptions& options, const Instance& instance, Trainer& trainer,
                          Interludes& interludes);

}  // namespace reprise::runtime
