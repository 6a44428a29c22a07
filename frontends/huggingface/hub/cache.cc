#include "frontends/huggingface/hub/cache.h"

#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::huggingface::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 96;
constexpr size_t kCommitDigits = 40;

absl::Status cannotWrite(const fs::path& path, const std::error_code& error) {
  return unfitMachine("cannot write %s: %s; set HF_HOME to a folder that can be written",
                      path.string(), error.message());
}

absl::Status createFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? cannotWrite(path, error) : absl::OkStatus();
}

}  // namespace

bool isSimpleName(std::string_view name) {
  const auto is_simple = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name.size() <= kMaxNameBytes && !name.starts_with('.') &&
         std::ranges::all_of(name, is_simple);
}

ModelCache::ModelCache(const fs::path& root, std::string_view repository)
    : folder_(root / ("models--" + absl::StrReplaceAll(std::string(repository), {{"/", "--"}}))),
      locks_(root / ".locks" / folder_.filename()) {}

std::optional<std::string> ModelCache::findCommit(const std::string& revision) const {
  if (revision.size() == kCommitDigits && std::ranges::all_of(revision, absl::ascii_isxdigit)) {
    return revision;
  }
  std::string commit = readFile(folder_ / "refs" / revision, kKibibyte).value_or("");
  absl::StripAsciiWhitespace(&commit);
  if (!isSimpleName(commit)) return std::nullopt;
  return commit;
}

absl::Status ModelCache::recordCommit(const std::string& revision,
                                      const std::string& commit) const {
  if (findCommit(revision) == commit) return absl::OkStatus();
  const fs::path path = folder_ / "refs" / revision;
  RETURN_IF_ERROR(createFolder(path.parent_path()));
  return writeFileAtomically(path, commit);
}

fs::path ModelCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

bool ModelCache::has(const std::string& commit, const std::string& file) const {
  std::error_code error;
  return fs::is_regular_file(snapshot(commit) / file, error);
}

fs::path ModelCache::absenceMark(const std::string& commit, const std::string& file) const {
  return folder_ / ".no_exist" / commit / file;
}

bool ModelCache::isKnownAbsent(const std::string& commit, const std::string& file) const {
  return entryExists(absenceMark(commit, file));
}

// The mark only saves a request, so a cache that cannot be written does without.
void ModelCache::recordAbsence(const std::string& commit, const std::string& file) const {
  const fs::path mark = absenceMark(commit, file);
  if (createFolder(mark.parent_path()).ok()) File::create(mark).IgnoreError();
}

fs::path ModelCache::blob(const std::string& etag) const { return folder_ / "blobs" / etag; }

absl::StatusOr<File> ModelCache::lockBlob(const std::string& etag) const {
  RETURN_IF_ERROR(createFolder(locks_));
  RETURN_IF_ERROR(createFolder(blob(etag).parent_path()));
  ASSIGN_OR_RETURN(File lock, File::create(locks_ / (etag + ".lock")));
  if (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    std::cerr << "Waiting for another process, which is downloading the same file.\n";
    lock.lock();
  }
  return lock;
}

absl::Status ModelCache::link(const std::string& etag, const std::string& commit,
                              const std::string& file) const {
  if (has(commit, file)) return absl::OkStatus();
  RETURN_IF_ERROR(createFolder(snapshot(commit)));
  const fs::path path = snapshot(commit) / file;
  std::error_code error;
  fs::remove(path, error);
  // A relative link lets the cache move. Where there are no links, the blob itself moves.
  fs::create_symlink(blob(etag).lexically_relative(snapshot(commit)), path, error);
  if (error) fs::rename(blob(etag), path, error);
  return error ? cannotWrite(path, error) : absl::OkStatus();
}

}  // namespace reprise::huggingface::hub
