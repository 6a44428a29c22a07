cmake_minimum_required(VERSION 3.25)
project(Reprise VERSION 0.1.0 LANGUAGES C CXX)

option(REPRISE_BUILD_COMPILER "Build the compiler, which needs MLIR and LLVM" ON)
option(REPRISE_BUILD_TESTS "Build the tests" ON)
option(REPRISE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Options)
include(Libraries)
include(Cuda)

add_subdirectory(support)
add_subdirectory(runtime)
add_subdirectory(passes/planner)

if(REPRISE_BUILD_COMPILER)
  include(Mlir)
  add_subdirectory(dialects)
  add_subdirectory(frontends)
  add_subdirectory(passes)
  add_subdirectory(compiler)
endif()

if(REPRISE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
