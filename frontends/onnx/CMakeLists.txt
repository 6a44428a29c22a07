find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

reprise_library(reprise_onnx_files
  batch_norms.cc
  dimensions.cc
  functions.cc
  initializers.cc
  model_files.cc
  proto.cc)
target_include_directories(reprise_onnx_files SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(reprise_onnx_files PUBLIC reprise_format reprise_support)

reprise_mlir_library(reprise_onnx
  SOURCES
    constants.cc
    converters.cc
    formulas.cc
    importer.cc
    locations.cc
    model.cc
    node.cc
    objective.cc
    operators/activations.cc
    operators/arithmetic.cc
    operators/attention.cc
    operators/convolutions.cc
    operators/generators.cc
    operators/image_norms.cc
    operators/indexing.cc
    operators/logic.cc
    operators/losses.cc
    operators/math.cc
    operators/products.cc
    operators/random.cc
    operators/reductions.cc
    operators/resize.cc
    operators/row_norms.cc
    operators/shapes.cc
    operators/slicing.cc
    outputs.cc
    tensors.cc
    totals.cc
    variables.cc
  LIBRARIES reprise_dialects reprise_onnx_files)
