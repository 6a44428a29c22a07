#include "runtime/checkpoint/save.h"

#include <system_error>
#include <vector>

#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/folder_update.h"
#include "runtime/checkpoint/state_metadata.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/weights/stored_variable.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;
using enum schema::VariableKind;
using Variables = std::vector<const schema::Variable*>;

std::vector<const schema::Asset*> assetsOf(const Program& program) {
  return format::itemsOf(program.description().assets());
}

std::vector<TensorDescription> describe(const Variables& variables) {
  std::vector<TensorDescription> tensors;
  tensors.reserve(variables.size() + 1);
  for (const schema::Variable* variable : variables) tensors.push_back(savedTensor(*variable));
  return tensors;
}

/// Returns the checksum of all that it wrote.
absl::StatusOr<uint64_t> writeTensors(File& file, std::string_view header, const Instance& instance,
                                      const Variables& variables) {
  Checksum checksum;
  const auto write = [&](int64_t /*offset_bytes*/, std::span<const std::byte> bytes) {
    checksum.add(bytes);
    return file.write(bytes);
  };
  RETURN_IF_ERROR(write(0, asBytes(header)));
  for (const auto* variable : variables) RETURN_IF_ERROR(instance.scan(*variable, write));
  return checksum.value();
}

absl::StatusOr<uint64_t> writeWeights(FolderUpdate& update, const Instance& instance) {
  const Variables variables = instance.program().variablesOfKind({Parameter, Buffer});
  // Transformers refuses a file that does not name its framework.
  const std::string header = safetensorsHeader(describe(variables), {{"format", "pt"}});
  ASSIGN_OR_RETURN(File file, update.create(kWeightsFileName));
  ASSIGN_OR_RETURN(const uint64_t checksum, writeTensors(file, header, instance, variables));
  RETURN_IF_ERROR(file.sync());
  return checksum;
}

absl::Status writeState(FolderUpdate& update, const Instance& instance,
                        const StateMetadata& metadata) {
  const Variables variables = instance.program().variablesOfKind({OptimizerState});
  std::vector<TensorDescription> tensors = describe(variables);
  tensors.push_back({std::string(kChecksumTensor), DType::kU8, {sizeof(uint64_t)}});
  const std::string header = safetensorsHeader(tensors, encodeStateMetadata(metadata));
  ASSIGN_OR_RETURN(File file, update.create(kStateFileName));
  ASSIGN_OR_RETURN(const uint64_t checksum, writeTensors(file, header, instance, variables));
  RETURN_IF_ERROR(file.write(std::as_bytes(std::span(&checksum, 1))));
  return file.sync();
}

absl::Status writeAssets(FolderUpdate& update, const Program& program) {
  for (const schema::Asset* asset : assetsOf(program)) {
    ASSIGN_OR_RETURN(File file, update.create(format::view(asset->name())));
    RETURN_IF_ERROR(file.write(asBytes(format::view(asset->contents()))));
    RETURN_IF_ERROR(file.sync());
  }
  return absl::OkStatus();
}

absl::Status writeTokenizer(FolderUpdate& update, const File& tokenizer) {
  ASSIGN_OR_RETURN(const int64_t bytes, tokenizer.sizeBytes());
  ASSIGN_OR_RETURN(File file, update.create(kTokenizerFileName));
  RETURN_IF_ERROR(forEachPiece(tokenizer, bytes, [&](auto piece) { return file.write(piece); }));
  return file.sync();
}

}  // namespace

absl::Status checkCanSave(const Program& program, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::unique_ptr<FolderUpdate> update, FolderUpdate::begin(folder));
  RETURN_IF_ERROR(update->create(kWeightsFileName).status());
  RETURN_IF_ERROR(update->create(kStateFileName).status());
  uint64_t needed_bytes = 0;
  for (const schema::Asset* asset : assetsOf(program)) {
    RETURN_IF_ERROR(update->create(format::view(asset->name())).status());
    needed_bytes += asset->contents()->size();
  }
  for (const auto* variable : program.variablesOfKind({Parameter, Buffer, OptimizerState})) {
    needed_bytes += variable->slice()->bytes();
  }
  // Some network file systems report no capacity at all.
  std::error_code error;
  if (const fs::space_info space = fs::space(folder, error);
      !error && space.capacity > 0 && space.available < needed_bytes) {
    return runFailure(
        "the checkpoint needs %s, but the disk of %s has %s free; make room, or choose another "
        "--out",
        formatBytes(needed_bytes), folder.string(), formatBytes(space.available));
  }
  return absl::OkStatus();
}

absl::Status saveCheckpoint(const Instance& instance, const TrainingState& state,
                            const File* tokenizer, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::unique_ptr<FolderUpdate> update, FolderUpdate::begin(folder));
  RETURN_IF_ERROR(writeAssets(*update, instance.program()));
  if (tokenizer != nullptr) RETURN_IF_ERROR(writeTokenizer(*update, *tokenizer));
  ASSIGN_OR_RETURN(const uint64_t weights_checksum, writeWeights(*update, instance));
  RETURN_IF_ERROR(writeState(*update, instance, {state, weights_checksum}));
  RETURN_IF_ERROR(update->commit());

  // Reprise and Transformers prefer the single file, but other tools follow an index first.
  const fs::path index = folder / kShardIndexFileName;
  std::error_code absent;
  fs::rename(index, index.string() + ".old", absent);
  return absl::OkStatus();
}

}  // namespace reprise::runtime
