// Mistral: Llama with a sliding window and never a bias.

#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/llama_kin.h"

namespace reprise::huggingface {

Decoder readMistral(Config& config) {
  Decoder decoder = readLlamaKin(config, {.positions = 131072, .mlp_width = 14336, .groups = 8});
  readWindows(config, decoder, /*first_sliding_layer=*/0);
  return decoder;
}

}  // namespace reprise::huggingface
