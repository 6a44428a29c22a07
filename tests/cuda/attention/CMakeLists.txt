reprise_library(attention_harness harness.cc reference.cc)
target_link_libraries(attention_harness
  PUBLIC reprise_cuda_attention reprise_cuda_headers reprise_testing cuda_simulator)

reprise_test(cuda_attention_test
  SOURCES assembly_test.cc kernels_test.cc launches_test.cc
  LIBRARIES attention_harness)
target_compile_definitions(cuda_attention_test PRIVATE
  REPRISE_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
