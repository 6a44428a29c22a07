// Runs the benchmarks, and sums up each family of ratios. REPRISE_BENCH_TARGET names a target other
// than this machine.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

#include "bench/micro/race.h"

int main(int argc, char** argv) {
  using namespace reprise::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  addMatmulRaces();
  addAttentionRaces();
  addStreamingRaces();
  benchmark::RunSpecifiedBenchmarks();
  for (const auto& [family, values] : ratios()) {
    double logarithms = 0;
    for (const double value : values) logarithms += std::log(value);
    absl::FPrintF(stderr, "%s: %.3f in the geometric mean of %d, from %.3f to %.3f\n", family,
                  std::exp(logarithms / static_cast<double>(values.size())), values.size(),
                  std::ranges::min(values), std::ranges::max(values));
  }
}
