// The components of a tokenizer.json that surround its model. Messages do not name the file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/tokenizer/tokenizer.h"
#include "support/json_events.h"

namespace reprise::runtime {

/// A small tree of JSON, gathered while the large tables beside it stream by. What is absent, or of
/// another kind than is asked for, reads as null, false or empty.
struct Setting {
  void insert(JsonPath path, const JsonValue& value);

  const Setting& operator[](std::string_view name) const;
  bool isNull() const { return kind == JsonValue::Kind::kNull; }
  bool flag(bool fallback = false) const {
    return kind == JsonValue::Kind::kBoolean ? integer != 0 : fallback;
  }
  std::string textOr(const std::string& fallback) const { return isNull() ? fallback : text; }
  /// Whether it is true, a number other than 0, or text that is not empty.
  bool isSet() const { return integer != 0 || real != 0 || !text.empty(); }

  std::string key;
  JsonValue::Kind kind = JsonValue::Kind::kNull;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Setting> items;
};

absl::Status unsupportedComponent(std::string_view what);

absl::StatusOr<std::vector<Step>> readNormalizer(const Setting& normalizer);
absl::StatusOr<std::vector<Step>> readPreTokenizer(const Setting& pre_tokenizer);
/// Every id must lie below `id_limit`.
absl::StatusOr<Frame> readPostProcessor(const Setting& processor, int64_t id_limit);
absl::StatusOr<std::vector<DecodingRule>> readDecoder(const Setting& decoder);

}  // namespace reprise::runtime
