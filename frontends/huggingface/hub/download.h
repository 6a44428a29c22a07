// Copies a remote file to disk, whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>

#include "absl/status/status.h"
#include "frontends/huggingface/hub/remote.h"

namespace reprise::huggingface::hub {

struct DownloadOptions {
  int64_t limit_bytes = 0;
  bool shows_progress = true;
};

/// `path` appears only once the size and the hash are right. Until then the bytes lie in
/// `path`.incomplete, from which a later call goes on. The caller keeps other processes away.
absl::Status download(RemoteModel& remote, const RemoteFile& file,
                      const std::filesystem::path& path, const DownloadOptions& options);

}  // namespace reprise::huggingface::hub
