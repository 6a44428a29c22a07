#include "runtime/weights/adapter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "runtime/format/settings.h"
#include "runtime/weights/stored_variable.h"
#include "support/json_events.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;
using format::view;
using Names = std::set<std::string_view>;

constexpr const char* kPrefix = "base_model.model.";
constexpr int64_t kMaxConfigBytes = kMebibyte;

/// Settings that change what an adapter computes, unless they are null, false or empty.
constexpr auto kUnsupportedSettings = std::to_array<std::string_view>(
    {"use_dora", "use_qalora", "rank_pattern", "alpha_pattern", "layer_replication",
     "alora_invocation_tokens", "arrow_config", "target_parameters"});

/// "layers.0.q_proj" of "layers.0.q_proj.weight".
std::string_view moduleOf(std::string_view parameter) {
  return parameter.substr(0, parameter.rfind('.'));
}

std::string_view lastPartOf(std::string_view module) {
  return module.substr(module.rfind('.') + 1);
}

std::string jsonList(const Names& names) {
  const auto spell = [](std::string* out, std::string_view name) { *out += jsonString(name); };
  return "[" + absl::StrJoin(names, ", ", spell) + "]";
}

/// PEFT matches the ends of names. Servers expect just the last part, "q_proj", so that is given
/// unless it would also match a module that is not adapted.
Names targetsOf(const Program& program) {
  Names adapted;
  for (const auto* weight : *program.description().adapter()->weights()) {
    adapted.insert(moduleOf(view(weight->weight())));
  }
  Names ambiguous;
  for (const auto* variable : program.variablesOfKind({schema::VariableKind::Parameter})) {
    const std::string_view module = moduleOf(view(variable->name()));
    if (!adapted.contains(module)) ambiguous.insert(lastPartOf(module));
  }
  Names targets;
  for (const std::string_view module : adapted) {
    const std::string_view part = lastPartOf(module);
    // A number, as in "to_out.0", would match a whole layer too.
    const bool is_number = part.find_first_not_of("0123456789") == std::string_view::npos;
    targets.insert(is_number || ambiguous.contains(part) ? module : part);
  }
  return targets;
}

Names modulesToSave(const Program& program) {
  Names modules;
  for (const auto& [name, variable] : adapterVariables(program)) {
    if (!lastPartOf(moduleOf(name)).starts_with("lora_")) {
      modules.insert(moduleOf(view(variable->name())));
    }
  }
  return modules;
}

const char* taskTypeOf(const Program& program) {
  const schema::Objective objective = program.description().objective();
  if (objective == schema::Objective::NextToken) return R"("CAUSAL_LM")";
  const bool takes_text = program.file().findVariable(format::kTokenInput) != nullptr;
  return objective == schema::Objective::Classification && takes_text ? R"("SEQ_CLS")" : "null";
}

/// With PEFT's defaults.
struct StoredConfig {
  double rank = 8;
  double alpha = 8;
};

absl::StatusOr<StoredConfig> readConfig(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::string text, readFile(path, kMaxConfigBytes));
  using Kind = JsonValue::Kind;
  StoredConfig config;
  bool is_lora = false;
  bool is_rank_stabilized = false;
  const auto visit = [&](JsonPath at, const JsonValue& value) {
    if (at.empty()) return absl::OkStatus();
    const std::string& key = at.front().key;
    const bool is_set = at.size() > 1 || value.isTrue();
    // These starts alter the base weights, which the adapter then presumes.
    const bool alters_base = key == "init_lora_weights" &&
                             (value.string.starts_with("pissa") || value.string == "olora" ||
                              value.string == "corda" || value.string == "loftq");
    if (alters_base || (is_set && std::ranges::count(kUnsupportedSettings, key) > 0)) {
      return badInput(
          "%s sets %s, which is not supported; merge the adapter with PEFT, and give the result as "
          "--weights",
          path.string(), quote(key));
    }
    if (key == "peft_type") is_lora = value.string == "LORA";
    if (key == "use_rslora") is_rank_stabilized = is_set;
    if (key != "r" && key != "lora_alpha") return absl::OkStatus();
    if (value.kind != Kind::kInteger && value.kind != Kind::kReal) {
      return badInput("%s: %s must be a number", path.string(), quote(key));
    }
    (key == "r" ? config.rank : config.alpha) =
        value.kind == Kind::kReal ? value.real : static_cast<double>(value.integer);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(visitJson(text, path.string(), visit));
  if (!is_lora) return badInput("%s: only a 'peft_type' of LORA is supported", path.string());
  // That variant scales by alpha / sqrt(rank).
  if (is_rank_stabilized) config.alpha *= std::sqrt(config.rank);
  return config;
}

}  // namespace

