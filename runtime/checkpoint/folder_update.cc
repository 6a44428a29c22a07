#include "runtime/checkpoint/folder_update.h"

#include <system_error>
#include <vector>

#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraft = ".reprise-draft";
constexpr std::string_view kCommitted = ".reprise-committed";

absl::Status syncFolder(const fs::path& folder) {
  ASSIGN_OR_RETURN(File file, File::openFolder(folder));
  return file.sync();
}

/// The caller holds the folder's lock.
absl::Status moveCommittedFiles(const fs::path& folder) {
  const fs::path committed = folder / kCommitted;
  if (!entryExists(committed)) return absl::OkStatus();
  std::error_code error;
  std::vector<fs::path> files;
  for (fs::directory_iterator entry(committed, error), end; !error && entry != end;
       entry.increment(error)) {
    files.push_back(entry->path());
  }
  for (const fs::path& file : files) {
    if (!error) fs::rename(file, folder / file.filename(), error);
  }
  if (error) {
    return runFailure("cannot move the saved files from %s into %s: %s", committed.string(),
                      folder.string(), error.message());
  }
  RETURN_IF_ERROR(syncFolder(folder));
  fs::remove(committed, error);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<FolderUpdate>> FolderUpdate::begin(const fs::path& folder) {
  std::unique_ptr<FolderUpdate> update(new FolderUpdate(folder));
  std::error_code error;
  for (fs::path prefix; const fs::path& part : folder) {
    prefix /= part;
    if (fs::is_directory(prefix, error)) continue;
    if (fs::create_directory(prefix, error)) update->created_.push_front(prefix);
    if (error) break;
  }
  if (error) return badInput("cannot create the folder %s: %s", folder.string(), error.message());

  ASSIGN_OR_RETURN(update->lock_, File::openFolder(folder));
  update->lock_->lock();
  RETURN_IF_ERROR(moveCommittedFiles(folder));
  fs::remove_all(folder / kDraft, error);
  if (!error) fs::create_directory(folder / kDraft, error);
  if (error) return badInput("cannot write in the folder %s: %s", folder.string(), error.message());
  return update;
}

absl::Status FolderUpdate::finishInterrupted(const fs::path& folder) {
  ASSIGN_OR_RETURN(File lock, File::openFolder(folder));
  lock.lock();
  return moveCommittedFiles(folder);
}

FolderUpdate::~FolderUpdate() {
  std::error_code ignored;
  if (lock_) fs::remove_all(folder_ / kDraft, ignored);
  // This removes only folders that are still empty.
  for (const fs::path& folder : created_) fs::remove(folder, ignored);
}

absl::StatusOr<File> FolderUpdate::create(std::string_view name) {
  // After the commit it would be too late to find that the file cannot take its place.
  if (std::error_code error; fs::is_directory(fs::symlink_status(folder_ / name, error))) {
    return badInput("cannot write %s, since it is a folder", (folder_ / name).string());
  }
  return File::create(folder_ / kDraft / name);
}

absl::Status FolderUpdate::commit() {
  RETURN_IF_ERROR(syncFolder(folder_ / kDraft));
  std::error_code error;
  fs::rename(folder_ / kDraft, folder_ / kCommitted, error);
  if (error) return runFailure("cannot save in %s: %s", folder_.string(), error.message());
  RETURN_IF_ERROR(syncFolder(folder_));
  return moveCommittedFiles(folder_);
}

}  // namespace reprise::runtime
