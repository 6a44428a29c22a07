#include "compiler/cpu/object_cache.h"

#include <xxhash.h>

#include "support/byte_size.h"
#include "support/file.h"
#include "support/status.h"

namespace reprise::cpu {
namespace {

constexpr size_t kDigestBytes = 32;
constexpr int64_t kMaxEntryBytes = 64 * kMebibyte;

/// Reading the whole executable would take longer than most of what the cache saves.
std::string identifyCompiler() {
  const std::filesystem::path self = "/proc/self/exe";
  std::error_code error;
  return digestOf(
      absl::StrFormat("%d %d", std::filesystem::file_size(self, error),
                      std::filesystem::last_write_time(self, error).time_since_epoch().count()));
}

}  // namespace

std::string digestOf(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

absl::StatusOr<ObjectCache> ObjectCache::open(const std::filesystem::path& folder) {
  ObjectCache cache;
  cache.folder_ = folder / identifyCompiler();
  std::error_code error;
  std::filesystem::create_directories(*cache.folder_, error);
  if (error) {
    return badInput("cannot use %s as the --kernel-cache: %s; name a writable folder",
                    folder.string(), error.message());
  }
  return cache;
}

std::optional<std::string> ObjectCache::find(std::string_view name) const {
  if (!folder_) return std::nullopt;
  const absl::StatusOr<std::string> entry = readFile(*folder_ / name, kMaxEntryBytes);
  if (!entry.ok() || entry->size() < kDigestBytes) return std::nullopt;
  std::string object = entry->substr(kDigestBytes);
  if (!entry->starts_with(digestOf(object))) return std::nullopt;
  return object;
}

void ObjectCache::add(std::string_view name, std::string_view object) const {
  if (folder_) writeFileAtomically(*folder_ / name, digestOf(object).append(object)).IgnoreError();
}

}  // namespace reprise::cpu
