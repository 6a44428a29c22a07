// What the environment says of the Hub, in the variables that huggingface_hub reads.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace reprise::huggingface::hub {

struct Settings {
  /// Absolute.
  std::filesystem::path cache;
  /// With no slash at its end.
  std::string endpoint;
  /// Empty if there is none.
  std::string token;
  /// Trusted certificates; the system's if empty.
  std::string ca_file;
  std::string ca_folder;
  /// How long a connection, or the answer to a HEAD request, may take.
  int answer_seconds = 0;
  /// How long a download may stand still.
  int stall_seconds = 0;
  bool is_offline = false;
  bool shows_progress = true;
};

absl::StatusOr<Settings> readSettings();

}  // namespace reprise::huggingface::hub
