// The values of `--recompute`: `auto`, and the checkpointing settings of other frameworks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "passes/planner/checkpoint_solver.h"

namespace reprise {

/// Where in a model an op belongs.
struct OpPlace {
  bool is_forward = false;
  std::optional<int> layer;
  std::string_view role;
};

class Policy {
 public:
  /// `auto`.
  Policy() = default;
  static absl::StatusOr<Policy> parse(std::string_view name);
  /// The manual policies that a model of so many layers can tell apart, `none` first.
  static std::vector<Policy> manual(int layers);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool isAuto() const { return rule_ == Rule::kAuto; }
  [[nodiscard]] bool needsLayers() const { return rule_ != Rule::kAuto && rule_ != Rule::kNone; }

  /// What a manual policy decides for ops in these places.
  [[nodiscard]] planner::CheckpointPolicy decide(std::span<const OpPlace> places) const;

 private:
  enum class Rule : uint8_t {
    kAuto,
    kNone,
    kEvery,
    kAllButEvery,
    kUniform,
    kBlock,
    kSelective,
    kFineGrained,
  };
  struct Spelling;

  Policy(Rule rule, int layers) : rule_(rule), layers_(layers) {}
  static std::span<const Spelling> spellings();
  [[nodiscard]] std::optional<int> segmentOf(int layer, std::string_view role) const;

  Rule rule_ = Rule::kAuto;
  /// The N of a rule that has one.
  int layers_ = 0;
};

}  // namespace reprise
