// Plants each kind of fault in a kernel, and sees it caught.

#include "tests/cuda/simulator/tests/harness.h"

namespace reprise::simulator {
namespace {

constexpr CUresult kBadPtx = CUDA_ERROR_INVALID_PTX;
constexpr CUresult kIllegal = CUDA_ERROR_ILLEGAL_ADDRESS;
constexpr CUresult kMisaligned = CUDA_ERROR_MISALIGNED_ADDRESS;
constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;

struct Plant {
  const char* body;
  CUresult code;
  const char* cause;
};

// Two warps run each, on a buffer of 512 bytes whose first half is written.
constexpr Plant kPlants[] = {
    {"frobnicate.b32 %r0;", kBadPtx, "line 13: unknown instruction 'frobnicate.b32'"},
    {"prmt.b32.f4e %r0, 1, 2, 3;", kBadPtx, "the modifier .f4e"},
    {"add.s32 %r0, %r1;", kBadPtx, "too few operands"},
    {"mov.b32 %r0, %r16;", kBadPtx, "unknown name '%r16'"},
    {"bra NOWHERE;", kBadPtx, "unknown label"},
    {"mov.b32 %r0, {1, 2;", kBadPtx, "expected '}'"},

    {"ld.global.b32 %r0, [%word+-4];", kIllegal, "out-of-bounds read"},
    {"st.global.b32 [%word+260], %t;", kIllegal, "out-of-bounds write"},
    {"st.shared.b32 [tile+4096], 0;", kIllegal, "shared memory at byte 4096"},
    {"cvta.shared.u64 %d0, tile; ld.b32 %r0, [%d0+8192];", kIllegal, "shared memory at byte 8192"},
    {".local .b32 stack[2]; st.local.b32 [stack+8], 0;", kIllegal, "local memory"},
    {"ld.param.b32 %r0, [parameter+8];", kIllegal, "parameters"},
    {"ld.global.b64 %d0, [%word];", kMisaligned, "misaligned"},
    {"st.shared.v4.b32 [tile+8], {0, 0, 0, 0};", kMisaligned, "misaligned"},
    {".local .b32 stack[2]; st.local.b32 [stack+2], 0;", kMisaligned, "misaligned"},

    {"ld.global.b32 %r0, [%word+4];", kFailed, "unwritten global memory"},
    {"ld.shared.b32 %r0, [tile];", kFailed, "unwritten shared memory"},
    {"st.shared.b16 [tile], 0; bar.sync 0; ld.shared.b32 %r0, [tile];", kFailed,
     "unwritten shared"},
    {"st.shared.b32 [tile], %t;", kFailed, "race"},

    {"setp.lt.u32 %p0, %t, 5; @%p0 bra SKIP; bar.sync 0; SKIP:", kFailed, "divergent barrier"},
    {"setp.lt.u32 %p0, %t, 5; @%p0 bar.sync 0;", kFailed, "divergent barrier"},
    {"setp.lt.u32 %p0, %t, 32; @%p0 bra OTHER; bar.sync 0; ret; OTHER: bar.sync 0;", kFailed,
     "divergent barrier"},
    {"shfl.sync.bfly.b32 %r0, %t, 1, 31, 0xffff;", kFailed, "leaves out the lane"},
    {"setp.lt.u32 %p0, %t, 16; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", kFailed,
     "bad member mask"},
    {"setp.lt.u32 %p0, %t, 16; @%p0 shfl.sync.bfly.b32 %r0, %t, 16, 31, 0xffff;", kFailed,
     "reads lane 16"},
    {"setp.eq.u32 %p0, %t, 3; @%p0 ret; shfl.sync.idx.b32 %r0, %t, 3, 31, -1;", kFailed,
     "reads lane 3"},
    {"trap;", kFailed, "trap"},
};

/// Code that is right with `cure` between its halves, and a race with only `placebo`.
struct Race {
  const char* before;
  const char* cure;
  const char* placebo;
  const char* after;
};

// A thread's own word is at %r0, its neighbour's at %r1, and one of the other warp's at %r2.
constexpr const char* kWords = R"(mad.lo.u32 %r0, %t, 4, %tile; xor.b32 %r1, %r0, 4;
    xor.b32 %r2, %r0, 128; and.b32 %r3, %t, 30; shl.b32 %r3, 3, %r3;)";
constexpr const char* kWrite = "st.shared.b32 [%r0], %t;";
constexpr const char* kCopy = "cp.async.ca.shared.global [%r0], [%word], 4; cp.async.commit_group;";
constexpr const char* kBlock = "bar.sync 0;";
constexpr const char* kWarp = "bar.warp.sync -1;";

constexpr Race kRaces[] = {
    {"st.shared.b32 [%r0], 0; bar.sync 0; st.shared.b32 [%r0], %t;", kBlock, kWarp,
     "ld.shared.b32 %r4, [%r2];"},
    {kWrite, kWarp, "shfl.sync.bfly.b32 %r4, %t, 1, 31, -1;", "ld.shared.b32 %r4, [%r1];"},
    {kWrite, "bar.warp.sync %r3;", "bar.warp.sync %r3; xor.b32 %r1, %r1, 8;",
     "ld.shared.b32 %r4, [%r1];"},
    {kWrite, kBlock, kWarp, "st.shared.b32 [%r2], %t;"},
    {"st.shared.b32 [%r0], 0; bar.sync 0; ld.shared.b32 %r4, [%r2];", kBlock, kWarp, kWrite},
    {"st.shared.b32 [%r0], 0; bar.sync 0; ld.shared.b32 %r4, [%r1];", kWarp, "", kWrite},
    {kCopy, "cp.async.wait_group 0;", "cp.async.wait_group 1; bar.sync 0;",
     "ld.shared.b32 %r4, [%r0];"},
    {kCopy, "cp.async.wait_all; bar.warp.sync -1;", "bar.warp.sync -1; cp.async.wait_all;",
     "ld.shared.b32 %r4, [%r1];"},
    {"st.shared.b32 [%r0], 0; bar.sync 0; ld.shared.b32 %r4, [%r2];", kBlock, kWarp, kCopy},
};

class FaultTest : public SimulatorTest {
 protected:
  CUresult runAfresh(const std::string& body, const char* seed = "0") {
    restart("REPRISE_SIM_SEED", seed);
    const CUdeviceptr buffer = allocate(512);
    must(cuMemsetD8(buffer, 0, 256));
    return run(body, buffer, {.threads = 64});
  }
};

TEST_F(FaultTest, CatchesWhatIsPlanted) {
  for (const auto& [body, code, cause] : kPlants) {
    EXPECT_TRUE(faults(runAfresh(body), code, cause)) << body;
  }
}

TEST_F(FaultTest, FindsRacesInAnyOrderOfWarps) {
  for (const auto& [before, cure, placebo, after] : kRaces) {
    const std::string start = std::string(kWords) + before;
    for (const char* seed : {"0", "1", "2", "3"}) {
      EXPECT_EQ(runAfresh(start + cure + after, seed), CUDA_SUCCESS) << before << cure << after;
      EXPECT_TRUE(faults(runAfresh(start + placebo + after, seed), kFailed, "shared-memory race"))
          << before << placebo << after;
    }
  }
}

TEST_F(FaultTest, AllowsWholeWarpsToExitBeforeABarrier) {
  EXPECT_EQ(runAfresh("setp.lt.u32 %p0, %t, 32; @%p0 ret; bar.sync 0;"), CUDA_SUCCESS);
}

TEST_F(FaultTest, SharedMemoryDoesNotOutliveItsBlock) {
  EXPECT_TRUE(faults(run("ld.global.b32 %r0, [%buffer]; setp.eq.u32 %p0, %r0, 0;"
                         "@%p0 st.shared.b32 [tile], 0; ld.shared.b32 %r0, [tile];"
                         "st.global.b32 [%buffer], 1;",
                         upload<uint32_t>({0}), {.threads = 1, .blocks = 2}),
                     kFailed, "unwritten shared"));
}

TEST_F(FaultTest, SaysWhereAndSticks) {
  const CUresult result =
      run("mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 64, %t;\n"
          "setp.eq.u32 %p0, %r0, 170; @%p0 trap;",
          0, {.threads = 64, .blocks = 4});
  EXPECT_TRUE(faults(result, kFailed,
                     "kernel test, PTX line " + std::to_string(kBodyLine + 1) +
                         ", block (2, 0, 0), thread (42, 0, 0): trap"));
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 4), kFailed);
}

