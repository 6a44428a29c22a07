// Opening the data that `train` is given, with the right tokenizer if it is text.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/data/dataset.h"
#include "runtime/tools/commands.h"
#include "support/file.h"

namespace reprise::runtime {

struct TrainData {
  std::unique_ptr<Dataset> dataset;
  /// The run's tokenizer.json, if that is not the program's own; it is saved with the weights.
  std::optional<File> tokenizer;
};

/// `weights_folder` is empty if the model starts from its initializers. Call this before the arena
/// is touched: the budget lends the arena's room to the tokenizer.
absl::StatusOr<TrainData> openTrainData(const TrainOptions& options, const Program& program,
                                        const std::filesystem::path& weights_folder);

}  // namespace reprise::runtime
