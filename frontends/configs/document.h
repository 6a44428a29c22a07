// Reads a file of settings into one kind of tree, whether it is JSON, YAML or TOML.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace reprise::configs {

/// Tells the format by the first line that says anything, or else by the end of `file_name`.
absl::StatusOr<nlohmann::json> parseDocument(std::string_view text, const std::string& file_name);

/// Expands aliases and merge keys, and types plain scalars as OmegaConf does.
absl::StatusOr<nlohmann::json> parseYaml(std::string_view text, const std::string& file_name);
absl::StatusOr<nlohmann::json> parseToml(std::string_view text, const std::string& file_name);

/// Replaces each string that is all one `${path}`, `${.relative.path}` or `${multiply:a, b}`. Any
/// other stays as it is, and is a fault only for whoever needs that setting.
absl::StatusOr<nlohmann::json> interpolate(const nlohmann::json& root,
                                           const std::string& file_name);

/// Limits on a tree, which aliases and interpolations can make far larger than its file.
inline constexpr size_t kMaxDepth = 64;
inline constexpr int64_t kMaxTreeBytes = int64_t{32} << 20;
/// What a value counts for, beside its text.
inline constexpr int64_t kValueBytes = 64;

absl::Status nestedTooDeeply(const std::string& file_name);
absl::Status expandsTooFar(const std::string& file_name);

/// A json would also convert to a status.
inline absl::StatusOr<nlohmann::json> succeedWith(nlohmann::json json) {
  return absl::StatusOr<nlohmann::json>(absl::in_place, std::move(json));
}

}  // namespace reprise::configs
