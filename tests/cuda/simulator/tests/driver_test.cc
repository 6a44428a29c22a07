// Devices, memory, streams and graphs.

#include <cudaTypedefs.h>
#include <sys/resource.h>

#include <functional>

#include "tests/cuda/simulator/tests/harness.h"

namespace reprise::simulator {
namespace {

constexpr const char* kIncrement =
    "ld.global.b32 %r0, [%word]; add.u32 %r0, %r0, 1; st.global.b32 [%word], %r0;";

class DriverTest : public SimulatorTest {
 protected:
  static CUevent record(CUstream stream) {
    CUevent event = nullptr;
    must(cuEventCreate(&event, 0));
    must(cuEventRecord(event, stream));
    return event;
  }

  static uint32_t* pinnedWord(uint32_t value) {
    void* pointer = nullptr;
    must(cuMemHostAlloc(&pointer, 4, 0));
    return new (pointer) uint32_t(value);
  }

  static CUgraphExec capture(CUstream stream, const std::function<void()>& body) {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    body();
    must(cuStreamEndCapture(stream, &graph));
    must(cuGraphInstantiateWithFlags(&executable, graph, 0));
    must(cuGraphDestroy(graph));
    return executable;
  }
};

TEST_F(DriverTest, ResolvesFunctionsByVersion) {
  void* function = nullptr;
  CUdriverProcAddressQueryResult status{};
  must(cuGetProcAddress("cuMemGetInfo", &function, 12000, 0, &status));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  must(reinterpret_cast<PFN_cuMemGetInfo_v3020>(function)(&free_bytes, &total_bytes));
  EXPECT_EQ(total_bytes, size_t{80} << 30);

  must(cuGetProcAddress("cuGraphUpload", &function, 10000, 0, &status));
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  must(cuGetProcAddress("cuMemAlloc_v2", &function, 12000, 0, &status));
  EXPECT_EQ(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  EXPECT_EQ(function, nullptr);
}

TEST_F(DriverTest, RefusesPtxThatIsTooNew) {
  restart("REPRISE_SIM_ARCH", "86");
  char log[100] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof(log))};
  CUmodule module = nullptr;
  EXPECT_EQ(cuModuleLoadDataEx(&module, moduleWith("").c_str(), 2, options, values),
            CUDA_ERROR_INVALID_PTX);
  EXPECT_STREQ(log, "PTX for sm_90 does not run on sm_86");

