// A Hugging Face config.json, with typed access to its settings.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace reprise::huggingface {

/// A setting that is absent or null takes its default. One of the wrong type or range takes it too,
/// and is remembered in `status`, so that a family reads all of its settings and checks once.
class Config {
 public:
  /// `json` is an object, and `name` says where it came from.
  Config(std::string name, nlohmann::json json);
  static absl::StatusOr<Config> read(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  const absl::Status& status() const { return *status_; }

  /// Whether the setting is there, and is not null, false or empty.
  bool isSet(std::string_view key) const;

  /// Whether the setting is there, even as null, which turns off some settings with a default.
  bool has(std::string_view key) const;
  /// Whether the setting is there, and is not null.
  bool hasValue(std::string_view key) const { return find(key) != nullptr; }

  /// The settings in an object, which may be absent. Their faults are remembered here too.
  Config section(std::string_view key);

  /// A whole number from 1 to `limit`.
  int64_t count(std::string_view key, int64_t fallback, int64_t limit = kMaxCount);
  /// A whole number from `least` to `limit`.
  int64_t integer(std::string_view key, int64_t fallback, int64_t least, int64_t limit = kMaxCount);
  /// Two whole numbers from 1 to `limit`, or one that stands for both.
  std::array<int64_t, 2> extents(std::string_view key, int64_t fallback, int64_t limit);
  /// The number of an object's entries.
  int64_t entries(std::string_view key);
  /// A finite number that is not negative.
  double number(std::string_view key, double fallback);
  /// At least 0 and below 1.
  double rate(std::string_view key, double fallback);
  bool flag(std::string_view key, bool fallback);
  std::string text(std::string_view key, std::string_view fallback);
  /// A string as it is, and any other value as JSON spells it.
  std::string spelling(std::string_view key, std::string_view fallback) const;
  std::vector<std::string> texts(std::string_view key);

  /// Records that the setting's value cannot be used. `problem` continues `"key" is VALUE, `.
  void refuse(std::string_view key, std::string_view problem);

  /// Refuses each of these settings that is set.
  void refuseIfSet(std::initializer_list<std::string_view> keys);

  /// Changes a setting, for later reads and for `savedText`.
  void set(std::string_view key, nlohmann::json value);

  /// The config of the weights that training saves, which are f32.
  std::string savedText() const;

 private:
  static constexpr int64_t kMaxCount = int64_t{1} << 24;

  /// Null if the setting is absent or null.
  const nlohmann::json* find(std::string_view key) const;

  std::string name_;
  std::shared_ptr<nlohmann::json> json_;
  /// The keys of the sections that hold this one, each with a dot after it.
  std::string path_;
  std::shared_ptr<absl::Status> status_ = std::make_shared<absl::Status>();
};

}  // namespace reprise::huggingface
