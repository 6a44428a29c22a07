// The families of decoders. Each reads its config as Transformers does, with the same defaults. The
// result is of use only if the config's status is still ok.
#pragma once

#include "frontends/decoder.h"
#include "frontends/huggingface/config.h"

namespace reprise::huggingface {

Decoder readGpt2(Config& config);
/// Llama 2 and 3, and SmolLM2.
Decoder readLlama(Config& config);
Decoder readMistral(Config& config);
Decoder readOlmo(Config& config);
Decoder readOlmo2(Config& config);
Decoder readQwen2(Config& config);
Decoder readQwen3(Config& config);

/// The `model_type` of what a training config describes and Transformers lacks.
inline constexpr std::string_view kOwnDecoderType = "reprise_decoder";
Decoder readOwnDecoder(Config& config);

}  // namespace reprise::huggingface
