// Chooses the linear layers that get low-rank adapters, by the rules of PEFT.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "frontends/model_options.h"
#include "runtime/format/program_generated.h"

namespace reprise {

class Lora {
 public:
  /// The target that matches every layer.
  static constexpr const char* kAllLinear = "all-linear";
  /// The modules that an adapted layer gains, each with a `weight`.
  static constexpr const char* kDown = "lora_A";
  static constexpr const char* kUp = "lora_B";

  /// `usual_targets` apply if the options name none.
  Lora(LoraOptions options, const std::vector<std::string>& usual_targets);

  bool isOn() const { return options_.rank > 0; }
  /// What an adapter's output is multiplied by.
  double scale() const { return alpha() / static_cast<double>(options_.rank); }

  /// Takes note of a linear layer, and returns whether it gets an adapter.
  bool adapt(std::string_view layer, bool is_transposed);

  /// Fails if a target has matched no layer.
  absl::StatusOr<schema::AdapterT> describe() const;

 private:
  double alpha() const { return options_.alpha.value_or(2 * static_cast<double>(options_.rank)); }

  LoraOptions options_;
  std::set<std::string> matched_targets_;
  /// The last part of each layer's name.
  std::set<std::string> possible_targets_;
  /// Whether each adapted layer's weight is transposed.
  std::map<std::string, bool> adapted_;
};

}  // namespace reprise
