# Clang compiles the kernels without the CUDA toolkit, so every build can target CUDA, and all
# builds carry the same PTX.
find_program(REPRISE_CUDA_CLANG NAMES clang++-22 REQUIRED)

set(modules "")

# Compiles kernels/SOURCE to a module whose one kernel is called NAME. Further arguments are flags.
# Everything is inlined, lambdas too, because a call would move matrices from registers to memory.
function(attention_module name source)
  add_custom_command(
    OUTPUT ${name}.ptx
    COMMAND "${REPRISE_CUDA_CLANG}" -x cuda --cuda-device-only -nocudainc -nocudalib
            --cuda-path=/nonexistent --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78 -fcuda-short-ptr
            -std=c++20 -O3 -fgpu-inline-threshold=1000000 -Wall -Wextra "-I${PROJECT_SOURCE_DIR}"
            -DREPRISE_KERNEL_NAME=${name} ${ARGN} -MD -MF ${name}.d
            -S "${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}" -o ${name}.ptx
    DEPENDS kernels/${source}
    DEPFILE ${name}.d
    COMMENT "Compiling ${name}.ptx"
    VERBATIM)
  set(modules ${modules} ${name} PARENT_SCOPE)
endfunction()

# launches.cc chooses among these sizes, and spells the same names.
foreach(kernel forward query_grad key_value_grad)
  foreach(size 32 64 96 128)
    attention_module(attention_${kernel}_mma${size} mma_${kernel}.cu
      -DREPRISE_PADDED_SIZE=${size} -DREPRISE_HAS_DROPOUT=false)
    attention_module(attention_${kernel}_mma${size}_dropout mma_${kernel}.cu
      -DREPRISE_PADDED_SIZE=${size} -DREPRISE_HAS_DROPOUT=true)
  endforeach()
  foreach(size 64 128 256)
    attention_module(attention_${kernel}_plain${size} plain_${kernel}.cu
      -DREPRISE_PADDED_SIZE=${size})
  endforeach()
endforeach()

list(TRANSFORM modules APPEND .ptx OUTPUT_VARIABLE ptx_files)
add_custom_command(
  OUTPUT modules.cc
  COMMAND "${CMAKE_COMMAND}" "-DNAMES=${modules}" -DOUTPUT=modules.cc
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed_modules.cmake"
  DEPENDS embed_modules.cmake ${ptx_files}
  VERBATIM)

reprise_library(reprise_cuda_attention launches.cc "${CMAKE_CURRENT_BINARY_DIR}/modules.cc")
target_link_libraries(reprise_cuda_attention PUBLIC reprise_format)
