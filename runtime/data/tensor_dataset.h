// A .safetensors file of named inputs as training data.
#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/data/dataset.h"

namespace reprise::runtime {

/// Checks every shape, and every index against its limit, before it returns.
absl::StatusOr<std::unique_ptr<Dataset>> openTensorDataset(const std::filesystem::path& path,
                                                           const BatchLayout& layout);

}  // namespace reprise::runtime
