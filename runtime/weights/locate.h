// Finding the weights that a command should run with.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "runtime/weights/stored_weights.h"

namespace reprise::runtime {

/// Each is a folder, a file of weights in one, or empty.
struct WeightPaths {
  /// In place of the weights that the program was compiled with. An adapter's folder counts as
  /// `adapter`.
  std::filesystem::path weights;
  std::filesystem::path adapter;
};

/// If neither the paths nor the program name any, the weights come from their initializers.
absl::StatusOr<StoredWeights> locateWeights(const Program& program, const WeightPaths& paths);

/// Sees through symbolic links and spellings such as "missing/../model". False if either is empty.
bool isSameFolder(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace reprise::runtime
