#include "runtime/checkpoint/checkpoint.h"

#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/folder_update.h"
#include "runtime/checkpoint/state_metadata.h"
#include "runtime/weights/stored_variable.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStartAfresh = "to start from the weights alone, use --weights";

absl::Status checkStateFile(const File& file) {
  ASSIGN_OR_RETURN(const int64_t file_bytes, file.sizeBytes());
  uint64_t stored = 0;
  const int64_t covered_bytes = file_bytes - static_cast<int64_t>(sizeof(stored));
  RETURN_IF_ERROR(file.readAt(covered_bytes, std::as_writable_bytes(std::span(&stored, 1))));
  ASSIGN_OR_RETURN(const uint64_t actual, checksumOf(file, covered_bytes));
  if (actual == stored) return absl::OkStatus();
  return badInput("%s is damaged: its checksum does not match; %s", file.name(), kStartAfresh);
}

absl::Status checkWeightsFile(const fs::path& path, uint64_t expected) {
  ASSIGN_OR_RETURN(const File file, File::openForReading(path));
  ASSIGN_OR_RETURN(const int64_t file_bytes, file.sizeBytes());
  ASSIGN_OR_RETURN(const uint64_t actual, checksumOf(file, file_bytes));
  if (actual == expected) return absl::OkStatus();
  return badInput(
      "%s was changed or damaged after it was saved, so the training state beside it no longer "
      "applies; %s",
      file.name(), kStartAfresh);
}

absl::Status otherOptimizer(const File& file, std::string_view tensor_name) {
  return badInput(
      "%s and the program disagree about the optimizer state %s; compile with the --optimizer of "
      "the saved run or, %s",
      file.name(), quote(tensor_name), kStartAfresh);
}

}  // namespace

absl::StatusOr<Checkpoint> Checkpoint::open(const Program& program, const fs::path& folder) {
  RETURN_IF_ERROR(FolderUpdate::finishInterrupted(folder));
  if (!entryExists(folder / kStateFileName)) {
    return badInput("%s has no %s, which `train --out` writes, so there is no run to resume; %s",
                    folder.string(), kStateFileName, kStartAfresh);
  }
  ASSIGN_OR_RETURN(SafetensorsFile saved, openSafetensors(folder / kStateFileName));
  ASSIGN_OR_RETURN(const StateMetadata metadata, decodeStateMetadata(saved));
  RETURN_IF_ERROR(checkStateFile(*saved.file));
  RETURN_IF_ERROR(checkWeightsFile(folder / kWeightsFileName, metadata.weights_checksum));
  ASSIGN_OR_RETURN(StoredWeights weights, StoredWeights::find(program, folder));

  Checkpoint checkpoint(metadata.state, std::move(weights));
  saved.tensors.erase(std::string(kChecksumTensor));
  for (const auto* variable : program.variablesOfKind({schema::VariableKind::OptimizerState})) {
    const TensorDescription expected = savedTensor(*variable);
    const auto node = saved.tensors.extract(expected.name);
    if (!node || node.mapped().dtype != expected.dtype || node.mapped().shape != expected.shape) {
      return otherOptimizer(*saved.file, expected.name);
    }
    checkpoint.optimizer_state_.emplace_back(variable, std::move(node.mapped()));
  }
  if (!saved.tensors.empty()) return otherOptimizer(*saved.file, saved.tensors.begin()->first);
  return checkpoint;
}

absl::Status Checkpoint::loadInto(Instance& instance) const {
  RETURN_IF_ERROR(weights_.loadInto(instance, state_.settings.seed));
  for (const auto& [variable, tensor] : optimizer_state_) {
    RETURN_IF_ERROR(loadVariable(tensor, *variable, instance));
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
