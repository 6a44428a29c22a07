// Llama 2 and 3 and SmolLM2, as Transformers' LlamaForCausalLM computes them.

#include "frontends/huggingface/decoders.h"
#include "frontends/huggingface/llama_kin.h"

namespace reprise::huggingface {

Decoder readLlama(Config& config) {
  Decoder decoder = readLlamaKin(config, {});
  readAttentionBias(config, decoder);
  decoder.mlp.has_bias = config.flag("mlp_bias", false);
  return decoder;
}

}  // namespace reprise::huggingface