TEST_F(FaultTest, EnforcesLaunchLimits) {
  const auto refused = [](CUresult result) {
    return faults(result, CUDA_ERROR_INVALID_VALUE, "launch limits exceeded");
  };
  constexpr CUdeviceptr kNull = 0;
  constexpr unsigned kStaticBytes = 4096;
  CUfunction function = load(moduleWith("st.shared.b32 [dynamic+60000], 0;"));
  EXPECT_TRUE(refused(launch(function, {.threads = 1025}, kNull)));
  EXPECT_TRUE(refused(launch(function, {.blocks = 0}, kNull)));
  EXPECT_TRUE(refused(launch(function, {.shared_bytes = (48 << 10) - kStaticBytes + 1}, kNull)));

  constexpr auto kOptIn = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  EXPECT_TRUE(refused(cuFuncSetAttribute(function, kOptIn, (227 << 10) - kStaticBytes + 1)));
  must(cuFuncSetAttribute(function, kOptIn, (227 << 10) - kStaticBytes));
  must(launch(function, {.shared_bytes = 60004}, kNull));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);

  function = load(".version 8.0 .target sm_80 .address_size 64 .entry test() .maxntid 64 { ret; }");
  EXPECT_TRUE(refused(launch(function, {.threads = 65}, kNull)));
}

}  // namespace
}  // namespace reprise::simulator
