// What the runtime adds to each command.

#include "absl/strings/substitute.h"

#include "bench/micro/compiled_graph.h"
#include "runtime/cpu/thread_pool.h"
#include "tests/support/testing.h"

namespace reprise::bench {
namespace {

/// A chain of products of one element, each a command that one thread runs.
void runCommands(benchmark::State& state) {
  constexpr int kCommands = 1000;
  std::string text =
      "graph.variable buffer @a : [[1x1]] graph.entry @train { %x0 = graph.load @a : [[1x1]]\n";
  for (int i = 0; i < kCommands; ++i) {
    absl::SubstituteAndAppend(
        &text, "%x$1 = graph.matmul %x$0, %x0 : ([[1x1]], [[1x1]]) -> [[1x1]]\n", i, i + 1);
  }
  const CompiledGraph graph(absl::Substitute("$0 graph.return %x$1 : [[1x1]] }", text, kCommands));
  while (state.KeepRunningBatch(kCommands)) graph.run();
}

/// A kernel whose units each wait for all others, so that every thread must come and go.
void shareCommand(benchmark::State& state) {
  std::atomic<int64_t> awaited;
  const auto meet = [](void* const* arguments, void*, int64_t begin, int64_t end) {
    std::atomic<int64_t>& missing = *static_cast<std::atomic<int64_t>*>(arguments[0]);
    for (missing -= end - begin; missing > 0;) {
    }
  };
  const auto pool = test::must(runtime::ThreadPool::create(allThreads()));
  void* const argument = &awaited;
  while (state.KeepRunning()) {
    awaited = pool->threads();
    pool->run({.function = meet, .arguments = &argument, .units = pool->threads(), .grain = 1});
  }
}

BENCHMARK(runCommands)->Name("runtime/command")->UseRealTime();
BENCHMARK(shareCommand)->Name("runtime/shared_command")->UseRealTime();

}  // namespace
}  // namespace reprise::bench
