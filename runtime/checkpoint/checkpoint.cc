#include "runtime/checkpoint/checkpoint.h"

#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/folder_update.h"
#include "runtime/weights/locate.h"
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

absl::Status otherProgram(const File& file, std::string_view tensor_name) {
  return badInput(
      "%s and the program disagree about %s; compile with the --optimizer, --freeze and LoRA "
      "options of the saved run or, %s",
      file.name(), quote(tensor_name), kStartAfresh);
}

absl::Status checkSameAdapter(const Program& program, const fs::path& folder,
                              const StateMetadata& metadata) {
  const schema::Adapter* adapter = program.description().adapter();
  const bool has_adapter = metadata.form != CheckpointForm::kModel;
  if (has_adapter != (adapter != nullptr)) {
    return badInput("the run in %s trained %s LoRA; compile %s --lora-rank or, %s", folder.string(),
                    has_adapter ? "with" : "without", has_adapter ? "with its" : "without",
                    kStartAfresh);
  }
  if (!has_adapter || adapter->alpha() == metadata.adapter_alpha) return absl::OkStatus();
  return badInput("the run in %s had another LoRA alpha; compile with --lora-alpha %g",
                  folder.string(), metadata.adapter_alpha);
}

absl::StatusOr<StoredWeights> findSavedWeights(const Program& program, const fs::path& folder,
                                               const StateMetadata& metadata,
                                               const fs::path& base) {
  if (metadata.form == CheckpointForm::kModel) return StoredWeights::find(program, folder);
  return locateWeights(
      program, {.weights = base.empty() ? fs::path(metadata.base_folder) : base,
                .adapter = metadata.form == CheckpointForm::kAdapter ? folder : fs::path()});
}

}  // namespace

absl::StatusOr<bool> Checkpoint::existsIn(const fs::path& folder) {
  if (!entryExists(folder)) return false;
  RETURN_IF_ERROR(FolderUpdate::finishInterrupted(folder));
  return entryExists(folder / kStateFileName);
}

std::optional<StateMetadata> Checkpoint::peek(const fs::path& folder) {
  if (folder.empty()) return std::nullopt;
  const absl::StatusOr<SafetensorsFile> saved = openSafetensors(folder / kStateFileName);
  if (!saved.ok()) return std::nullopt;
  absl::StatusOr<StateMetadata> metadata = decodeStateMetadata(*saved);
  return metadata.ok() ? std::optional(*std::move(metadata)) : std::nullopt;
}

absl::StatusOr<Checkpoint> Checkpoint::open(const Program& program, const fs::path& folder,
                                            const fs::path& base) {
  RETURN_IF_ERROR(FolderUpdate::finishInterrupted(folder));
  if (!entryExists(folder / kStateFileName)) {
    return badInput("%s has no %s, which `train --out` writes, so there is no run to resume; %s",
                    folder.string(), kStateFileName, kStartAfresh);
  }
  ASSIGN_OR_RETURN(SafetensorsFile saved, openSafetensors(folder / kStateFileName));
  ASSIGN_OR_RETURN(StateMetadata metadata, decodeStateMetadata(saved));
  RETURN_IF_ERROR(checkStateFile(*saved.file));
  RETURN_IF_ERROR(
      checkWeightsFile(folder / weightsFileOf(metadata.form), metadata.weights_checksum));
  RETURN_IF_ERROR(checkSameAdapter(program, folder, metadata));
  ASSIGN_OR_RETURN(StoredWeights weights, findSavedWeights(program, folder, metadata, base));

  saved.tensors.erase(std::string(kChecksumTensor));
  for (const auto* variable : stateVariablesOf(program, metadata.form)) {
    const TensorDescription expected = savedTensor(*variable);
    const auto node = saved.tensors.extract(expected.name);
    if (!node || node.mapped().dtype != expected.dtype || node.mapped().shape != expected.shape) {
      return otherProgram(*saved.file, expected.name);
    }
    weights.assign(*variable, std::move(node.mapped()));
  }
  if (!saved.tensors.empty()) return otherProgram(*saved.file, saved.tensors.begin()->first);
  for (const schema::Variable* variable : weights.missing()) {
    if (!variable->frozen()) return otherProgram(*saved.file, format::view(variable->name()));
  }
  return Checkpoint(folder, std::move(metadata), std::move(weights));
}

absl::Status Checkpoint::loadInto(Instance& instance) const {
  RETURN_IF_ERROR(weights_.loadInto(instance, state().settings.seed));
  if (form() == CheckpointForm::kModel) return absl::OkStatus();
  ASSIGN_OR_RETURN(const uint64_t checksum, frozenChecksumOf(instance));
  if (checksum == metadata_.frozen_checksum) return absl::OkStatus();
  return badInput(
      "the adapter in %s was trained on other base weights, or another --frozen-precision; name "
      "their folder with --weights",
      folder_.string());
}

}  // namespace reprise::runtime
