#include "runtime/training/metrics.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>
#include <system_error>

#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLineStart = "{\"step\": ";

/// Whether the line is of a step that is done.
bool isKept(std::string_view line, int64_t steps_done) {
  if (!line.starts_with(kLineStart)) return false;
  int64_t step = 0;
  const auto result =
      std::from_chars(line.data() + kLineStart.size(), line.data() + line.size(), step);
  return result.ec == std::errc() && step <= steps_done;
}

absl::StatusOr<int64_t> countKeptBytes(const fs::path& path, int64_t steps_done) {
  ASSIGN_OR_RETURN(const File file, File::openForReading(path));
  ASSIGN_OR_RETURN(const int64_t file_bytes, file.sizeBytes());
  std::string piece;
  for (int64_t kept_bytes = 0;;) {
    piece.resize(std::min(64 * kKibibyte, file_bytes - kept_bytes));
    RETURN_IF_ERROR(file.readAt(kept_bytes, asWritableBytes(piece)));
    std::string_view rest = piece;
    if (kept_bytes == 0 && !kLineStart.starts_with(rest.substr(0, kLineStart.size()))) {
      return badInput("%s exists, and holds something other than metrics; choose another --metrics",
                      file.name());
    }
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      if (!isKept(rest.substr(0, end), steps_done)) break;
      rest.remove_prefix(end + 1);
    }
    if (rest.size() == piece.size()) return kept_bytes;
    kept_bytes += std::ssize(piece) - std::ssize(rest);
  }
}

}  // namespace

MetricsLine::MetricsLine(const StepMetrics& metrics) {
  std::array<char, 64> validation = {};
  if (const std::optional<double> loss = metrics.validation_loss; loss && std::isfinite(*loss)) {
    absl::SNPrintF(validation.data(), validation.size(), R"(, "validation_loss": %.9g)", *loss);
  } else if (loss) {
    absl::SNPrintF(validation.data(), validation.size(), R"(, "validation_loss": null)");
  }
  size_ = absl::SNPrintF(buffer_.data(), buffer_.size(),
                         "%s%d, \"loss\": %.9g, \"seconds\": %.6g, \"lr\": %.7g%s}\n", kLineStart,
                         metrics.step, metrics.loss, metrics.seconds, metrics.learning_rate,
                         validation.data());
}

absl::StatusOr<MetricsLog> MetricsLog::open(const fs::path& path, int64_t steps_done) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) {
    ASSIGN_OR_RETURN(const int64_t kept_bytes, countKeptBytes(path, steps_done));
    fs::resize_file(path, kept_bytes, error);
    if (error) return badInput("cannot write %s: %s", path.string(), error.message());
  } else if (path.has_parent_path()) {
    // People keep the log in the --out folder, which may not exist before the first save.
    fs::create_directories(path.parent_path(), error);
  }
  ASSIGN_OR_RETURN(File file, File::openForAppending(path));
  return MetricsLog(std::move(file));
}

}  // namespace reprise::runtime
