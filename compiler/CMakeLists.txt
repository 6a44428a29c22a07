reprise_tablegen(reprise_cpu_passes_inc cpu/passes.td passes.h.inc "-gen-pass-decls -name Cpu")

# Only code.cc, emit_kernels.cc and native_code.cc include upstream dialects, which are slow to parse.
reprise_mlir_library(reprise_compiler
  SOURCES
    codegen/code.cc
    codegen/elements.cc
    codegen/scalar_bodies.cc
    compiler.cc
    cpu/attention_emitter.cc
    cpu/emit_kernels.cc
    cpu/emitter.cc
    cpu/estimate_kernels.cc
    cpu/loop_emitters.cc
    cpu/matmul_emitter.cc
    cpu/native_code.cc
    cpu/target.cc
    cpu/tiles.cc
    pipeline.cc
    program_writer.cc
    refusal.cc
  LIBRARIES reprise_frontends reprise_passes reprise_format lldELF lldCommon)
add_dependencies(reprise_compiler reprise_cpu_passes_inc)
target_include_directories(reprise_compiler SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})

find_package(CLI11 REQUIRED)
add_executable(reprise-compile tools/reprise_compile.cc)
target_link_libraries(reprise-compile PRIVATE reprise_compiler CLI11::CLI11)
target_compile_definitions(reprise-compile PRIVATE REPRISE_VERSION="${PROJECT_VERSION}")

add_executable(reprise-opt tools/reprise_opt.cc)
target_link_libraries(reprise-opt PRIVATE reprise_compiler reprise_mlir)
