// The commands of reprise-run, apart from the parsing of their options.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace reprise::runtime {

/// A path is empty if it was not given.
struct TrainOptions {
  std::string program;
  std::string data;
  std::string weights;
  std::string tokenizer;
  std::string out;
  std::string resume;
  std::optional<int64_t> steps;
  std::optional<int> threads;
  bool json = false;
  bool profile = false;

  // Where absent, these come from the resumed run, or else from `TrainingSettings`.
  std::optional<float> learning_rate;
  std::optional<float> weight_decay;
  std::optional<float> beta1;
  std::optional<float> beta2;
  std::optional<float> epsilon;
  std::optional<uint64_t> seed;
  bool no_shuffle = false;
};

struct InspectOptions {
  std::string program;
  std::string ptx_folder;
  bool json = false;
  bool commands = false;
};

struct TokenizeOptions {
  std::string tokenizer;
  std::string text;
};

absl::Status runTrain(const TrainOptions& options);
absl::Status runInspect(const InspectOptions& options);
absl::Status runTokenize(const TokenizeOptions& options);

}  // namespace reprise::runtime
