#include "support/weights_folder.h"

#include <algorithm>
#include <set>
#include <span>

#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxShardIndexBytes = 64 * kMebibyte;

/// Folders also hold files such as training_args.bin and optimizer.pt, which are not weights.
bool isWeightsInOtherFormat(const fs::path& file_name) {
  const std::string name = file_name.string();
  const fs::path extension = file_name.extension();
  if (extension == ".bin" || extension == ".pt" || extension == ".pth") {
    return name.find("model") != std::string::npos || name.starts_with("consolidated");
  }
  return extension == ".h5" || extension == ".msgpack" || extension == ".gguf" ||
         extension == ".ckpt" || name == "pytorch_model.bin.index.json";
}

/// As a classifier's weights do when it has another number of labels.
bool differsInRowsOnly(const StoredTensor& tensor, const ExpectedTensor& expected) {
  return !tensor.shape.empty() && !expected.shape.empty() && tensor.shape[0] != expected.shape[0] &&
         std::ranges::equal(std::span(tensor.shape).subspan(1),
                            std::span(expected.shape).subspan(1));
}

absl::StatusOr<StoredTensors> readAllHeaders(const fs::path& folder) {
  std::set<std::string> file_names = {std::string(kWeightsFileName)};
  if (!entryExists(folder / kWeightsFileName)) {
    ASSIGN_OR_RETURN(file_names, readShardNames(folder / kShardIndexFileName));
  }
  StoredTensors tensors;
  for (const std::string& name : file_names) {
    ASSIGN_OR_RETURN(SafetensorsFile shard, openSafetensors(folder / name));
    tensors.merge(shard.tensors);
  }
  return tensors;
}

UnusedTensors countUnused(StoredTensors tensors, const std::vector<ExpectedTensor>& expected) {
  for (const ExpectedTensor& wanted : expected) {
    tensors.erase(wanted.name);
    for (const std::string& alias : wanted.aliases) tensors.erase(alias);
  }
  // Older files also hold masks and tables that follow from the config.
  std::erase_if(tensors, [](const auto& entry) {
    const auto ends = {".attn.bias", ".masked_bias", ".position_ids", ".inv_freq"};
    return std::ranges::any_of(ends, [&](const char* end) { return entry.first.ends_with(end); });
  });
  return {std::ssize(tensors), tensors.empty() ? "" : tensors.begin()->first};
}

}  // namespace

absl::StatusOr<std::set<std::string>> readShardNames(const fs::path& index) {
  ASSIGN_OR_RETURN(const std::string text, readFile(index, kMaxShardIndexBytes));
  std::set<std::string> names;
  const auto visit = [&](JsonPath path, const JsonValue& value) {
    if (path.size() != 2 || path[0].key != "weight_map") return absl::OkStatus();
    if (!isPlainFileName(value.string)) {
      return badInput("%s: the shard of %s must be a file in the same folder, not %s",
                      index.string(), quote(path[1].key), quote(value.string));
    }
    names.emplace(value.string);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(visitJson(text, index.string(), visit));
  if (names.empty()) return badInput("%s has no weight_map that names shards", index.string());
  return names;
}

absl::StatusOr<bool> hasWeights(const fs::path& folder) {
  if (entryExists(folder / kWeightsFileName) || entryExists(folder / kShardIndexFileName)) {
    return true;
  }
  std::error_code error;
  std::set<fs::path> names;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    names.insert(entry->path().filename());
  }
  if (error) return badInput("cannot read the folder %s: %s", folder.string(), error.message());

  for (const fs::path& name : names) {
    if (name.extension() != ".safetensors") continue;
    if (name.string().starts_with("model-")) {
      return badInput("%s has the shard %s but no %s; download that file too", folder.string(),
                      name.string(), kShardIndexFileName);
    }
    // Any other safetensors file may well be training data.
    if (name.string().starts_with("model.") || name.stem() == "pytorch_model" ||
        name.stem() == "consolidated") {
      return badInput("%s has %s but no %s; rename it if it holds the weights", folder.string(),
                      name.string(), kWeightsFileName);
    }
  }
  for (const fs::path& name : names) {
    if (!isWeightsInOtherFormat(name)) continue;
    return badInput(
        "%s has weights only as %s, and Reprise reads safetensors; download %s, or convert with "
        "from_pretrained and save_pretrained",
        folder.string(), name.string(), kWeightsFileName);
  }
  return false;
}

const StoredTensor* findTensor(const StoredTensors& tensors, const ExpectedTensor& expected) {
  if (const auto found = tensors.find(expected.name); found != tensors.end()) return &found->second;
  for (const std::string& alias : expected.aliases) {
    if (const auto found = tensors.find(alias); found != tensors.end()) return &found->second;
  }
  return nullptr;
}

absl::Status checkElementClass(const StoredTensor& tensor, const ExpectedTensor& expected) {
  if (tensor.dtype && isFloatingPoint(*tensor.dtype) != expected.is_integer) {
    return absl::OkStatus();
  }
  return badInput("%s has type %s; save it as %s", tensor.describe(), quote(tensor.dtype_name),
                  expected.is_integer ? "integers" : "F32, F16, BF16 or F64");
}

absl::StatusOr<std::vector<std::optional<StoredTensor>>> findWeights(
    const fs::path& folder, const std::vector<ExpectedTensor>& expected, UnusedTensors* unused) {
  ASSIGN_OR_RETURN(const bool has_weights, hasWeights(folder));
  if (!has_weights) {
    return badInput("%s has neither %s nor %s", folder.string(), kWeightsFileName,
                    kShardIndexFileName);
  }
  ASSIGN_OR_RETURN(StoredTensors tensors, readAllHeaders(folder));
  std::vector<std::optional<StoredTensor>> found;
  found.reserve(expected.size());
  for (const ExpectedTensor& wanted : expected) {
    const StoredTensor* tensor = findTensor(tensors, wanted);
    if (wanted.is_optional && (tensor == nullptr || differsInRowsOnly(*tensor, wanted))) {
      found.emplace_back();
      continue;
    }
    if (tensor == nullptr) {
      return badInput("the weights in %s have no tensor %s; are they of another model?",
                      folder.string(), quote(wanted.name));
    }
    RETURN_IF_ERROR(checkElementClass(*tensor, wanted));
    if (tensor->shape != wanted.shape) {
      return badInput("%s has shape %s, but the model needs %s; are these another model's weights?",
                      tensor->describe(), formatShape(tensor->shape), formatShape(wanted.shape));
    }
    found.emplace_back(*tensor);
  }
  if (unused != nullptr) *unused = countUnused(std::move(tensors), expected);
  return found;
}

absl::Status checkWeights(const fs::path& folder, const std::vector<ExpectedTensor>& expected) {
  return findWeights(folder, expected).status();
}

}  // namespace reprise
