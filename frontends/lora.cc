#include "frontends/lora.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include "support/status.h"

namespace reprise {

Lora::Lora(LoraOptions options, const std::vector<std::string>& usual_targets)
    : options_(std::move(options)) {
  if (options_.targets.empty()) options_.targets = usual_targets;
}

bool Lora::adapt(std::string_view layer, bool is_transposed) {
  if (!isOn()) return false;
  possible_targets_.emplace(layer.substr(layer.rfind('.') + 1));
  bool is_target = false;
  for (const std::string& target : options_.targets) {
    if (target != kAllLinear && layer != target && !layer.ends_with("." + target)) continue;
    matched_targets_.insert(target);
    is_target = true;
  }
  if (is_target) adapted_.emplace(layer, is_transposed);
  return is_target;
}

absl::StatusOr<schema::AdapterT> Lora::describe() const {
  for (const std::string& target : options_.targets) {
    if (matched_targets_.contains(target)) continue;
    return badInput(
        "--lora-targets names \"%s\", which ends the name of no layer that can have an adapter; "
        "choose among %s, or give %s",
        target, absl::StrJoin(possible_targets_, ", "), kAllLinear);
  }

  schema::AdapterT adapter;
  adapter.rank = static_cast<uint32_t>(options_.rank);
  adapter.alpha = alpha();
  adapter.dropout = options_.dropout;
  for (const auto& [layer, is_transposed] : adapted_) {
    auto& names = *adapter.weights.emplace_back(std::make_unique<schema::AdaptedWeightT>());
    names.weight = absl::StrCat(layer, ".weight");
    names.down = absl::StrCat(layer, ".", kDown, ".weight");
    names.up = absl::StrCat(layer, ".", kUp, ".weight");
    names.transposed = is_transposed;
  }
  return adapter;
}

}  // namespace reprise
