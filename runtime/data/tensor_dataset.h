// A .safetensors file of named inputs as training data.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/data/dataset.h"

namespace reprise::runtime {

/// Checks every shape, and every index against its limit, before it returns. The names of tensors
/// that no input takes are appended to `unused`.
absl::StatusOr<std::unique_ptr<Dataset>> openTensorDataset(const std::filesystem::path& path,
                                                           const BatchLayout& layout,
                                                           std::vector<std::string>& unused);

}  // namespace reprise::runtime
