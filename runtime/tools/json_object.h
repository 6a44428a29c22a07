// Writing the results of `--json`.
#pragma once

#include <cmath>
#include <concepts>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"

namespace reprise::runtime {

/// Builds an object member by member. Values are JSON already.
class JsonObject {
 public:
  JsonObject& add(std::string_view key, std::string_view value) {
    absl::StrAppendFormat(&members_, "%s\"%s\": %s", members_.empty() ? "" : ", ", key, value);
    return *this;
  }
  template <std::integral Integer>
  JsonObject& add(std::string_view key, Integer value) {
    if constexpr (std::same_as<Integer, bool>) return add(key, value ? "true" : "false");
    return add(key, std::to_string(value));
  }
  JsonObject& add(std::string_view key, double value) {
    return add(key, std::isfinite(value) ? absl::StrFormat("%.17g", value) : "null");
  }
  std::string text() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

}  // namespace reprise::runtime