  restart("REPRISE_SIM_DRIVER_VERSION", "12020");
  EXPECT_TRUE(faults(run("", 0), CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX 8.3 is newer"));
}

TEST_F(DriverTest, MayHaveNoDevice) {
  EXPECT_ANY_THROW(restart("REPRISE_SIM_DEVICES", "0"));
  EXPECT_EQ(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

TEST_F(DriverTest, MemoryIsLimitedAndCostsOnlyWhatIsTouched) {
  const auto peak_kib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  constexpr size_t kBytes = size_t{20} << 30;
  restart("REPRISE_SIM_MEMORY_BYTES", std::to_string(kBytes));
  const int64_t before_kib = peak_kib();
  const CUdeviceptr last_word = allocate(kBytes) + kBytes - 4;
  must(cuMemsetD32(last_word, 7, 1));
  must(run(kIncrement, last_word, {.threads = 1}));
  EXPECT_EQ(download(last_word, 1)[0], 8);
  EXPECT_LT(peak_kib() - before_kib, 16 << 10);
  CUdeviceptr more = 0;
  EXPECT_EQ(cuMemAlloc(&more, 1), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST_F(DriverTest, CopiesKeepBytesUnwritten) {
  const CUdeviceptr buffer = allocate(16);
  must(cuMemsetD32(buffer, 7, 1));
  must(cuMemcpyDtoD(buffer + 8, buffer, 8));
  uint32_t words[2] = {};
  must(cuMemcpyDtoH(words, buffer + 8, 4));
  EXPECT_EQ(words[0], 7);
  EXPECT_TRUE(
      faults(cuMemcpyDtoH(words, buffer + 12, 8), CUDA_ERROR_INVALID_VALUE, "out-of-bounds"));
  EXPECT_TRUE(faults(cuMemcpyDtoH(words, buffer + 8, 8), CUDA_ERROR_LAUNCH_FAILED, "unwritten"));
}

TEST_F(DriverTest, AMissingEventShows) {
  for (const char* seed : {"0", "1", "2"}) {
    for (const bool waits : {true, false}) {
      restart("REPRISE_SIM_SEED", seed);
      const CUdeviceptr buffer = allocate(128);
      CUstream producer = newStream();
      CUstream consumer = newStream();
      must(cuMemsetD32Async(buffer, 1, 32, producer));
      if (waits) must(cuStreamWaitEvent(consumer, record(producer), 0));
      must(launch(load(moduleWith(kIncrement)), {.stream = consumer}, buffer));
      const CUresult result = cuCtxSynchronize();
      EXPECT_TRUE(waits ? faults(result, CUDA_SUCCESS, "")
                        : faults(result, CUDA_ERROR_LAUNCH_FAILED, "unwritten"));
    }
  }
}

TEST_F(DriverTest, APinnedBufferReusedTooEarlyShows) {
  const CUdeviceptr buffer = allocate(8);
  CUstream stream = newStream();
  uint32_t* pinned = pinnedWord(1);
  uint32_t pageable = 1;
  must(cuMemcpyHtoDAsync(buffer, pinned, 4, stream));
  must(cuMemcpyHtoDAsync(buffer + 4, &pageable, 4, stream));
  *pinned = pageable = 2;
  must(cuStreamSynchronize(stream));
  EXPECT_EQ(download(buffer, 2), (std::vector<uint32_t>{pageable, 1}));
}

TEST_F(DriverTest, EvenSeedsLagAndOddSeedsRunAhead) {
  for (const uint32_t seed : {0, 1}) {
    restart("REPRISE_SIM_SEED", std::to_string(seed));
    const CUdeviceptr buffer = upload<uint32_t>({1});
    CUstream stream = newStream();
    uint32_t* result = pinnedWord(0);
    CUevent before = record(stream);
    must(cuMemcpyDtoHAsync(result, buffer, 4, stream));
    must(cuEventSynchronize(before));
    EXPECT_EQ(*result, seed);
  }
}

TEST_F(DriverTest, EventsCanBePolledAndTimed) {
  CUstream stream = newStream();
  CUevent start = record(stream);
  must(cuMemsetD8Async(allocate(1), 0, 1, stream));
  CUevent end = record(stream);
  float milliseconds = 0;
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cuEventQuery(end), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cuEventQuery(end), CUDA_SUCCESS);
  must(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_GT(milliseconds, 0);
}

TEST_F(DriverTest, GraphsReplayAcrossStreamsAndReadPinnedMemoryAnew) {
  const CUdeviceptr buffer = allocate(4);
  CUfunction increment = load(moduleWith(kIncrement));
  CUstream stream = newStream();
  CUstream side = newStream();
  uint32_t* word = pinnedWord(10);
  CUgraphExec graph = capture(stream, [&] {
    must(cuMemcpyHtoDAsync(buffer, word, 4, stream));
    must(cuStreamWaitEvent(side, record(stream), 0));
    must(launch(increment, {.threads = 1, .stream = side}, buffer));
    must(cuStreamWaitEvent(stream, record(side), 0));
    must(cuMemcpyDtoHAsync(word, buffer, 4, stream));
  });
  must(cuCtxSynchronize());
  EXPECT_EQ(*word, 10);
  for (int i = 0; i < 3; ++i) must(cuGraphLaunch(graph, stream));
  must(cuStreamSynchronize(stream));
  EXPECT_EQ(*word, 13);
}

TEST_F(DriverTest, ForbiddenCallsSpoilACapture) {
  CUdeviceptr buffer = allocate(4);
  CUstream stream = newStream();
  uint32_t pageable = 0;
  const std::function<CUresult()> calls[] = {
      [&] { return cuMemAlloc(&buffer, 4); },
      [&] { return cuMemFree(buffer); },
      [&] { return cuStreamSynchronize(stream); },
      [&] { return cuCtxSynchronize(); },
      [&] { return cuMemsetD8(buffer, 0, 4); },
      [&] { return cuMemcpyHtoDAsync(buffer, &pageable, 4, stream); },
  };
  CUgraph graph = nullptr;
  for (const auto& forbidden : calls) {
    must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_TRUE(faults(forbidden(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "during capture"));
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
  EXPECT_EQ(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

  CUstream side = newStream();
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  must(cuStreamWaitEvent(side, record(stream), 0));
  must(cuMemsetD8Async(buffer, 0, 4, side));
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

}  // namespace
}  // namespace reprise::simulator
