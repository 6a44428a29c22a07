reprise_mlir_library(reprise_frontends
  SOURCES
    decoder_builder.cc
    decoder_generation.cc
    decoder_stack.cc
    diagnostics.cc
    huggingface/bert.cc
    huggingface/encoder.cc
    huggingface/encoder_heads.cc
    huggingface/families.cc
    huggingface/flava.cc
    huggingface/folder.cc
    huggingface/vit.cc
    mlir_text.cc
    model.cc
    model_builder.cc
  LIBRARIES
    reprise_dialects reprise_format reprise_frontend_config reprise_hub reprise_onnx
    reprise_training_configs)

reprise_library(reprise_frontend_config
  huggingface/config.cc
  huggingface/gpt2.cc
  huggingface/llama.cc
  huggingface/llama_kin.cc
  huggingface/mistral.cc
  huggingface/olmo.cc
  huggingface/own_decoder.cc
  huggingface/qwen.cc
  huggingface/rotary_settings.cc
  huggingface/settings.cc
  lora.cc
  rotary.cc)
target_link_libraries(reprise_frontend_config PUBLIC reprise_format reprise_support)

add_subdirectory(configs)
add_subdirectory(onnx)

find_package(CURL 7.82 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
reprise_library(reprise_hub
  huggingface/hub.cc
  huggingface/hub/cache.cc
  huggingface/hub/download.cc
  huggingface/hub/http.cc
  huggingface/hub/remote.cc
  huggingface/hub/settings.cc)
target_link_libraries(reprise_hub PUBLIC reprise_support PRIVATE CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(reprise_hub PRIVATE REPRISE_VERSION="${PROJECT_VERSION}")
