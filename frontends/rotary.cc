#include "frontends/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reprise {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// 0 up to `from`, and 1 from `to` on.
double ramp(double x, double from, double to) {
  if (from == to) return x > from ? 1 : 0;
  return std::clamp((x - from) / (to - from), 0.0, 1.0);
}

/// How much of the slowdown a pair takes, from 0 to 1.
struct SlowedShare {
  double operator()(const Rotary::Linear& /*linear*/) const { return 1; }

  double operator()(const Rotary::Llama3& llama3) const {
    double turns = static_cast<double>(llama3.original_positions) * frequency / kTurn;
    return 1 - ramp(turns, llama3.few_turns, llama3.many_turns);
  }

  double operator()(const Rotary::Yarn& yarn) const {
    auto pair_that_makes = [&](double turns) {
      double period = static_cast<double>(yarn.original_positions) / (turns * kTurn);
      return head_size / 2 * std::log(period) / std::log(theta);
    };
    double first = pair_that_makes(yarn.many_turns);
    double last = pair_that_makes(yarn.few_turns);
    if (yarn.truncates) {
      first = std::floor(first);
      last = std::ceil(last);
    }
    // The published models were trained with this upper limit, though it is not the last pair.
    return ramp(pair, std::max(first, 0.0), std::min(last, head_size - 1));
  }

  double theta;
  double head_size;
  double pair;
  double frequency = std::pow(theta, -2 * pair / head_size);
};

}  // namespace

std::vector<double> Rotary::frequencies(int64_t head_size) const {
  std::vector<double> result;
  for (int64_t pair = 0; pair < head_size / 2; ++pair) {
    SlowedShare share{theta, static_cast<double>(head_size), static_cast<double>(pair)};
    result.push_back(share.frequency * std::lerp(1.0, 1 / slowdown, std::visit(share, scaling)));
  }
  return result;
}

}  // namespace reprise
