// Names by which the runtime finds things in a program. A program holds only the settings that it
// uses.
#pragma once

#include <cstdint>
#include <string_view>

namespace reprise::format {

inline constexpr std::string_view kTrainEntry = "train";

/// The output that holds the step's loss: one f32.
inline constexpr std::string_view kLoss = "reprise.loss";

/// Settings of one f32 each.
inline constexpr std::string_view kLearningRate = "reprise.learning_rate";
inline constexpr std::string_view kWeightDecay = "reprise.weight_decay";
inline constexpr std::string_view kBeta1 = "reprise.beta1";
inline constexpr std::string_view kBeta2 = "reprise.beta2";
inline constexpr std::string_view kEpsilon = "reprise.epsilon";
/// 1 - beta^step, with steps counted from 1. The runtime computes these in f64 from the f32 betas,
/// since the subtraction would lose three digits in f32.
inline constexpr std::string_view kBiasCorrection1 = "reprise.bias_correction1";
inline constexpr std::string_view kBiasCorrection2 = "reprise.bias_correction2";

/// The setting that keys random numbers, as three i32: the seed's low half, its high half, and the
/// step.
inline constexpr std::string_view kRandomKey = "reprise.random_key";

/// The label that the loss ignores.
inline constexpr int32_t kIgnoredLabel = -100;

}  // namespace reprise::format
