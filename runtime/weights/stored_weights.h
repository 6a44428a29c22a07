// Loading a model's weights from a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/execution/instance.h"
#include "support/safetensors.h"

namespace reprise::runtime {

/// A program's parameters and buffers, found in a folder but not yet read. Finding comes apart from
/// loading so that it can fail early, and so that the headers are gone before the arena fills.
class StoredWeights {
 public:
  static absl::StatusOr<StoredWeights> find(const Program& program,
                                            const std::filesystem::path& folder);

  /// The fresh parameters that the folder lacks.
  std::vector<const schema::Variable*> missing() const;

  /// Streams them into an instance of the same program, and initializes the missing from `seed`.
  absl::Status loadInto(Instance& instance, uint64_t seed) const;

 private:
  StoredWeights() = default;

  std::vector<const schema::Variable*> variables_;
  /// One for each variable.
  std::vector<std::optional<StoredTensor>> tensors_;
};

/// The first parameter that holds an infinity or a NaN, or null.
absl::StatusOr<const schema::Variable*> findNonFiniteParameter(const Instance& instance);

}  // namespace reprise::runtime
