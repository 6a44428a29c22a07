// The choices that describe a layer, apart from any graph.
#pragma once

#include <cstdint>

namespace reprise {

enum class Activation : uint8_t { kGelu, kGeluTanh, kQuickGelu, kRelu, kSilu, kTanh };

/// The defaults describe RMS norm.
struct Norm {
  static Norm layerNorm(double epsilon) {
    return {.centered = true, .has_shift = true, .epsilon = epsilon};
  }

  bool centered = false;
  bool has_scale = true;
  bool has_shift = false;
  double epsilon = 1e-6;
};

}  // namespace reprise
