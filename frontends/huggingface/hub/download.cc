#include "frontends/huggingface/hub/download.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "support/byte_size.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::huggingface::hub {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// One line on stderr that a terminal redraws, and that a log gets again now and then.
class Progress {
 public:
  Progress(const RemoteFile& file, bool is_shown) : file_(file), is_shown_(is_shown) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (is_line_open_) std::cerr << '\n';
  }

  void update(int64_t done_bytes) {
    const auto now = std::chrono::steady_clock::now();
    const bool is_last = is_line_open_ && done_bytes == file_.bytes;
    if (!is_shown_ || (now < next_time_ && !is_last)) return;
    next_time_ = now + (is_terminal_ ? 200ms : 10s);

    std::string line = "Downloading " + printable(file_.name);
    if (file_.bytes) line += " (" + formatBytes(*file_.bytes) + ")";
    if (done_bytes > 0) line += ": " + formatBytes(done_bytes) + " done";
    std::cerr << (is_terminal_ ? "\r" + line + "\x1b[K" : line + "\n");
    is_line_open_ = is_terminal_;
  }

 private:
  const RemoteFile& file_;
  bool is_shown_;
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
  bool is_line_open_ = false;
  std::chrono::steady_clock::time_point next_time_;
};

/// The start of a file, which only grows or begins anew.
class PartialFile {
 public:
  static absl::StatusOr<PartialFile> open(const fs::path& path) {
    const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor < 0) return runFailure("cannot write %s: %s", path.string(), strerror(errno));
    File file(descriptor, path.string());
    ASSIGN_OR_RETURN(const int64_t bytes, file.sizeBytes());
    return PartialFile(std::move(file), bytes);
  }

  [[nodiscard]] int64_t bytes() const { return bytes_; }

  absl::Status append(std::string_view piece) {
    bytes_ += std::ssize(piece);
    return file_.write(asBytes(piece));
  }

  absl::Status clear() {
    bytes_ = 0;
    if (::ftruncate(file_.descriptor(), 0) == 0) return absl::OkStatus();
    return runFailure("cannot write %s: %s", file_.name(), strerror(errno));
  }

  absl::Status sync() { return file_.sync(); }

  /// In hexadecimal, of `prefix` and then the contents.
  absl::StatusOr<std::string> hash(const EVP_MD* method, std::string_view prefix = "") const {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                          EVP_MD_CTX_free);
    if (!context || EVP_DigestInit(context.get(), method) != 1) {
      return runFailure("OpenSSL cannot compute %s", EVP_MD_name(method));
    }
    EVP_DigestUpdate(context.get(), prefix.data(), prefix.size());
    std::string buffer;
    for (int64_t offset = 0; offset < bytes_; offset += kMebibyte) {
      buffer.resize(std::min(kMebibyte, bytes_ - offset));
      RETURN_IF_ERROR(file_.readAt(offset, asWritableBytes(buffer)));
      EVP_DigestUpdate(context.get(), buffer.data(), buffer.size());
    }
    buffer.resize(EVP_MD_size(method));
    EVP_DigestFinal(context.get(), reinterpret_cast<unsigned char*>(buffer.data()), nullptr);
    return absl::BytesToHexString(buffer);
  }

 private:
  PartialFile(File file, int64_t bytes) : file_(std::move(file)), bytes_(bytes) {}

  File file_;
  int64_t bytes_;
};

/// The Hub names a large file by its SHA-256, and a small one as Git does. A mirror may use the
/// plain SHA-1, or a name that is no hash, and then only the size can be checked.
absl::StatusOr<bool> isIntact(const PartialFile& partial, const RemoteFile& file) {
  if (file.bytes && partial.bytes() != *file.bytes) return false;
  if (!std::ranges::all_of(file.etag, absl::ascii_isxdigit)) return true;
  const std::string git_prefix = absl::StrCat("blob ", partial.bytes()) + '\0';
  bool is_hash = false;
  for (const auto& [method, prefix] :
       {std::pair(EVP_sha256(), std::string()), {EVP_sha1(), git_prefix}, {EVP_sha1(), ""}}) {
    if (std::ssize(file.etag) != 2 * EVP_MD_size(method)) continue;
    is_hash = true;
    ASSIGN_OR_RETURN(const std::string hash, partial.hash(method, prefix));
    if (absl::EqualsIgnoreCase(hash, file.etag)) return true;
  }
  return !is_hash;
}

