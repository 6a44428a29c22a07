// Times two contenders in turns, so that a machine's drift falls on both.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"

namespace reprise::bench {

struct Contender {
  std::function<void()> run;
  /// What one run does, in FLOP or in bytes.
  double work = 0;
};

/// Sets the counters `ours` and `peer` to the median rates, and `ratio` to the median ratio of
/// neighbouring turns. Of several peers, the fastest counts. The ratio is also kept under `family`.
void race(benchmark::State& state, const std::string& family, const Contender& ours,
          const std::vector<Contender>& peers);

/// The ratios so far, by family.
const std::map<std::string, std::vector<double>>& ratios();

/// Registers a benchmark that calls `race`.
void addRace(const std::string& name, std::function<void(benchmark::State&)> body);

// Each registers the benchmarks of one file.
void addMatmulRaces();
void addAttentionRaces();
void addStreamingRaces();

}  // namespace reprise::bench
