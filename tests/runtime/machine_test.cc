#include "runtime/cpu/machine.h"

#include <algorithm>

#include "runtime/cpu/arena.h"
#include "runtime/cpu/features.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using runtime::availableCpus;
using runtime::availableMemoryBytes;

TEST(Machine, HeedsAnAncestorsLimits) {
  const ScratchFolder root;
  EXPECT_EQ(availableMemoryBytes(root.path()), std::nullopt);
  const int unlimited_cpus = availableCpus(root.path());
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\nSwapFree:   0 kB\n");
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(availableCpus(root.path()), unlimited_cpus);
  EXPECT_EQ(availableMemoryBytes(root.path()), 8000 * kKibibyte);

  root.write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/outer/memory.max", "4096\n");
  EXPECT_EQ(availableCpus(root.path()), 1);
  EXPECT_EQ(availableMemoryBytes(root.path()), 4096);
}

TEST(Machine, HeedsTheOlderHierarchy) {
  const ScratchFolder root;
  root.write("proc/meminfo", "MemAvailable: 8000 kB\nSwapFree: 1 kB\n");
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/job\n3:memory:/job\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(availableCpus(root.path()), 1);
  EXPECT_EQ(availableMemoryBytes(root.path()), 4096 + 1024);
}

TEST(Arena, IsZeroedAndAligned) {
  const runtime::Arena arena = must(runtime::Arena::allocate(3 * kMebibyte + 5));
  EXPECT_EQ(std::ranges::count(arena.bytes(), std::byte{0}), 3 * kMebibyte + 5);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(arena.bytes().data()) % format::kArenaAlignmentBytes, 0U);
}

TEST(Arena, RefusesMoreThanTheMachineHas) {
  EXPECT_TRUE(
      failsWith(runtime::Arena::allocate(int64_t{1} << 50).status(), 3, {"1.00 PiB", "--budget"}));
}

TEST(Features, NamesWhatTheCpuLacks) {
  schema::ProgramT program = toyProgram();
  program.target->architecture = "x86_64";
  program.target->features = {"avx2", "avx512f", "avx512vl"};
  const format::ProgramFile file = must(toFile(program));
  EXPECT_OK(runtime::checkTarget(file, {"x86_64", {"avx512vl", "avx512f", "avx2", "fma"}}));
  EXPECT_TRUE(isBadInput(runtime::checkTarget(file, {"x86_64", {"avx2"}}),
                         {"lacks: avx512f, avx512vl;", "--target cpu:x86-64-v3"}));
  EXPECT_TRUE(isBadInput(runtime::checkTarget(file, {"aarch64", {"neon"}}),
                         {"x86_64", "aarch64", "--target cpu"}));
}

#ifdef __x86_64__
TEST(Features, AgreeWithTheCompilersOwnCheck) {
  const auto has = [](std::string_view name) {
    return std::ranges::count(runtime::hostCpu().features, name) > 0;
  };
  EXPECT_TRUE(has("sse2"));
  EXPECT_EQ(has("fma"), __builtin_cpu_supports("fma") != 0);
  EXPECT_EQ(has("avx2"), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(has("bmi2"), __builtin_cpu_supports("bmi2") != 0);
  EXPECT_EQ(has("avx512f"), __builtin_cpu_supports("avx512f") != 0);
  EXPECT_EQ(has("avx512vl"), __builtin_cpu_supports("avx512vl") != 0);
  EXPECT_EQ(has("avx512bf16"), __builtin_cpu_supports("avx512bf16") != 0);
}
#endif

}  // namespace
}  // namespace reprise::test
