// One model's folder in the cache that all of Hugging Face's tools share.
//
//   models--OWNER--NAME/refs/REVISION            the commit that a branch or tag stands for
//                       blobs/ETAG               contents
//                       snapshots/COMMIT/FILE    a link to a blob
//                       .no_exist/COMMIT/FILE    the commit is known to lack the file
//   .locks/models--OWNER--NAME/ETAG.lock
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "support/file.h"

namespace reprise::huggingface::hub {

/// Whether `name` is short, and made of letters, digits, '_', '-' and, after the first, '.'. Such a
/// name cannot lead out of a folder.
bool isSimpleName(std::string_view name);

/// Commits, ETags and the parts of a revision must be simple names, and files plain ones.
class ModelCache {
 public:
  ModelCache(const std::filesystem::path& root, std::string_view repository);

  /// The commit that `revision` is, or stood for when it was last fetched.
  [[nodiscard]] std::optional<std::string> findCommit(const std::string& revision) const;
  absl::Status recordCommit(const std::string& revision, const std::string& commit) const;

  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const;
  [[nodiscard]] bool has(const std::string& commit, const std::string& file) const;
  [[nodiscard]] bool isKnownAbsent(const std::string& commit, const std::string& file) const;
  void recordAbsence(const std::string& commit, const std::string& file) const;

  [[nodiscard]] std::filesystem::path blob(const std::string& etag) const;
  /// Waits until no other process is writing the blob. The lock lasts as long as the result.
  [[nodiscard]] absl::StatusOr<File> lockBlob(const std::string& etag) const;
  /// Makes a blob a file of a snapshot.
  absl::Status link(const std::string& etag, const std::string& commit,
                    const std::string& file) const;

 private:
  [[nodiscard]] std::filesystem::path absenceMark(const std::string& commit,
                                                  const std::string& file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace reprise::huggingface::hub
