// The options that shape a model's forward graph.
#pragma once

#include <cstdint>
#include <optional>

namespace reprise {

struct ModelOptions {
  /// Rows in a step; 1 if absent.
  std::optional<int64_t> batch;
  /// Tokens in a row; as many as the model has positions if absent.
  std::optional<int64_t> seq;
  /// Overrides every dropout rate.
  std::optional<double> dropout;
};

}  // namespace reprise
