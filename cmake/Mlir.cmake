# Finds MLIR, LLVM and LLD, and defines how the compiler's libraries are built against them.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Reprise needs MLIR 22, but found ${LLVM_PACKAGE_VERSION}. "
                      "Run scripts/setup, or set MLIR_DIR.")
endif()

add_library(reprise_mlir INTERFACE)
target_include_directories(reprise_mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_link_libraries(reprise_mlir INTERFACE MLIR LLVM)

# reprise_tablegen(TARGET FILE.td OUTPUT "FLAGS" [OUTPUT "FLAGS"]...) runs mlir-tblgen once for each
# pair, into the build folder that mirrors the file's own.
function(reprise_tablegen target source)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND "-I" OUTPUT_VARIABLE includes)
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs name flags)
    separate_arguments(flags)
    cmake_path(APPEND CMAKE_CURRENT_BINARY_DIR "${folder}" "${name}" OUTPUT_VARIABLE output)
    add_custom_command(
      OUTPUT "${output}"
      COMMAND mlir-tblgen ${flags} ${includes} "-I${PROJECT_SOURCE_DIR}" --write-if-changed
              "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${output}" -d "${output}.d"
      DEPENDS "${source}"
      DEPFILE "${output}.d")
    list(APPEND outputs "${output}")
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()

# reprise_mlir_library(NAME SOURCES file... [LIBRARIES target...] [PRECOMPILE header...]) builds a
# static library whose files include MLIR. Without PRECOMPILE it shares the dialects' precompiled
# header. -O1 halves the build time and costs nothing: the time is spent inside MLIR and LLVM.
function(reprise_mlir_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PRECOMPILE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE reprise_mlir PUBLIC ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  if(arg_PRECOMPILE)
    target_precompile_headers(${name} PRIVATE ${arg_PRECOMPILE})
  else()
    target_precompile_headers(${name} REUSE_FROM reprise_dialects)
  endif()
endfunction()
