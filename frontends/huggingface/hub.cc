#include "frontends/huggingface/hub.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "frontends/huggingface/file_names.h"
#include "frontends/huggingface/hub/cache.h"
#include "frontends/huggingface/hub/download.h"
#include "frontends/huggingface/hub/remote.h"
#include "frontends/huggingface/hub/settings.h"
#include "support/status.h"
#include "support/text.h"
#include "support/weights_folder.h"

namespace reprise::huggingface {
namespace {

namespace fs = std::filesystem;

constexpr std::array kOtherWeightsFiles = {"pytorch_model.bin", "pytorch_model.bin.index.json",
                                           "tf_model.h5", "flax_model.msgpack"};
/// A name that ends so is a mistyped path, which the Hub need not hear of.
constexpr std::array kFileExtensions = {".json", ".mlir", ".onnx",        ".yaml", ".yml",
                                        ".toml", ".rpx",  ".safetensors", ".bin",  ".csv"};

struct ModelId {
  std::string repository;
  std::string revision = "main";
};

std::optional<ModelId> parseId(std::string_view text) {
  const size_t at = text.find('@');
  ModelId id{.repository = std::string(text.substr(0, at))};
  if (at != std::string_view::npos) id.revision = text.substr(at + 1);
  const auto has_simple_parts = [](const std::string& path) {
    const std::vector<std::string> parts = absl::StrSplit(path, '/');
    return std::ranges::all_of(parts, hub::isSimpleName);
  };
  const auto ends_with = [&](const char* end) {
    return absl::EndsWithIgnoreCase(id.repository, end);
  };
  // The cache spells the slash as "--".
  if (!has_simple_parts(id.repository) || !has_simple_parts(id.revision) ||
      std::ranges::count(id.repository, '/') > 1 || absl::StrContains(id.repository, "--") ||
      std::ranges::any_of(kFileExtensions, ends_with)) {
    return std::nullopt;
  }
  return id;
}

/// Gathers the files of one commit in the cache.
class Snapshot {
 public:
  /// Without `remote`, there is only what the cache has.
  Snapshot(const hub::ModelCache& cache, std::string commit, hub::RemoteModel* remote = nullptr,
           std::string revision = "", bool shows_progress = false)
      : cache_(cache),
        commit_(std::move(commit)),
        remote_(remote),
        revision_(std::move(revision)),
        shows_progress_(shows_progress) {}

  absl::StatusOr<fs::path> gather(HubFiles files) {
    RETURN_IF_ERROR(require(std::string(kConfigName)));
    if (files != HubFiles::kConfig) {
      for (const char* name : kAssetNames) RETURN_IF_ERROR(fetch(name).status());
    }
    if (files == HubFiles::kAll) RETURN_IF_ERROR(gatherWeights());
    return cache_.snapshot(commit_);
  }

 private:
  absl::Status gatherWeights() {
    const std::string whole(kWeightsFileName);
    const std::string index(kShardIndexFileName);
    ASSIGN_OR_RETURN(const bool is_whole, fetch(whole));
    if (is_whole) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool is_sharded, fetch(index));
    if (is_sharded) {
      ASSIGN_OR_RETURN(const auto shards, readShardNames(cache_.snapshot(commit_) / index));
      for (const std::string& shard : shards) RETURN_IF_ERROR(require(shard));
      return absl::OkStatus();
    }

    // Nobody should train from random weights by accident.
    for (const char* name : kOtherWeightsFiles) {
      ASSIGN_OR_RETURN(const hub::RemoteFile file, lookUp(name));
      if (file.exists || cache_.has(commit_, name)) {
        return badInput(
            "the weights come only as %s, and Reprise reads safetensors; name a revision that has "
            "them, such as @refs/pr/1, or convert with from_pretrained and save_pretrained",
            name);
      }
      if (remote_ == nullptr && !cache_.isKnownAbsent(commit_, name)) return missing(whole);
    }
    return absl::OkStatus();
  }

  [[nodiscard]] absl::Status missing(const std::string& name) const {
    return absl::NotFoundError(
        absl::StrFormat("the %s has no %s", remote_ != nullptr ? "model" : "cache", name));
  }

  absl::Status require(const std::string& name) {
    ASSIGN_OR_RETURN(const bool exists, fetch(name));
    return exists ? absl::OkStatus() : missing(name);
  }

