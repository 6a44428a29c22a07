# The runtime never links MLIR or LLVM.
add_subdirectory(format)

find_package(CLI11 REQUIRED GLOBAL)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)

add_library(reprise_runtime_objects OBJECT
  api/boundary.cc
  api/inference.cc
  api/model.cc
  api/program.cc
  api/tensors.cc
  api/tokenizer.cc
  api/training.cc
  checkpoint/checkpoint.cc
  checkpoint/compile_options.cc
  checkpoint/folder_update.cc
  checkpoint/frozen_checksum.cc
  checkpoint/merge.cc
  checkpoint/part_files.cc
  checkpoint/save.cc
  checkpoint/state_metadata.cc
  checkpoint/tensor_writer.cc
  checkpoint/weights_export.cc
  checkpoint/write_back.cc
  cpu/arena.cc
  cpu/code_library.cc
  cpu/cpu_device.cc
  cpu/features.cc
  cpu/machine.cc
  cpu/probes.cc
  cpu/signal_word.cc
  cpu/thread_pool.cc
  data/batches.cc
  data/conventions.cc
  data/data_source.cc
  data/dataset.cc
  data/example_dataset.cc
  data/examples.cc
  data/record_reader.cc
  data/shuffle.cc
  data/stream_dataset.cc
  data/tensor_dataset.cc
  data/text_reader.cc
  data/token_dataset.cc
  data/token_file.cc
  execution/arena_map.cc
  execution/instance.cc
  execution/peers.cc
  execution/program.cc
  inference/evaluator.cc
  inference/generator.cc
  inference/predictor.cc
  inference/sampler.cc
  profiling/ceilings.cc
  profiling/profile_table.cc
  profiling/profiler.cc
  profiling/synthetic.cc
  profiling/trace.cc
  ranks/collectives.cc
  ranks/heartbeat.cc
  ranks/launch.cc
  ranks/mpi_library.cc
  ranks/mpi_session.cc
  ranks/sameness.cc
  session/inference.cc
  session/meeting.cc
  session/named_weights.cc
  session/prompt.cc
  session/run_loop.cc
  session/run_state.cc
  session/saving.cc
  session/session.cc
  session/starting_point.cc
  session/training.cc
  tokenizer/added_tokens.cc
  tokenizer/components.cc
  tokenizer/decoder.cc
  tokenizer/encoder.cc
  tokenizer/pattern.cc
  tokenizer/rewriters.cc
  tokenizer/splitters.cc
  tokenizer/tokenizer.cc
  tokenizer/tokenizer_file.cc
  tokenizer/unicode.cc
  tokenizer/vocabulary.cc
  tokenizer/word_merger.cc
  tokenizer/word_pieces.cc
  training/continuity.cc
  training/metrics.cc
  training/schedule.cc
  training/trainer.cc
  weights/adapter.cc
  weights/initializers.cc
  weights/locate.cc
  weights/model_files.cc
  weights/part.cc
  weights/same_weights.cc
  weights/stored_variable.cc
  weights/stored_weights.cc)
target_link_libraries(reprise_runtime_objects
  PUBLIC reprise_format absl::flat_hash_map absl::function_ref
  PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::xxhash Threads::Threads ${CMAKE_DL_LIBS})
reprise_use_common_headers(reprise_runtime_objects)
find_path(REPRISE_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
target_include_directories(reprise_runtime_objects
  PUBLIC "${PROJECT_SOURCE_DIR}/include" "${REPRISE_DLPACK_INCLUDE_DIR}")
file(RELATIVE_PATH libraries_from_tools
  "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_source_files_properties(ranks/mpi_library.cc PROPERTIES
  COMPILE_DEFINITIONS REPRISE_LIBRARIES_FROM_TOOLS="${libraries_from_tools}")

if(CUDAToolkit_FOUND)
  target_sources(reprise_runtime_objects PRIVATE
    cuda/arena.cc
    cuda/blas.cc
    cuda/collective_stream.cc
    cuda/context.cc
    cuda/cuda_device.cc
    cuda/driver.cc
    cuda/executor.cc
    cuda/gpu.cc
    cuda/kernels.cc
    cuda/launch.cc
    cuda/matmul.cc
    cuda/memory_meter.cc)
  target_link_libraries(reprise_runtime_objects PRIVATE reprise_cuda_headers)
  if(REPRISE_NCCL_FOUND)
    target_sources(reprise_runtime_objects PRIVATE
      cuda/communicators.cc
      cuda/nccl.cc
      cuda/rendezvous.cc
      cuda/tcp.cc)
    target_link_libraries(reprise_runtime_objects PRIVATE reprise_nccl_headers)
  else()
    target_sources(reprise_runtime_objects PRIVATE cuda/without_nccl.cc)
  endif()
else()
  target_sources(reprise_runtime_objects PRIVATE cuda/without_toolkit.cc)
endif()

# lib/libreprise.so, which exports the C API and nothing else. Its SOVERSION never changes, since a
# program that was linked against one release must work with every later one.
add_library(libreprise SHARED)
add_library(Reprise::reprise ALIAS libreprise)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map")
set_target_properties(libreprise PROPERTIES
  OUTPUT_NAME reprise EXPORT_NAME reprise SOVERSION 1 LINK_DEPENDS "${exports}")
target_link_libraries(libreprise PRIVATE reprise_runtime_objects)
target_link_options(libreprise PRIVATE
  "LINKER:--version-script=${exports}" LINKER:--as-needed LINKER:--gc-sections)
target_include_directories(libreprise INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "${REPRISE_DLPACK_INCLUDE_DIR}")

# Holds its own copy of the library, so that it works alone.
add_executable(reprise-run
  tools/eval.cc
  tools/generate.cc
  tools/inspect.cc
  tools/library.cc
  tools/merge.cc
  tools/predict.cc
  tools/profile.cc
  tools/progress.cc
  tools/reprise_run.cc
  tools/stop_signal.cc
  tools/tensor_output.cc
  tools/tokenize.cc
  tools/train.cc)
target_link_libraries(reprise-run PRIVATE reprise_runtime_objects CLI11::CLI11)
reprise_use_common_headers(reprise-run)
include(SelfContained)
reprise_make_self_contained(reprise-run)

add_executable(reprise tools/reprise.cc)

# lib/libreprise_mpi.so, which only a program for several ranks loads.
option(REPRISE_USE_MPI "Build the MPI plug-in, if there is an MPI" ON)
if(REPRISE_USE_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  add_library(reprise_mpi MODULE ranks/mpi_plugin.cc)
  target_link_libraries(reprise_mpi PRIVATE MPI::MPI_C)
  target_compile_definitions(reprise_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  add_dependencies(reprise-run reprise_mpi)
  add_dependencies(libreprise reprise_mpi)
elseif(REPRISE_USE_MPI)
  message(NOTICE "No MPI: leaving out the plug-in that ranks on CPUs need, and its tests.")
endif()

set_source_files_properties(api/boundary.cc tools/reprise.cc tools/reprise_run.cc PROPERTIES
  COMPILE_DEFINITIONS REPRISE_VERSION="${PROJECT_VERSION}")
# Each library that is loaded for nothing costs resident memory.
target_link_options(reprise-run PRIVATE LINKER:--as-needed)
target_link_options(reprise PRIVATE LINKER:--as-needed)
