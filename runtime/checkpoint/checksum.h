// XXH3 checksums of files that are too large to hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "support/file.h"

struct XXH3_state_s;

namespace reprise::runtime {

class Checksum {
 public:
  Checksum();

  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

 private:
  struct Deleter {
    void operator()(XXH3_state_s* state) const;
  };

  std::unique_ptr<XXH3_state_s, Deleter> state_;
};

/// Calls `visit` on the file's first `bytes` bytes, a small piece at a time.
absl::Status forEachPiece(const File& file, int64_t bytes,
                          const std::function<absl::Status(std::span<const std::byte>)>& visit);

/// Of the file's first `bytes` bytes.
absl::StatusOr<uint64_t> checksumOf(const File& file, int64_t bytes);

}  // namespace reprise::runtime
