// The driver API: looking up functions and the names of errors.

#include <cudaTypedefs.h>

#include "tests/cuda/simulator/driver/driver.h"

using namespace reprise::simulator;

namespace {

struct Entry {
  std::string_view name;
  /// The first version of CUDA in which the name has this signature.
  int version;
  void* function;
};

// The cast holds each function to the signature that the headers give for its version.
#define ENTRY_AS(name, version, function) \
  {#name, version, reinterpret_cast<void*>(static_cast<PFN_##name##_v##version>(function))}
#define ENTRY(name, version) \
  {#name, version, reinterpret_cast<void*>(static_cast<PFN_##name##_v##version>(name))}

// A later signature follows an earlier one.
const Entry kEntries[] = {
    ENTRY(cuGetErrorName, 6000),
    ENTRY(cuGetErrorString, 6000),
    ENTRY(cuGetProcAddress, 12000),
    ENTRY(cuInit, 2000),
    ENTRY(cuDriverGetVersion, 2020),
    ENTRY(cuDeviceGet, 2000),
    ENTRY(cuDeviceGetCount, 2000),
    ENTRY(cuDeviceGetName, 2000),
    ENTRY(cuDeviceGetAttribute, 2000),
    ENTRY(cuDeviceTotalMem, 3020),
    ENTRY(cuDevicePrimaryCtxRetain, 7000),
    ENTRY(cuDevicePrimaryCtxRelease, 11000),
    ENTRY(cuCtxSetCurrent, 4000),
    ENTRY(cuCtxGetCurrent, 4000),
    ENTRY(cuCtxPushCurrent, 4000),
    ENTRY(cuCtxPopCurrent, 4000),
    ENTRY(cuCtxSynchronize, 2000),
    ENTRY(cuMemGetInfo, 3020),
    ENTRY(cuMemAlloc, 3020),
    ENTRY(cuMemFree, 3020),
    ENTRY(cuMemHostAlloc, 2020),
    ENTRY(cuMemAllocHost, 3020),
    ENTRY(cuMemFreeHost, 2000),
    ENTRY(cuMemcpyHtoD, 3020),
    ENTRY(cuMemcpyHtoDAsync, 3020),
    ENTRY(cuMemcpyDtoH, 3020),
    ENTRY(cuMemcpyDtoHAsync, 3020),
    ENTRY(cuMemcpyDtoD, 3020),
    ENTRY(cuMemcpyDtoDAsync, 3020),
    ENTRY(cuMemsetD8, 3020),
    ENTRY(cuMemsetD8Async, 3020),
    ENTRY(cuMemsetD32, 3020),
    ENTRY(cuMemsetD32Async, 3020),
    ENTRY(cuModuleLoadData, 2000),
    ENTRY(cuModuleLoadDataEx, 2010),
    ENTRY(cuModuleUnload, 2000),
    ENTRY(cuModuleGetFunction, 2000),
    ENTRY(cuFuncGetAttribute, 2020),
    ENTRY(cuFuncSetAttribute, 9000),
    ENTRY(cuFuncGetParamInfo, 12040),
    ENTRY(cuLaunchKernel, 4000),
    ENTRY(cuStreamCreate, 2000),
    ENTRY(cuStreamDestroy, 4000),
    ENTRY(cuStreamSynchronize, 2000),
    ENTRY(cuStreamQuery, 2000),
    ENTRY(cuStreamWaitEvent, 3020),
    ENTRY(cuEventCreate, 2000),
    ENTRY(cuEventDestroy, 4000),
    ENTRY(cuEventRecord, 2000),
    ENTRY(cuEventSynchronize, 2000),
    ENTRY(cuEventQuery, 2000),
    ENTRY(cuEventElapsedTime, 2000),
    ENTRY(cuStreamBeginCapture, 10010),
    ENTRY(cuStreamEndCapture, 10000),
    ENTRY(cuStreamIsCapturing, 10000),
    ENTRY(cuGraphDestroy, 10000),
    ENTRY(cuGraphInstantiateWithFlags, 11040),
    ENTRY(cuGraphExecDestroy, 10000),
    ENTRY(cuGraphUpload, 11010),
    ENTRY(cuGraphLaunch, 10000),
#if CUDA_VERSION >= 13000
    ENTRY_AS(cuCtxSynchronize, 13000, cuCtxSynchronize_v2),
#endif
};

struct Description {
  CUresult code;
  const char* name;
  const char* text;
};

#define DESCRIBE(code, text) {code, #code, text}

// Those that the simulator returns.
constexpr Description kDescriptions[] = {
    DESCRIBE(CUDA_SUCCESS, "no error"),
    DESCRIBE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    DESCRIBE(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    DESCRIBE(CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed"),
    DESCRIBE(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
             "the PTX was compiled with an unsupported toolchain"),
    DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    DESCRIBE(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    DESCRIBE(CUDA_ERROR_NOT_READY, "device not ready"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    DESCRIBE(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    DESCRIBE(CUDA_ERROR_INVALID_PC, "invalid program counter"),
    DESCRIBE(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
             "operation not permitted when stream is capturing"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
             "operation failed due to a previous error during capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture was not begun in this stream"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "capturing stream has unjoined work"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
             "dependency created on uncaptured work in another stream"),
    DESCRIBE(CUDA_ERROR_CAPTURED_EVENT,
             "operation not permitted on an event last recorded in a capture"),
};

CUresult describe(CUresult code, const char* Description::* field, const char** result) {
  if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *result = nullptr;
  for (const Description& description : kDescriptions) {
    if (description.code == code) *result = description.*field;
  }
  return *result == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

}  // namespace

CUresult cuGetErrorName(CUresult code, const char** name) {
  return describe(code, &Description::name, name);
}

CUresult cuGetErrorString(CUresult code, const char** text) {
  return describe(code, &Description::text, text);
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  return call(__func__, [&] {
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
      fail(CUDA_ERROR_NOT_SUPPORTED, "default streams for each thread are not simulated");
    }
    if (version > Device::fromEnvironment().driver_version) {
      fail(CUDA_ERROR_INVALID_VALUE, "version ", version, " is newer than the driver");
    }
    // As in the real driver, a name that is not found is no error.
    out(function) = nullptr;
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const Entry& entry : kEntries) {
      if (entry.name != &out(name)) continue;
      if (entry.version <= version) *function = entry.function;
      outcome =
          *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (status != nullptr) *status = outcome;
  });
}
