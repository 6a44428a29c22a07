# Google Benchmark's measurements of single kernels, of the planner and of the runtime.
find_package(benchmark QUIET)
find_library(REPRISE_DNNL dnnl)
find_library(REPRISE_GOMP NAMES libgomp.so.1)
if(NOT benchmark_FOUND OR NOT REPRISE_DNNL OR NOT REPRISE_GOMP)
  message(NOTICE "No Google Benchmark or oneDNN: leaving out reprise-bench.")
  return()
endif()

add_executable(reprise-bench
  attention.cc compiled_graph.cc main.cc matmul.cc planner.cc race.cc runtime.cc
  streaming.cc)
reprise_use_common_headers(reprise-bench)
target_link_libraries(reprise-bench
  PRIVATE compiler_cases planner_testing benchmark::benchmark ${REPRISE_DNNL} ${REPRISE_GOMP})

add_library(onednn_blas MODULE onednn_blas.cc)
set_target_properties(onednn_blas PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_link_libraries(onednn_blas PRIVATE ${REPRISE_DNNL})
