// Reads the settings of rotary position embedding.
#pragma once

#include "frontends/huggingface/config.h"
#include "frontends/rotary.h"

namespace reprise::huggingface {

/// Takes Transformers 5's `rope_parameters`, or Transformers 4's `rope_theta` and `rope_scaling`.
Rotary readRotary(Config& config, int64_t positions);

}  // namespace reprise::huggingface
