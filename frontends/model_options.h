// The options that shape a model's forward graph.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/mesh.h"

namespace reprise {

struct LoraOptions {
  /// 0 for no adapters.
  int64_t rank = 0;
  /// Adapters are scaled by alpha / rank; twice the rank if absent.
  std::optional<double> alpha;
  double dropout = 0;
  /// The linear layers to adapt, by the ends of their names as in PEFT, or "all-linear". The
  /// family's usual ones if empty.
  std::vector<std::string> targets;
};

/// Whether a program computes the model's predictions, and whether it trains besides.
enum class Predictions : uint8_t { kNone, kBesideTraining, kOnly };

struct ModelOptions {
  /// Rows in a micro-step; the config's if absent, or else 1.
  std::optional<int64_t> batch;
  /// Tokens in a row; the config's if absent, or else as many as the model has positions.
  std::optional<int64_t> seq;
  /// The extents of an imported graph's named dimensions.
  std::map<std::string, int64_t> dimensions;
  /// Which of an imported graph's outputs is the loss, or the predictions; its likeliest if empty.
  std::string output;
  /// The loss that the compiler will attach to those predictions; empty for none.
  std::string attached_loss;
  /// Patterns of an imported graph's initializers that are trained, whatever they look like.
  std::vector<std::string> unfreeze;
  /// Overrides every dropout rate of the model.
  std::optional<double> dropout;
  /// The weight of the squared logsumexp of the logits in the loss; the config's if absent.
  std::optional<double> z_loss;
  /// Whether a row may hold several documents, which do not see one another.
  bool packs = false;
  /// Whether a model that can generate text gets the entries for it.
  bool generates = true;
  Predictions predictions = Predictions::kNone;
  /// What an encoder is trained for, as `--task` spells it. Its config's if empty.
  std::string task;
  /// Overrides the number of a classifier's labels.
  std::optional<int64_t> labels;
  LoraOptions lora;
  /// The ranks that see different rows, for a loss that compares rows with one another.
  int data_ranks = 1;
};

/// Whose kind of config a model was read from.
enum class Framework : uint8_t { kNone, kHuggingFace, kOlmo, kNemo, kPrime, kFlava };

/// What a training config says beside the model. The command line overrides each.
struct TrainingDefaults {
  std::optional<std::string> precision;
  std::optional<std::string> optimizer;
  std::optional<double> clip_norm;
  /// As `--recompute` spells it.
  std::optional<std::string> recompute;
  /// A config does not say how many ranks there are, so only the command line has a whole mesh.
  std::optional<format::Mesh> mesh;
  std::optional<bool> splits_sequence;
  std::optional<std::string> reduce_precision;
  /// The rows of one update, over all ranks and micro-steps. Only the tuner acts on it.
  std::optional<int64_t> global_batch;
};

}  // namespace reprise
