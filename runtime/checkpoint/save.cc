#include "runtime/checkpoint/save.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <vector>

#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/folder_update.h"
#include "runtime/checkpoint/merge.h"
#include "runtime/checkpoint/state_metadata.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/weights/adapter.h"
#include "runtime/weights/locate.h"
#include "runtime/weights/stored_variable.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;
using format::view;

/// A tensor of a file that is to be written.
struct Part {
  const schema::Variable* variable;
  /// If it is to be read from a file, in place of the arena.
  const StoredTensor* original = nullptr;
  /// If an adapter is to be added to it.
  const schema::AdaptedWeight* adapted = nullptr;
};

struct FileContents {
  void add(TensorDescription tensor, const Part& part) {
    tensors.push_back(std::move(tensor));
    parts.push_back(part);
  }

  int64_t bytes() const {
    int64_t sum = 0;
    for (const auto& tensor : tensors) sum += *tensorBytes(tensor.shape, dtypeBytes(tensor.dtype));
    return sum;
  }

  std::vector<TensorDescription> tensors;
  std::vector<Part> parts;
};

CheckpointForm formOf(const Program& program, const SaveOptions& options) {
  if (program.description().adapter() == nullptr) return CheckpointForm::kModel;
  return options.merge ? CheckpointForm::kMerged : CheckpointForm::kAdapter;
}

FileContents weightsOf(const Program& program, const SaveOptions& options) {
  FileContents contents;
  if (formOf(program, options) == CheckpointForm::kAdapter) {
    for (const auto& [name, variable] : adapterVariables(program)) {
      TensorDescription tensor = savedTensor(*variable);
      tensor.name = name;
      contents.add(std::move(tensor), {variable});
    }
    return contents;
  }
  std::map<std::string_view, const schema::AdaptedWeight*> adapters;
  std::set<std::string_view> factors;
  if (const schema::Adapter* adapter = program.description().adapter()) {
    for (const schema::AdaptedWeight* adapted : *adapter->weights()) {
      adapters[view(adapted->weight())] = adapted;
      factors.insert({view(adapted->down()), view(adapted->up())});
    }
  }
  using enum schema::VariableKind;
  for (const schema::Variable* variable : program.variablesOfKind({Parameter, Buffer})) {
    TensorDescription tensor = savedTensor(*variable);
    if (factors.contains(tensor.name)) continue;
    Part part{variable};
    if (variable->frozen() && options.origin) part.original = options.origin->tensorOf(*variable);
    if (part.original != nullptr) tensor.dtype = *part.original->dtype;
    if (const auto found = adapters.find(tensor.name); found != adapters.end()) {
      part.adapted = found->second;
      tensor.dtype = DType::kF32;
    }
    contents.add(std::move(tensor), part);
  }
  return contents;
}

FileContents stateOf(const Program& program, CheckpointForm form) {
  FileContents contents;
  for (const schema::Variable* variable : stateVariablesOf(program, form)) {
    contents.add(savedTensor(*variable), {variable});
  }
  return contents;
}

std::vector<const schema::Asset*> assetsOf(const Program& program, CheckpointForm form) {
  std::vector assets = format::itemsOf(program.description().assets());
  // With a config beside the adapter, Transformers would look there for the base weights too.
  std::erase_if(assets, [&](const schema::Asset* asset) {
    return form == CheckpointForm::kAdapter && view(asset->name()) == "config.json";
  });
  return assets;
}

/// Empty if the base weights are those that the program names.
std::string otherBaseOf(const Program& program, const SaveOptions& options) {
  if (options.origin == nullptr || options.origin->folder().empty() ||
      isSameFolder(options.origin->folder(), view(program.description().weights_path()))) {
    return "";
  }
  std::error_code error;
  return fs::canonical(options.origin->folder(), error);
}