std::map<std::string, const schema::Variable*, std::less<>> adapterVariables(
    const Program& program) {
  std::map<std::string_view, std::string> factor_names;
  for (const auto* adapted : *program.description().adapter()->weights()) {
    const std::string_view module = moduleOf(view(adapted->weight()));
    factor_names[view(adapted->down())] = absl::StrFormat("%s.lora_A.weight", module);
    factor_names[view(adapted->up())] = absl::StrFormat("%s.lora_B.weight", module);
  }
  std::map<std::string, const schema::Variable*, std::less<>> variables;
  for (const auto* variable : program.variablesOfKind({schema::VariableKind::Parameter})) {
    const auto factor = factor_names.find(view(variable->name()));
    if (factor != factor_names.end()) {
      variables[kPrefix + factor->second] = variable;
    } else if (!variable->frozen()) {
      variables[kPrefix + variable->name()->str()] = variable;
    }
  }
  return variables;
}

std::string adapterConfig(const Program& program, std::string_view base_model) {
  const schema::Adapter& adapter = *program.description().adapter();
  const Names saved_modules = modulesToSave(program);
  const bool is_transposed =
      std::ranges::any_of(format::itemsOf(adapter.weights()), &schema::AdaptedWeight::transposed);
  return absl::StrFormat(R"({
  "base_model_name_or_path": %s,
  "bias": "none",
  "fan_in_fan_out": %s,
  "inference_mode": true,
  "lora_alpha": %.17g,
  "lora_dropout": %g,
  "modules_to_save": %s,
  "peft_type": "LORA",
  "r": %d,
  "target_modules": %s,
  "task_type": %s
}
)",
                         base_model.empty() ? "null" : jsonString(base_model),
                         is_transposed ? "true" : "false", adapter.alpha(), adapter.dropout(),
                         saved_modules.empty() ? "null" : jsonList(saved_modules), adapter.rank(),
                         jsonList(targetsOf(program)), taskTypeOf(program));
}

absl::Status assignAdapter(const Program& program, const fs::path& folder, StoredWeights& weights) {
  ASSIGN_OR_RETURN(const StoredConfig config, readConfig(folder / kAdapterConfigFileName));
  const schema::Adapter* adapter = program.description().adapter();
  if (adapter == nullptr || adapter->rank() != config.rank ||
      std::abs(adapter->alpha() - config.alpha) > 1e-7 * std::abs(config.alpha)) {
    return badInput(
        "%s does not suit the adapter in %s; compile with --lora-rank %g --lora-alpha %.9g",
        program.file().name(), folder.string(), config.rank, config.alpha);
  }
  ASSIGN_OR_RETURN(SafetensorsFile file, openSafetensors(folder / kAdapterWeightsFileName));
  if (file.tensors.empty()) return badInput("%s has no tensors", file.file->name());
  const auto variables = adapterVariables(program);
  for (auto& [name, tensor] : file.tensors) {
    const auto found = variables.find(name);
    if (found == variables.end()) {
      return badInput(
          "%s is not trained by %s; compile the adapter's base model, with its target_modules as "
          "--lora-targets",
          tensor.describe(), program.file().name());
    }
    const ExpectedTensor expected = expectedTensor(*found->second);
    RETURN_IF_ERROR(checkElementClass(tensor, expected));
    if (tensor.shape != expected.shape) {
      return badInput("%s has shape %s, but the model needs %s; is this another model's adapter?",
                      tensor.describe(), formatShape(tensor.shape), formatShape(expected.shape));
    }
    weights.assign(*found->second, std::move(tensor));
  }
  weights.setAdapterFolder(folder);
  return absl::OkStatus();
}

}  // namespace reprise::runtime
