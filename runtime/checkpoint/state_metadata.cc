#include "runtime/checkpoint/state_metadata.h"

#include <array>
#include <charconv>
#include <type_traits>

#include "support/status.h"

namespace reprise::runtime {
namespace {

constexpr std::string_view kVersionKey = "reprise_state_version";

/// Far from overflow, whatever a run adds to it.
constexpr int64_t kMaxCount = int64_t{1} << 62;

/// The one list of fields, for both directions.
template <typename Metadata, typename Visit>
void forEachField(Metadata& metadata, Visit visit) {
  visit("weights_checksum", metadata.weights_checksum);
  visit("step", metadata.state.steps_done);
  visit("rows_read", metadata.state.rows_read);
  visit("data_rows", metadata.state.data_rows);
  auto& settings = metadata.state.settings;
  visit("learning_rate", settings.learning_rate);
  visit("weight_decay", settings.weight_decay);
  visit("beta1", settings.beta1);
  visit("beta2", settings.beta2);
  visit("epsilon", settings.epsilon);
  visit("seed", settings.seed);
  visit("shuffle", settings.shuffle);
}

/// A float gets the shortest spelling that reads back to the same bits.
template <typename Number>
std::string spell(Number number) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string spell(bool flag) { return flag ? "true" : "false"; }

template <typename Number>
bool parse(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return false;
  if constexpr (std::is_same_v<Number, int64_t>) return number >= 0 && number <= kMaxCount;
  return true;
}

bool parse(std::string_view text, bool& flag) {
  flag = text == "true";
  return flag || text == "false";
}

}  // namespace

SafetensorsMetadata encodeStateMetadata(const StateMetadata& metadata) {
  SafetensorsMetadata fields = {{std::string(kVersionKey), spell(kStateFormatVersion)}};
  forEachField(metadata, [&](const char* key, auto value) { fields[key] = spell(value); });
  return fields;
}

absl::StatusOr<StateMetadata> decodeStateMetadata(const SafetensorsFile& file) {
  absl::Status status;
  const auto read = [&](std::string_view key, auto& value) {
    const auto found = file.metadata.find(key);
    if (found != file.metadata.end() && parse(found->second, value)) return;
    status.Update(badInput("%s is damaged, or is no training state: it has no valid '%s'",
                           file.file->name(), key));
  };
  int64_t version = 0;
  read(kVersionKey, version);
  if (version > kStateFormatVersion) {
    return badInput(
        "%s has format version %d, and this Reprise reads up to version %d; upgrade Reprise, or "
        "start from the weights alone with --weights",
        file.file->name(), version, kStateFormatVersion);
  }
  StateMetadata metadata;
  forEachField(metadata, read);
  RETURN_IF_ERROR(status);
  return metadata;
}

}  // namespace reprise::runtime
