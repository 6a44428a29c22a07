// Where a run of `train` starts from: a checkpoint, weights, or the initializers.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/tools/commands.h"

namespace reprise::runtime {

class StartingPoint {
 public:
  /// Finds and checks the files, and that --out would not destroy the original weights.
  static absl::StatusOr<StartingPoint> find(const TrainOptions& options, const Program& program);

  /// Empty if the model starts from its initializers.
  const std::filesystem::path& folder() const { return folder_; }
  /// With the options applied.
  const TrainingState& state() const { return state_; }
  std::string describe() const;

  absl::Status loadInto(Instance& instance) const;

 private:
  StartingPoint() = default;

  std::filesystem::path folder_;
  TrainingState state_;
  // At most one of these is set.
  std::optional<Checkpoint> checkpoint_;
  std::optional<StoredWeights> weights_;
};

}  // namespace reprise::runtime
