#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <array>
#include <barrier>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/cpu/float_mode.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using runtime::ThreadPool;
using Body = std::function<void(int64_t slot, int64_t begin, int64_t end)>;

void run(ThreadPool& pool, int64_t units, int64_t grain, Body body) {
  static std::array<std::byte, 64> workspace;
  const auto call_body = [](void* const* arguments, void* scratch, int64_t begin, int64_t end) {
    (*static_cast<Body*>(arguments[0]))(static_cast<std::byte*>(scratch) - workspace.data(), begin,
                                        end);
  };
  void* argument = &body;
  const runtime::KernelFloatMode float_mode;
  pool.run({call_body, &argument, workspace.data(), /*scratch_bytes=*/1, units, grain});
}

TEST(ThreadPool, RunsEachUnitOnceInASlotThatExists) {
  for (const int threads : {1, 2, 3, 8}) {
    const auto pool = must(ThreadPool::create(threads));
    for (int64_t units = 0; units < 200; ++units) {
      for (const int64_t grain : {1, 3, 64}) {
        std::vector<int> visits(units);
        run(*pool, units, grain, [&](int64_t slot, int64_t begin, int64_t end) {
          EXPECT_LT(slot, std::min<int64_t>(threads, units));
          EXPECT_GE(end - begin, std::min(grain, units));
          for (int64_t unit = begin; unit < end; ++unit) ++visits[unit];
        });
        ASSERT_EQ(visits, std::vector(units, 1));
      }
    }
  }
}

TEST(ThreadPool, ChunksStartLargeAndShrink) {
  std::mutex mutex;
  std::set<int64_t> ends;
  run(*must(ThreadPool::create(2)), 96, 4, [&](int64_t, int64_t, int64_t end) {
    const std::scoped_lock lock(mutex);
    ends.insert(end);
  });
  EXPECT_EQ(ends, (std::set<int64_t>{36, 72, 84, 96}));
}

TEST(ThreadPool, SleepsWhenIdleAndWakesEveryThreadInTheSameMode) {
  constexpr int kThreads = 4;
  // Threads inherit their creator's mode.
  std::fesetround(FE_UPWARD);
  const auto pool = must(ThreadPool::create(kThreads));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);

  volatile float tiny = 1e-30F;
  std::barrier everyone(kThreads);
  std::vector<float> underflows(kThreads, -1);
  std::vector<float> sums(kThreads);
  run(*pool, kThreads, 1, [&](int64_t slot, int64_t, int64_t) {
    everyone.arrive_and_wait();
    underflows[slot] = tiny * 1e-10F;
    sums[slot] = 1 + tiny;
  });
  EXPECT_EQ(underflows, std::vector(kThreads, 0.0F));
  EXPECT_EQ(sums, std::vector(kThreads, 1.0F));
  EXPECT_GT(tiny * 1e-10F, 0);
  EXPECT_GT(1 + tiny, 1);
  std::fesetround(FE_TONEAREST);
}

}  // namespace
}  // namespace reprise::test
