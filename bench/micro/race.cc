#include "bench/micro/race.h"

#include <algorithm>
#include <chrono>

namespace reprise::bench {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr int kTurns = 21;

std::map<std::string, std::vector<double>>& keptRatios() {
  static std::map<std::string, std::vector<double>> kept;
  return kept;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Returns the seconds of one run, having run at least once and for at least `least`.
double repeat(const Contender& contender, Clock::duration least) {
  const Clock::time_point start = Clock::now();
  int runs = 0;
  for (; runs == 0 || Clock::now() - start < least; ++runs) contender.run();
  return std::chrono::duration<double>(Clock::now() - start).count() / runs;
}

double takeTurn(const Contender& contender) {
  // The last contender's threads spin for some milliseconds before they sleep.
  repeat(contender, 15ms);
  return contender.work / repeat(contender, 20ms);
}

}  // namespace

void race(benchmark::State& state, const std::string& family, const Contender& ours,
          const std::vector<Contender>& peers) {
  std::vector<double> our_rates;
  std::vector<std::vector<double>> peer_rates(peers.size());
  while (state.KeepRunning()) {
    our_rates.push_back(takeTurn(ours));
    state.SetIterationTime(ours.work / our_rates.back());
    for (size_t i = 0; i < peers.size(); ++i) peer_rates[i].push_back(takeTurn(peers[i]));
  }
  const std::vector<double>& fastest = *std::ranges::max_element(peer_rates, {}, median);
  std::vector<double> each(fastest.size());
  std::ranges::transform(our_rates, fastest, each.begin(), std::divides());
  state.counters["ours"] = median(our_rates);
  state.counters["peer"] = median(fastest);
  state.counters["ratio"] = median(each);
  keptRatios()[family].push_back(median(each));
}

const std::map<std::string, std::vector<double>>& ratios() { return keptRatios(); }

void addRace(const std::string& name, std::function<void(benchmark::State&)> body) {
  benchmark::RegisterBenchmark(name.c_str(), std::move(body))
      ->Iterations(kTurns)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace reprise::bench
