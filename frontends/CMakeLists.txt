reprise_mlir_library(reprise_frontends
  SOURCES
    diagnostics.cc
    huggingface/folder.cc
    huggingface/gpt2.cc
    mlir_text.cc
    model.cc
    model_builder.cc
  LIBRARIES reprise_dialects reprise_format reprise_frontend_config)

add_library(reprise_frontend_config STATIC huggingface/config.cc)
target_link_libraries(reprise_frontend_config PUBLIC reprise_support)
