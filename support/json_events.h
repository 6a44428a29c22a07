// Reading JSON value by value, in memory that does not grow with the document.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace reprise {

/// Deeper documents are refused, so that code may recurse over a tree.
inline constexpr size_t kMaxJsonDepth = 128;

/// One level of the way from the root to a value.
struct JsonStep {
  /// The member's name; empty in an array.
  std::string key;
  /// The element's position; -1 in an object.
  int64_t index = -1;
};
using JsonPath = std::span<const JsonStep>;

/// A scalar, or the start of an object or an array.
struct JsonValue {
  enum class Kind { kNull, kBoolean, kInteger, kReal, kString, kObject, kArray };

  bool isTrue() const { return kind == Kind::kBoolean && integer != 0; }
  bool isCount() const { return kind == Kind::kInteger && integer >= 0; }

  Kind kind;
  /// An integer that does not fit is reported as a real.
  int64_t integer = 0;
  double real = 0;
  /// Valid during the call only.
  std::string_view string;
};

using JsonVisitor = std::function<absl::Status(JsonPath, const JsonValue&)>;

/// Calls `visitor` on each value in document order, and stops at its first error. Accepts what
/// `parseJson` does.
absl::Status visitJson(std::string_view text, std::string_view file_name,
                       const JsonVisitor& visitor);

/// `text` as a JSON string, quotes included.
std::string jsonString(std::string_view text);

}  // namespace reprise
