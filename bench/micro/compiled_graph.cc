#include "bench/micro/compiled_graph.h"

#include <algorithm>
#include <cstdlib>
#include <random>

#include "runtime/cpu/machine.h"
#include "runtime/cpu/probes.h"
#include "runtime/format/settings.h"
#include "tests/compiler/harness.h"
#include "tests/support/testing.h"

namespace reprise::bench {
namespace {

using test::must;

schema::ProgramT compile(const std::string& text) {
  const char* target = std::getenv("REPRISE_BENCH_TARGET");
  return test::Graph(text).storeResults().compile(
      CompileOptions{.target = target != nullptr ? target : "cpu", .max_threads = allThreads()});
}

Contender contenderOf(runtime::ThreadPool& pool, const runtime::Probe& probe) {
  return {.run = [&pool, probe] { probe.run(pool); }, .work = probe.work};
}

}  // namespace

int allThreads() { return runtime::availableCpus("/", {}); }

CompiledGraph::CompiledGraph(const std::string& text, int threads)
    : pool_(must(runtime::ThreadPool::create(threads))) {
  auto file = must(format::ProgramFile::parse(format::serializeProgram(compile(text)), "bench"));
  instance_ = must(
      runtime::Instance::create(must(runtime::Program::load(std::move(file))), {.pool = pool_}));
  std::seed_seq seed{1};
  std::minstd_rand random(seed);
  for (const schema::Variable* variable : *instance_->program().description().variables()) {
    if (variable->element_type() != schema::ElementType::F32) continue;
    std::ranges::generate(floats(variable->name()->str()),
                          [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  }
}

std::span<float> CompiledGraph::floats(const std::string& variable) const {
  return instance_->find<float>(variable);
}

void CompiledGraph::run() const {
  if (const absl::Status status = instance_->run(format::kTrainEntry); !status.ok()) {
    throw std::runtime_error(status.ToString());
  }
}

Contender CompiledGraph::contender(double work) const {
  return {.run = [this] { run(); }, .work = work};
}

Contender CompiledGraph::arithmeticCeiling() const {
  const schema::Target& target = *instance_->program().description().target();
  return contenderOf(*pool_, runtime::Probe::ofArithmetic(target, pool_->threads()));
}

Contender CompiledGraph::bandwidthCeiling() const {
  return contenderOf(*pool_, runtime::Probe::ofBandwidth(instance_->arena()));
}

}  // namespace reprise::bench
