# The CUDA toolkit is optional. Only its headers are built against; its libraries are opened at run
# time.

option(REPRISE_USE_CUDA_TOOLKIT "Build the CUDA device and its simulator, if there is a toolkit" ON)
if(REPRISE_USE_CUDA_TOOLKIT)
  find_package(CUDAToolkit 12.8 QUIET)
endif()

if(CUDAToolkit_FOUND)
  add_library(reprise_cuda_headers INTERFACE)
  target_include_directories(reprise_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
elseif(REPRISE_USE_CUDA_TOOLKIT)
  message(NOTICE "No CUDA toolkit: leaving out the runtime's CUDA device, the simulator and their "
                 "tests. Programs can still be compiled for CUDA.")
endif()
