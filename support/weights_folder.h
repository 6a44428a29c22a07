// Finding a model's weights in a Hugging Face folder, whole or in shards.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "support/safetensors.h"

namespace reprise {

/// The single file wins over the index where a folder has both, as in `from_pretrained`.
inline constexpr std::string_view kWeightsFileName = "model.safetensors";
inline constexpr std::string_view kShardIndexFileName = "model.safetensors.index.json";

struct ExpectedTensor {
  std::string name;
  /// Other names that it may be stored under, in order of preference.
  std::vector<std::string> aliases;
  std::vector<int64_t> shape;
  /// Whether it holds integers or booleans, in place of floating-point numbers.
  bool is_integer = false;
  /// Whether the weights may lack it, as they lack an adapter or a new head.
  bool is_optional = false;
};

/// The tensors of a folder that nothing expects, which hint at another model's weights.
struct UnusedTensors {
  int64_t count = 0;
  std::string first_name;
};

/// The files that a shard index names, each checked to lie in the index's own folder.
absl::StatusOr<std::set<std::string>> readShardNames(const std::filesystem::path& index);

/// Whether the folder holds weights. Weights that cannot be used, such as a pytorch_model.bin, are
/// an error, so that nobody trains from random weights by accident.
absl::StatusOr<bool> hasWeights(const std::filesystem::path& folder);

/// Finds each of `expected` and checks its shape and type, from headers alone. Only an optional one
/// may come back empty. Other tensors are only counted.
absl::StatusOr<std::vector<std::optional<StoredTensor>>> findWeights(
    const std::filesystem::path& folder, const std::vector<ExpectedTensor>& expected,
    UnusedTensors* unused = nullptr);

/// `findWeights`, for callers that only want the verdict.
absl::Status checkWeights(const std::filesystem::path& folder,
                          const std::vector<ExpectedTensor>& expected);

/// The entry of `tensors` under the name or else the first alias that has one; null if none does.
const StoredTensor* findTensor(const StoredTensors& tensors, const ExpectedTensor& expected);

/// Checks that `tensor` holds the class of number that is expected.
absl::Status checkElementClass(const StoredTensor& tensor, const ExpectedTensor& expected);

}  // namespace reprise
