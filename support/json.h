// Reading JSON into a tree. json_events.h reads large documents without one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

#include "absl/status/statusor.h"

namespace reprise {

/// Parses UTF-8 JSON, with or without a byte order mark. Errors name `file_name`, the line and the
/// column.
absl::StatusOr<nlohmann::json> parseJson(std::string_view text, std::string_view file_name);

absl::StatusOr<nlohmann::json> readJsonFile(const std::filesystem::path& path, int64_t limit_bytes);

}  // namespace reprise
