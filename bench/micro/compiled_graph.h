// A small graph, compiled and loaded, with random inputs.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "bench/micro/race.h"
#include "runtime/execution/instance.h"

namespace reprise::bench {

/// The CPUs that the process may use.
int allThreads();

class CompiledGraph {
 public:
  /// Takes the text of a `test::Graph`. What its entry returns is stored as "result0", ...
  explicit CompiledGraph(const std::string& text, int threads = allThreads());

  std::span<float> floats(const std::string& variable) const;
  void run() const;
  /// The graph must outlive these. The latter two do only what a ceiling of the machine measures.
  Contender contender(double work) const;
  Contender arithmeticCeiling() const;
  Contender bandwidthCeiling() const;

 private:
  std::shared_ptr<runtime::ThreadPool> pool_;
  std::unique_ptr<runtime::Instance> instance_;
};

}  // namespace reprise::bench