absl::Status checkRoom(const fs::path& folder, int64_t needed_bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  // Some network file systems report no figures.
  if (error || space.capacity == 0 || std::cmp_greater_equal(space.available, needed_bytes)) {
    return absl::OkStatus();
  }
  return runFailure("it needs %s, but %s has %s free; make room, or set HF_HOME to a larger disk",
                    formatBytes(needed_bytes), folder.string(), formatBytes(space.available));
}

/// Receives the rest of the file. Only tries that get no further count against the retries.
absl::Status complete(RemoteModel& remote, const RemoteFile& file, PartialFile& partial,
                      const DownloadOptions& options) {
  Progress progress(file, options.shows_progress);
  const int64_t most_bytes = file.bytes.value_or(options.limit_bytes);
  const auto take = [&](int64_t offset, std::string_view piece) {
    if (offset == 0) RETURN_IF_ERROR(partial.clear());
    if (std::ssize(piece) > most_bytes - offset) {
      RETURN_IF_ERROR(partial.clear());
      return runFailure("the server sends more than %s", formatCount(most_bytes, "byte"));
    }
    progress.update(offset + std::ssize(piece));
    return partial.append(piece);
  };

  Retries retries;
  for (int64_t furthest_bytes = partial.bytes(); partial.bytes() != file.bytes;) {
    progress.update(partial.bytes());
    absl::Status status = remote.read(file, partial.bytes(), take);
    if (status.ok() && partial.bytes() == file.bytes.value_or(partial.bytes())) break;
    if (status.ok()) status = absl::UnavailableError("the server ends the file early");
    if (partial.bytes() > furthest_bytes) retries = Retries();
    furthest_bytes = std::max(furthest_bytes, partial.bytes());
    if (retries.allow(status)) continue;
    if (partial.bytes() == 0) return status;
    return runFailure("%s; run again to go on from there", std::string(status.message()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status download(RemoteModel& remote, const RemoteFile& file, const fs::path& path,
                      const DownloadOptions& options) {
  if (file.bytes > options.limit_bytes) {
    return badInput("it is larger than the limit of %s for such a file",
                    formatBytes(options.limit_bytes));
  }
  const fs::path partial_path = path.string() + ".incomplete";
  ASSIGN_OR_RETURN(PartialFile partial, PartialFile::open(partial_path));
  if (partial.bytes() > file.bytes.value_or(0)) RETURN_IF_ERROR(partial.clear());
  if (file.bytes) RETURN_IF_ERROR(checkRoom(path.parent_path(), *file.bytes - partial.bytes()));

  // What an earlier run left may be the damaged part, so that earns a second try.
  for (int tries = partial.bytes() > 0 ? 2 : 1; tries > 0; --tries) {
    RETURN_IF_ERROR(complete(remote, file, partial, options));
    ASSIGN_OR_RETURN(const bool is_intact, isIntact(partial, file));
    if (is_intact) {
      RETURN_IF_ERROR(partial.sync());
      if (::rename(partial_path.c_str(), path.c_str()) == 0) return absl::OkStatus();
      return runFailure("cannot write %s: %s", path.string(), strerror(errno));
    }
    RETURN_IF_ERROR(partial.clear());
  }
  ::unlink(partial_path.c_str());
  return runFailure("what arrived does not have the hash %s, and was discarded; try again",
                    file.etag);
}

}  // namespace reprise::huggingface::hub
