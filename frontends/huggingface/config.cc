#include "frontends/huggingface/config.h"

#include <algorithm>
#include <cmath>

#include "frontends/huggingface/file_names.h"
#include "support/json.h"
#include "support/status.h"

namespace reprise::huggingface {
namespace {

constexpr size_t kMaxQuotedBytes = 60;

std::optional<int64_t> wholeNumber(const nlohmann::json& value, int64_t least, int64_t limit) {
  double number = value.is_number() ? value.get<double>() : NAN;
  if (number >= static_cast<double>(least) && number <= static_cast<double>(limit) &&
      number == std::trunc(number)) {
    return static_cast<int64_t>(number);
  }
  return std::nullopt;
}

}  // namespace

Config::Config(std::string name, nlohmann::json json)
    : name_(std::move(name)), json_(std::make_shared<nlohmann::json>(std::move(json))) {}

absl::StatusOr<Config> Config::read(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(nlohmann::json json, readJsonFile(path, kMaxConfigBytes));
  if (!json.is_object()) {
    return badInput("%s holds no JSON object; give a model's config.json", path.string());
  }
  return Config(path.string(), std::move(json));
}

const nlohmann::json* Config::find(std::string_view key) const {
  auto found = json_->find(key);
  return found == json_->end() || found->is_null() ? nullptr : &*found;
}

bool Config::isSet(std::string_view key) const {
  const nlohmann::json* value = find(key);
  return value != nullptr && !value->empty() && *value != false;
}

void Config::refuse(std::string_view key, std::string_view problem) {
  const nlohmann::json* value = find(key);
  std::string quoted = value ? value->dump(-1, ' ', /*ensure_ascii=*/true) : "not set";
  if (quoted.size() > kMaxQuotedBytes) quoted = quoted.substr(0, kMaxQuotedBytes) + "...";
  status_->Update(badInput("%s: \"%s%s\" is %s, %s", name_, path_, std::string(key), quoted,
                           std::string(problem)));
}

void Config::refuseIfSet(std::initializer_list<std::string_view> keys) {
  for (std::string_view key : keys) {
    if (isSet(key)) refuse(key, "which is not supported; use a model without it");
  }
}

bool Config::has(std::string_view key) const { return json_->contains(key); }

Config Config::section(std::string_view key) {
  const nlohmann::json* value = find(key);
  bool is_object = value && value->is_object();
  if (value && !is_object) refuse(key, "but must be an object");
  Config inner(name_, is_object ? *value : nlohmann::json::object());
  inner.path_ = path_ + std::string(key) + ".";
  inner.status_ = status_;
  return inner;
}

int64_t Config::count(std::string_view key, int64_t fallback, int64_t limit) {
  return integer(key, fallback, 1, limit);
}

int64_t Config::integer(std::string_view key, int64_t fallback, int64_t least, int64_t limit) {
  const nlohmann::json* value = find(key);
  if (!value) return fallback;
  if (std::optional<int64_t> number = wholeNumber(*value, least, limit)) return *number;
  refuse(key, absl::StrFormat("but must be a whole number from %d to %d", least, limit));
  return fallback;
}

std::array<int64_t, 2> Config::extents(std::string_view key, int64_t fallback, int64_t limit) {
  const nlohmann::json* value = find(key);
  if (!value) return {fallback, fallback};
  bool is_pair = value->is_array() && value->size() == 2;
  std::optional<int64_t> first = wholeNumber(is_pair ? value->front() : *value, 1, limit);
  std::optional<int64_t> second = wholeNumber(is_pair ? value->back() : *value, 1, limit);
  if (first && second) return {*first, *second};
  refuse(key, absl::StrFormat("but must be a whole number from 1 to %d, or a list of two", limit));
  return {fallback, fallback};
}

int64_t Config::entries(std::string_view key) { return std::ssize(*section(key).json_); }

double Config::number(std::string_view key, double fallback) {
  const nlohmann::json* value = find(key);
  if (!value) return fallback;
  if (value->is_number() && std::isfinite(value->get<double>()) && *value >= 0) return *value;
  refuse(key, "but must be a number of at least 0");
  return fallback;
}

double Config::rate(std::string_view key, double fallback) {
  double value = number(key, fallback);
  if (value < 1) return value;
  refuse(key, "but must be below 1");
  return fallback;
}

bool Config::flag(std::string_view key, bool fallback) {
  const nlohmann::json* value = find(key);
  if (!value) return fallback;
  if (value->is_boolean()) return *value;
  refuse(key, "but must be true or false");
  return fallback;
}

std::string Config::text(std::string_view key, std::string_view fallback) {
  const nlohmann::json* value = find(key);
  if (value && value->is_string()) return *value;
  if (value) refuse(key, "but must be a string");
  return std::string(fallback);
}

std::string Config::spelling(std::string_view key, std::string_view fallback) const {
  const nlohmann::json* value = find(key);
  if (!value) return std::string(fallback);
  return value->is_string() ? value->get<std::string>() : value->dump();
}

std::vector<std::string> Config::texts(std::string_view key) {
  const nlohmann::json* value = find(key);
  if (!value) return {};
  auto is_text = [](const nlohmann::json& item) { return item.is_string(); };
  if (value->is_array() && std::ranges::all_of(*value, is_text)) return *value;
  refuse(key, "but must be a list of strings");
  return {};
}

void Config::set(std::string_view key, nlohmann::json value) { (*json_)[key] = std::move(value); }

std::string Config::savedText() const {
  nlohmann::json saved = *json_;
  // `from_pretrained` would round the saved weights to the type that these name.
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (saved.contains(key)) saved[key] = "float32";
  }
  return saved.dump(2) + "\n";
}

}  // namespace reprise::huggingface