absl::Status streamPart(const Instance& instance, const Part& part, ByteSink sink) {
  const StoredTensor* original = part.original;
  if (part.adapted != nullptr) return streamMerged(instance, *part.adapted, original, sink);
  if (original != nullptr) {
    return forEachPiece(*original->file, original->offset_bytes, original->bytes, sink);
  }
  return instance.scan(*part.variable,
                       [&](int64_t, std::span<const std::byte> piece) { return sink(piece); });
}

/// Returns the checksum of all that it wrote.
absl::StatusOr<uint64_t> writeTensors(File& file, const Instance& instance,
                                      const FileContents& contents,
                                      const SafetensorsMetadata& metadata) {
  Checksum checksum;
  const auto write = [&](std::span<const std::byte> bytes) {
    checksum.add(bytes);
    return file.write(bytes);
  };
  RETURN_IF_ERROR(write(asBytes(safetensorsHeader(contents.tensors, metadata))));
  for (const Part& part : contents.parts) RETURN_IF_ERROR(streamPart(instance, part, write));
  return checksum.value();
}

absl::StatusOr<uint64_t> writeWeights(FolderUpdate& update, const Instance& instance,
                                      const SaveOptions& options) {
  const Program& program = instance.program();
  ASSIGN_OR_RETURN(File file, update.create(weightsFileOf(formOf(program, options))));
  // Transformers refuses a file that does not name its framework.
  ASSIGN_OR_RETURN(const uint64_t checksum,
                   writeTensors(file, instance, weightsOf(program, options), {{"format", "pt"}}));
  RETURN_IF_ERROR(file.sync());
  return checksum;
}

absl::Status writeState(FolderUpdate& update, const Instance& instance, const SaveOptions& options,
                        StateMetadata metadata) {
  const Program& program = instance.program();
  metadata.form = formOf(program, options);
  if (const schema::Adapter* adapter = program.description().adapter()) {
    metadata.adapter_alpha = adapter->alpha();
    metadata.base_folder = otherBaseOf(program, options);
    ASSIGN_OR_RETURN(metadata.frozen_checksum, frozenChecksumOf(instance));
  }
  FileContents contents = stateOf(program, metadata.form);
  contents.tensors.push_back({std::string(kChecksumTensor), DType::kU8, {sizeof(uint64_t)}});
  ASSIGN_OR_RETURN(File file, update.create(kStateFileName));
  ASSIGN_OR_RETURN(const uint64_t checksum,
                   writeTensors(file, instance, contents, encodeStateMetadata(metadata)));
  RETURN_IF_ERROR(file.write(std::as_bytes(std::span(&checksum, 1))));
  return file.sync();
}

absl::Status writeText(FolderUpdate& update, std::string_view name, std::string_view text) {
  ASSIGN_OR_RETURN(File file, update.create(name));
  RETURN_IF_ERROR(file.write(asBytes(text)));
  return file.sync();
}

absl::Status writeAssets(FolderUpdate& update, const Program& program, const SaveOptions& options) {
  const CheckpointForm form = formOf(program, options);
  for (const schema::Asset* asset : assetsOf(program, form)) {
    RETURN_IF_ERROR(writeText(update, view(asset->name()), view(asset->contents())));
  }
  if (form == CheckpointForm::kAdapter) {
    std::string base = otherBaseOf(program, options);
    if (base.empty()) base = view(program.description().adapter()->base_model());
    if (base.empty()) base = view(program.description().weights_path());
    RETURN_IF_ERROR(writeText(update, kAdapterConfigFileName, adapterConfig(program, base)));
  }
  if (options.tokenizer == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int64_t bytes, options.tokenizer->sizeBytes());
  ASSIGN_OR_RETURN(File file, update.create(kTokenizerFileName));
  RETURN_IF_ERROR(
      forEachPiece(*options.tokenizer, 0, bytes, [&](auto piece) { return file.write(piece); }));
  return file.sync();
}

