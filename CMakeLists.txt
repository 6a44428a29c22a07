cmake_minimum_required(VERSION 3.25)
project(Reprise VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Trains neural networks under a hard memory budget")

option(REPRISE_BUILD_COMPILER "Build the compiler, which needs MLIR and LLVM" ON)
option(REPRISE_BUILD_TESTS "Build the tests" ON)
set(REPRISE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize lists them")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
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

add_subdirectory(packaging)

if(REPRISE_BUILD_TESTS)
  enable_testing()
  if(NOT REPRISE_SANITIZE)
    add_subdirectory(examples)
  endif()
  add_subdirectory(tests)
  if(REPRISE_BUILD_COMPILER)
    add_subdirectory(bench/micro)
  endif()
endif()
