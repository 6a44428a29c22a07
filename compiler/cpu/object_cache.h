// Keeps kernels' machine code between runs of the compiler. Kernels depend on neither the budget
// nor the depth, so most of a second compilation has been done before.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace reprise::cpu {

/// 32 hexadecimal digits that stand for a text.
std::string digestOf(std::string_view text);

class ObjectCache {
 public:
  /// Keeps nothing.
  ObjectCache() = default;
  /// Creates the folder if need be. Each build of the compiler sees only its own entries.
  static absl::StatusOr<ObjectCache> open(const std::filesystem::path& folder);

  /// A damaged entry counts as absent.
  [[nodiscard]] std::optional<std::string> find(std::string_view name) const;
  /// A failure to write only costs time later, and is not reported.
  void add(std::string_view name, std::string_view object) const;

 private:
  std::optional<std::filesystem::path> folder_;
};

}  // namespace reprise::cpu
