reprise_mlir_library(compiler_harness SOURCES harness.cc LIBRARIES reprise_compiler)

reprise_test(compiler_test
  SOURCES execution.cc numerics_test.cc op_cases.cc op_test.cc random_step_test.cc
  LIBRARIES compiler_harness reprise_runtime reprise_testing)
target_precompile_headers(compiler_test PRIVATE execution.h)
