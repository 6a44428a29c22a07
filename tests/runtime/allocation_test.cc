// A step allocates nothing, on any thread.
#include <atomic>

#include "runtime/training/metrics.h"
#include "runtime/training/trainer.h"
#include "tests/runtime/toy_program.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these names belong to the C library and ASan.
#ifdef REPRISE_SANITIZE
extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) { ++allocations; }
#else
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}
void* calloc(size_t count, size_t bytes) noexcept {
  ++allocations;
  return __libc_calloc(count, bytes);
}
void* realloc(void* block, size_t bytes) noexcept {
  ++allocations;
  return __libc_realloc(block, bytes);
}
void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}
}
#endif
// NOLINTEND(readability-identifier-naming)

namespace reprise::test {
namespace {

void expectNoAllocation(runtime::Instance& instance, const runtime::Dataset& dataset) {
  const int64_t at_start = allocations;
  runtime::Trainer trainer = must(runtime::Trainer::create(instance, dataset, {}));
  const int64_t before = allocations;
  ASSERT_GT(before, at_start) << "the library's allocations are not being counted";
  for (int step = 0; step < 1000; ++step) {
    const runtime::MetricsLine line(
        {.step = step, .loss = must(trainer.step()), .validation_loss = 1});
  }
  EXPECT_EQ(allocations - before, 0);
}

// ASan allocates on each new thread as it starts, which may be late.
#ifdef REPRISE_SANITIZE
constexpr int kThreads = 1;
#else
constexpr int kThreads = 4;
#endif

TEST(Allocation, NoneInAThousandStepsOnTensors) {
  const ScratchFolder folder;
  const auto instance = instantiate(toyProgram(), kThreads);
  expectNoAllocation(*instance, *openRows(folder, *instance, 7));
}

TEST(Allocation, NoneInAThousandStepsOnText) {
  const ScratchFolder folder;
  const auto instance = instantiate(toyProgram(), kThreads);
  expectNoAllocation(*instance, *must(openData(*instance, folder.write("a.txt", "Some text."))));
}

TEST(Allocation, NoneInAThousandStepsOnExamples) {
  const ScratchFolder folder;
  const auto instance = instantiate(toyProgram(), kThreads);
  const auto path = folder.write("a.jsonl", R"({"text": "Some"} {"text": "text"})");
  expectNoAllocation(*instance, *must(openData(*instance, path)));
}

}  // namespace
}  // namespace reprise::test
