#include "runtime/checkpoint/state_metadata.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <type_traits>

#include "runtime/checkpoint/checksum.h"
#include "runtime/weights/adapter.h"
#include "support/status.h"
#include "support/weights_folder.h"

namespace reprise::runtime {
namespace {

constexpr std::string_view kVersionKey = "reprise_state_version";

/// Far from overflow, whatever a run adds to it.
constexpr int64_t kMaxCount = int64_t{1} << 62;

constexpr std::array<std::string_view, 3> kFormNames = {"model", "adapter", "merged"};

/// These two are the lists of fields, for both directions.
template <typename Metadata, typename Visit>
void forEachField(Metadata& metadata, Visit visit) {
  visit("weights_checksum", metadata.weights_checksum);
  visit("step", metadata.state.steps_done);
  visit("rows_read", metadata.state.rows_read);
  visit("data_rows", metadata.state.feed.data_rows);
  auto& settings = metadata.state.settings;
  visit("learning_rate", settings.learning_rate);
  visit("weight_decay", settings.weight_decay);
  visit("beta1", settings.beta1);
  visit("beta2", settings.beta2);
  visit("epsilon", settings.epsilon);
  visit("seed", settings.seed);
  visit("shuffle", settings.shuffle);
}

/// A file may lack these, which then keep their defaults.
template <typename Metadata, typename Visit>
void forEachOptionalField(Metadata& metadata, Visit visit) {
  auto& schedule = metadata.state.settings.schedule;
  visit("schedule", schedule.shape);
  visit("warmup", schedule.warmup);
  visit("decay", schedule.decay);
  visit("final_learning_rate", schedule.final_rate);
  visit("total_steps", schedule.total_steps);
  auto& feed = metadata.state.feed;
  visit("data_checksum", feed.data_checksum);
  visit("batch_rows", feed.batch_rows);
  visit("micro_steps", feed.micro_steps);
  visit("form", metadata.form);
  if (metadata.form == CheckpointForm::kModel) return;
  visit("adapter_alpha", metadata.adapter_alpha);
  visit("frozen_checksum", metadata.frozen_checksum);
  visit("base_folder", metadata.base_folder);
}

/// A float gets the shortest spelling that reads back to the same bits.
template <typename Number>
std::string spell(Number number) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string spell(bool flag) { return flag ? "true" : "false"; }
std::string spell(ScheduleShape shape) { return std::string(nameOf(shape)); }
std::string spell(CheckpointForm form) {
  return std::string(kFormNames[static_cast<size_t>(form)]);
}
std::string spell(std::string text) { return text; }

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

bool parse(std::string_view text, ScheduleShape& shape) {
  shape = parseScheduleShape(text).value_or(shape);
  return text == nameOf(shape);
}

bool parse(std::string_view text, CheckpointForm& form) {
  const auto* found = std::ranges::find(kFormNames, text);
  if (found != kFormNames.end()) form = static_cast<CheckpointForm>(found - kFormNames.begin());
  return found != kFormNames.end();
}

bool parse(std::string_view text, std::string& copy) {
  copy = text;
  return true;
}

}  // namespace

std::string_view weightsFileOf(CheckpointForm form) {
  return form == CheckpointForm::kAdapter ? kAdapterWeightsFileName : kWeightsFileName;
}

std::vector<const schema::Variable*> stateVariablesOf(const Program& program, CheckpointForm form) {
  using enum schema::VariableKind;
  if (form == CheckpointForm::kModel) return program.variablesOfKind({OptimizerState});
  if (form == CheckpointForm::kAdapter) return program.variablesOfKind({OptimizerState, Buffer});
  std::vector variables = program.variablesOfKind({OptimizerState, Buffer, Parameter});
  std::erase_if(variables, std::mem_fn(&schema::Variable::frozen));
  return variables;
}

absl::StatusOr<uint64_t> frozenChecksumOf(const Instance& instance) {
  Checksum checksum;
  const auto add = [&](int64_t /*offset_bytes*/, std::span<const std::byte> piece) {
    checksum.add(piece);
    return absl::OkStatus();
  };
  for (const auto* weight : instance.program().variablesOfKind({schema::VariableKind::Parameter})) {
    if (weight->frozen()) RETURN_IF_ERROR(instance.scan(*weight, add));
  }
  return checksum.value();
}

SafetensorsMetadata encodeStateMetadata(const StateMetadata& metadata) {
  SafetensorsMetadata fields = {{std::string(kVersionKey), spell(kStateFormatVersion)}};
  const auto write = [&](const char* key, const auto& value) { fields[key] = spell(value); };
  forEachField(metadata, write);
  forEachOptionalField(metadata, write);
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
  forEachOptionalField(metadata, [&](std::string_view key, auto& value) {
    if (file.metadata.contains(key)) read(key, value);
  });
  RETURN_IF_ERROR(status);
  return metadata;
}

}  // namespace reprise::runtime