  /// Returns whether the file is now in the snapshot.
  absl::StatusOr<bool> fetch(const std::string& name) {
    if (cache_.has(commit_, name)) return true;
    ASSIGN_OR_RETURN(const hub::RemoteFile file, lookUp(name));
    if (!file.exists) return false;

    ASSIGN_OR_RETURN(const File lock, cache_.lockBlob(file.etag));
    if (!entryExists(cache_.blob(file.etag)) && !cache_.has(commit_, name)) {
      const int64_t limit_bytes =
          name.ends_with(".safetensors") ? std::numeric_limits<int64_t>::max() : kMaxAssetBytes;
      RETURN_IF_ERROR(withContext(
          download(*remote_, file, cache_.blob(file.etag), {limit_bytes, shows_progress_}),
          "cannot download %s", name));
    }
    RETURN_IF_ERROR(cache_.link(file.etag, commit_, name));
    return true;
  }

  absl::StatusOr<hub::RemoteFile> lookUp(const std::string& name) {
    if (remote_ == nullptr || cache_.isKnownAbsent(commit_, name)) return hub::RemoteFile();
    ASSIGN_OR_RETURN(hub::RemoteFile file, remote_->lookUp(revision_, name, hub::Retries()));
    // Some mirrors know only branches, so the commit is named only once the branch has moved on.
    if (!file.commit.empty() && file.commit != commit_) {
      revision_ = commit_;
      ASSIGN_OR_RETURN(file, remote_->lookUp(revision_, name, hub::Retries()));
    }
    if (!file.exists && file.commit == commit_) cache_.recordAbsence(commit_, name);
    return file;
  }

  const hub::ModelCache& cache_;
  std::string commit_;
  hub::RemoteModel* remote_;
  std::string revision_;
  bool shows_progress_;
};

absl::StatusOr<fs::path> findInCache(const hub::ModelCache& cache, const ModelId& id,
                                     HubFiles files) {
  const std::optional<std::string> commit = cache.findCommit(id.revision);
  if (!commit) return absl::NotFoundError("the cache has no such model");
  return Snapshot(cache, *commit).gather(files);
}

absl::StatusOr<fs::path> findOnline(const hub::Settings& settings, const hub::ModelCache& cache,
                                    const ModelId& id, HubFiles files, bool is_cached) {
  ASSIGN_OR_RETURN(hub::RemoteModel remote, hub::RemoteModel::create(settings, id.repository));
  ASSIGN_OR_RETURN(const hub::RemoteFile config,
                   remote.lookUp(id.revision, std::string(kConfigName),
                                 is_cached ? hub::Retries(0) : hub::Retries()));
  if (!config.exists) {
    return badInput("%s has no such model with a config.json; check the name", remote.origin());
  }
  Snapshot snapshot(cache, config.commit, &remote, id.revision, settings.shows_progress);
  ASSIGN_OR_RETURN(fs::path folder, snapshot.gather(files));
  // Moving the branch for a config alone would hide the cached weights from later offline runs.
  if (files == HubFiles::kAll || !is_cached) {
    RETURN_IF_ERROR(cache.recordCommit(id.revision, config.commit));
  }
  return folder;
}

absl::StatusOr<fs::path> find(const ModelId& id, HubFiles files) {
  ASSIGN_OR_RETURN(const hub::Settings settings, hub::readSettings());
  const hub::ModelCache cache(settings.cache, id.repository);
  absl::StatusOr<fs::path> cached = findInCache(cache, id, files);
  if (settings.is_offline) {
    if (!absl::IsNotFound(cached.status())) return cached;
    return badInput("%s (%s), and HF_HUB_OFFLINE forbids a download; unset it",
                    std::string(cached.status().message()), settings.cache.string());
  }
  // The cache may lack a tokenizer that the model has, so even a whole commit is asked about.
  absl::StatusOr<fs::path> fresh = findOnline(settings, cache, id, files, cached.ok());
  if (fresh.ok() || !cached.ok()) return fresh;
  std::cerr << printable(absl::StrFormat("Using the cached copy of %s, since %s.\n", id.repository,
                                         fresh.status().message()));
  return cached;
}

}  // namespace

bool isHubId(std::string_view text) { return parseId(text).has_value(); }

absl::StatusOr<fs::path> fetchFromHub(std::string_view id, HubFiles files) {
  const std::optional<ModelId> parsed = parseId(id);
  if (!parsed) return badInput("%s is not a Hub id, such as owner/name", quote(id));
  absl::StatusOr<fs::path> folder = find(*parsed, files);
  RETURN_IF_ERROR(withContext(folder.status(), "%s does not exist here, and as a Hub id", id));
  return folder;
}

}  // namespace reprise::huggingface
