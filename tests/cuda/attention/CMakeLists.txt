reprise_test(cuda_attention_test
  SOURCES assembly_test.cc harness.cc kernels_test.cc launches_test.cc reference.cc
  LIBRARIES reprise_cuda_attention reprise_cuda_headers reprise_testing cuda_simulator)
target_compile_definitions(cuda_attention_test PRIVATE
  REPRISE_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
