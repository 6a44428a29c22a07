// All that determines the next step, apart from the arena and the data.
#pragma once

#include <cstdint>

namespace reprise::runtime {

/// The optimizer's defaults are PyTorch's, except for a rate that suits fine-tuning and no decay.
struct TrainingSettings {
  bool operator==(const TrainingSettings&) const = default;

  float learning_rate = 5e-5F;
  float weight_decay = 0;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  /// Keys the initializers, dropout and the order of rows.
  uint64_t seed = 0;
  bool shuffle = true;
};

struct TrainingState {
  bool operator==(const TrainingState&) const = default;

  TrainingSettings settings;
  int64_t steps_done = 0;
  /// Over all passes.
  int64_t rows_read = 0;
  /// The size of the data that `rows_read` refers to.
  int64_t data_rows = 0;
};

}  // namespace reprise::runtime
