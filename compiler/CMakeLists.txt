reprise_tablegen(reprise_cpu_passes_inc cpu/passes.td passes.h.inc "-gen-pass-decls -name Cpu")
reprise_tablegen(reprise_cuda_passes_inc cuda/passes.td passes.h.inc "-gen-pass-decls -name Cuda")

add_subdirectory(cuda/attention)

# The GPUs that the compiler knows by name are data, compiled in.
file(READ cuda/devices.json devices_json)
file(CONFIGURE OUTPUT cuda/devices.json.inc CONTENT "R\"json(@devices_json@)json\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cuda/devices.json)
reprise_library(reprise_cuda_devices cuda/device.cc)
target_link_libraries(reprise_cuda_devices PUBLIC reprise_support)

reprise_library(reprise_kernel_times profile/kernel_times.cc)
target_link_libraries(reprise_kernel_times PUBLIC reprise_format)

add_subdirectory(tuner/page)
reprise_library(reprise_ring codegen/ring.cc)
target_link_libraries(reprise_ring PUBLIC reprise_format)

# Upstream dialects are slow to parse, so the emitters reach them only through codegen/code.h,
# cpu/pairs.h and cuda/emitter.h.
reprise_mlir_library(reprise_compiler
  SOURCES
    backend.cc
    codegen/code.cc
    codegen/elements.cc
    codegen/links.cc
    codegen/machine.cc
    codegen/scalar_bodies.cc
    codegen/workload.cc
    compiler.cc
    cpu/attention_blocks.cc
    cpu/attention_emitter.cc
    cpu/backend.cc
    cpu/emit_kernels.cc
    cpu/emitter.cc
    cpu/estimate_kernels.cc
    cpu/linking.cc
    cpu/loop_emitters.cc
    cpu/matmul_blocking.cc
    cpu/matmul_emitter.cc
    cpu/native_code.cc
    cpu/object_cache.cc
    cpu/one_row_emitter.cc
    cpu/pairs.cc
    cpu/target.cc
    cpu/tiles.cc
    cuda/backend.cc
    cuda/describe_kernel.cc
    cuda/emit_kernels.cc
    cuda/emitter.cc
    cuda/estimate_kernels.cc
    cuda/loop_emitters.cc
    cuda/ptx.cc
    cuda/reduction_emitters.cc
    pipeline.cc
    profile/apply_profile.cc
    profile/work.cc
    program_writer.cc
    refusal.cc
    summary.cc
  LIBRARIES
    reprise_cuda_attention reprise_cuda_devices reprise_format reprise_frontends reprise_passes
    reprise_kernel_times reprise_ring lldELF lldCommon PkgConfig::xxhash)
add_dependencies(reprise_compiler reprise_cpu_passes_inc reprise_cuda_passes_inc)
target_include_directories(reprise_compiler SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})

add_subdirectory(tuner)

reprise_library(reprise_plan_graph tools/plan_graph.cc)
target_link_libraries(reprise_plan_graph PUBLIC reprise_graph_file)

reprise_library(reprise_pack_buffers tools/buffer_file.cc tools/pack_buffers.cc)
target_link_libraries(reprise_pack_buffers PUBLIC reprise_planner reprise_support)

find_package(CLI11 REQUIRED)
add_executable(reprise-compile
  tools/arguments.cc tools/mesh_option.cc tools/reprise_compile.cc tools/standalone.cc
  tools/tune_command.cc)
reprise_use_common_headers(reprise-compile)
target_link_libraries(reprise-compile
  PRIVATE reprise_compiler reprise_pack_buffers reprise_plan_graph reprise_tuner CLI11::CLI11)
target_compile_definitions(reprise-compile PRIVATE REPRISE_VERSION="${PROJECT_VERSION}")

add_executable(reprise-opt tools/reprise_opt.cc)
target_link_libraries(reprise-opt PRIVATE reprise_compiler reprise_mlir)
