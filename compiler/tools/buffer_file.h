// Reads the CSV files of `reprise pack`, and writes them again with offsets.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace reprise {

inline constexpr int64_t kMaxBufferFileBytes = int64_t{128} << 20;
inline constexpr int kMaxBufferFileRows = 1'000'000;
/// Of all sizes together, each rounded up to the alignment.
inline constexpr int64_t kMaxTotalBufferBytes = int64_t{1} << 60;

struct BufferRow {
  /// The buffer lives over [lower, upper), which may be empty.
  int64_t lower = 0;
  int64_t upper = 0;
  /// Rounded up to the alignment.
  int64_t bytes = 0;
  /// The row as plain CSV, without any offset that it had.
  std::string text;
};

struct BufferFile {
  /// In the form of `BufferRow::text`.
  std::string header;
  std::vector<BufferRow> rows;
};

/// Errors name the file and the line.
absl::StatusOr<BufferFile> readBufferFile(const std::filesystem::path& path,
                                          int64_t alignment_bytes);

/// The file with a last column of `offsets`, one for each row.
std::string formatBufferFile(const BufferFile& file, std::span<const int64_t> offsets);

}  // namespace reprise
