// LoRA adapters, in the files that PEFT reads and writes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "runtime/execution/program.h"
#include "runtime/weights/stored_weights.h"

namespace reprise::runtime {

inline constexpr std::string_view kAdapterConfigFileName = "adapter_config.json";
inline constexpr std::string_view kAdapterWeightsFileName = "adapter_model.safetensors";

/// The trained parameters of a program that has an adapter, by the names that PEFT stores them
/// under. Those that are no LoRA factors, such as a new head, are its "modules to save".
std::map<std::string, const schema::Variable*, std::less<>> adapterVariables(
    const Program& program);

/// The text of the adapter_config.json of such a program. `base_model` is a Hub id or a folder.
std::string adapterConfig(const Program& program, std::string_view base_model);

/// Takes trained parameters from the adapter in `folder`. That may adapt fewer layers than the
/// program does; any other difference that would change the model is refused.
absl::Status assignAdapter(const Program& program, const std::filesystem::path& folder,
                           StoredWeights& weights);

}  // namespace reprise::runtime
