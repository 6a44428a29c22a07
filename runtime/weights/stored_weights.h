// Where each of a model's weights comes from.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/execution/instance.h"
#include "support/weights_folder.h"

namespace reprise::runtime {

/// Tensors for a program's variables, found in files but not yet read. Finding comes apart from
/// loading so that it can fail early, and so that the headers are gone before the arena fills.
class StoredWeights {
 public:
  /// None is stored.
  explicit StoredWeights(const Program& program) : program_(&program) {}

  /// Every parameter and buffer, but for fresh ones that the folder lacks.
  static absl::StatusOr<StoredWeights> find(const Program& program,
                                            const std::filesystem::path& folder);

  /// Each is empty if nothing comes from one.
  const std::filesystem::path& folder() const { return folder_; }
  const std::filesystem::path& adapterFolder() const { return adapter_folder_; }
  void setAdapterFolder(const std::filesystem::path& folder) { adapter_folder_ = folder; }

  /// Takes the variable from this tensor, which must be of its shape and class.
  void assign(const schema::Variable& variable, StoredTensor tensor);
  /// Null if it has none.
  const StoredTensor* tensorOf(const schema::Variable& variable) const;

  /// The parameters and buffers that have no tensor.
  std::vector<const schema::Variable*> missing() const;

  const UnusedTensors& unused() const { return unused_; }

  /// Streams them into an instance of the same program, and initializes the missing from `seed`.
  absl::Status loadInto(Instance& instance, uint64_t seed) const;

  /// Keeps only what saving will copy. A file that is still open would go on taking up the disk
  /// after a checkpoint has replaced it.
  void keepFrozenOnly();

 private:
  const Program* program_;
  std::filesystem::path folder_;
  std::filesystem::path adapter_folder_;
  std::map<const schema::Variable*, StoredTensor> tensors_;
  UnusedTensors unused_;
};

/// The first trained parameter that holds an infinity or a NaN, or null.
absl::StatusOr<const schema::Variable*> findNonFiniteParameter(const Instance& instance);

}  // namespace reprise::runtime
