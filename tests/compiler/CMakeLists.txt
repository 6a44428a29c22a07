reprise_mlir_library(compiler_harness
  SOURCES harness.cc ranks_harness.cc
  LIBRARIES reprise_compiler reprise_testing)

reprise_library(compiler_cases
  attention_cases.cc convolution_cases.cc execution.cc op_cases.cc random_steps.cc trials.cc)
target_link_libraries(compiler_cases PUBLIC compiler_harness reprise_runtime)

reprise_test(compiler_test SHARDS 8
  SOURCES chunk_rows_test.cc numerics_test.cc op_test.cc random_step_test.cc sliding_test.cc
  LIBRARIES compiler_cases)

reprise_test(ranks_interpreter_test SHARDS 1 SOURCES ranks_test.cc LIBRARIES compiler_harness)
reprise_test(links_test SOURCES links_test.cc LIBRARIES reprise_cuda_devices reprise_ring)

reprise_test(reports_test
  SOURCES kernel_times_test.cc report_page_test.cc
  LIBRARIES reprise_kernel_times reprise_report_page reprise_testing)

add_executable(reprise-export-cases export_cases.cc)
target_link_libraries(reprise-export-cases PRIVATE compiler_cases)

if(CUDAToolkit_FOUND)
  # Once these are loaded, the runtime finds them under the real libraries' names.
  reprise_test(cuda_test SHARDS 8
    SOURCES cuda_test.cc
    LIBRARIES compiler_cases cuda_simulator cublaslt_simulator)
  target_link_options(cuda_test PRIVATE LINKER:--no-as-needed)
endif()

reprise_test(boundary_test SOURCES boundary_test.cc LIBRARIES reprise_boundary_search)