/// `from_pretrained` applies an adapter to any weights that it finds in the same folder.
absl::Status checkHoldsNoOtherForm(const fs::path& folder, CheckpointForm form) {
  const bool is_adapter = form == CheckpointForm::kAdapter;
  if (is_adapter
          ? !entryExists(folder / kWeightsFileName) && !entryExists(folder / kShardIndexFileName)
          : !entryExists(folder / kAdapterConfigFileName)) {
    return absl::OkStatus();
  }
  return badInput("%s holds %s, and this would save %s; choose another --out", folder.string(),
                  is_adapter ? "a whole model" : "an adapter",
                  is_adapter ? "an adapter" : "a whole model");
}

absl::Status save(const Instance& instance, const TrainingState* state,
                  const SaveOptions& options) {
  const CheckpointForm form = formOf(instance.program(), options);
  ASSIGN_OR_RETURN(const std::unique_ptr<FolderUpdate> update, FolderUpdate::begin(options.folder));
  RETURN_IF_ERROR(checkHoldsNoOtherForm(options.folder, form));
  RETURN_IF_ERROR(writeAssets(*update, instance.program(), options));
  ASSIGN_OR_RETURN(const uint64_t checksum, writeWeights(*update, instance, options));
  if (state != nullptr) {
    RETURN_IF_ERROR(
        writeState(*update, instance, options, {.state = *state, .weights_checksum = checksum}));
  }
  RETURN_IF_ERROR(update->commit());

  // Reprise and Transformers prefer the single file, but other tools follow an index first.
  const fs::path index = options.folder / kShardIndexFileName;
  std::error_code absent;
  fs::rename(index, index.string() + ".old", absent);
  return absl::OkStatus();
}

}  // namespace

absl::Status checkCanSave(const Program& program, const SaveOptions& options) {
  if (options.merge && program.description().adapter() == nullptr) {
    return badInput("%s has no adapter to merge; compile it with --lora-rank",
                    program.file().name());
  }
  const CheckpointForm form = formOf(program, options);
  ASSIGN_OR_RETURN(const std::unique_ptr<FolderUpdate> update, FolderUpdate::begin(options.folder));
  RETURN_IF_ERROR(checkHoldsNoOtherForm(options.folder, form));
  RETURN_IF_ERROR(update->create(weightsFileOf(form)).status());
  RETURN_IF_ERROR(update->create(kStateFileName).status());
  uint64_t needed_bytes = weightsOf(program, options).bytes();
  needed_bytes += stateOf(program, form).bytes();
  for (const schema::Asset* asset : assetsOf(program, form)) {
    RETURN_IF_ERROR(update->create(view(asset->name())).status());
    needed_bytes += asset->contents()->size();
  }
  // Some network file systems report no capacity at all.
  std::error_code error;
  if (const fs::space_info space = fs::space(options.folder, error);
      !error && space.capacity > 0 && space.available < needed_bytes) {
    return runFailure(
        "the checkpoint needs %s, but the disk of %s has %s free; make room, or choose another "
        "--out",
        formatBytes(needed_bytes), options.folder.string(), formatBytes(space.available));
  }
  return absl::OkStatus();
}

absl::Status saveCheckpoint(const Instance& instance, const TrainingState& state,
                            const SaveOptions& options) {
  RETURN_IF_ERROR(checkFinite(instance, state.steps_done));
  return save(instance, &state, options);
}

absl::Status saveWeights(const Instance& instance, const SaveOptions& options) {
  return save(instance, nullptr, options);
}

absl::Status checkFinite(const Instance& instance, int64_t steps_done) {
  ASSIGN_OR_RETURN(const schema::Variable* spoilt, findNonFiniteParameter(instance));
  if (spoilt == nullptr) return absl::OkStatus();
  return runFailure(
      "the weight %s is not finite after step %d, so that step is not saved; try a lower --lr",
      quote(view(spoilt->name())), steps_done);
}

}  // namespace reprise::runtime
