#include <array>
#include <cmath>

#include "runtime/inference/evaluator.h"
#include "runtime/inference/generator.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using Shares = std::array<double, 4>;

void expectShares(const runtime::Sampling& sampling, const Shares& expected) {
  constexpr int kDraws = 4000;
  Shares shares = {};
  for (int draw = 0; draw < kDraws; ++draw) {
    std::array logits = {std::log(2.0F), std::log(4.0F), 0.0F, std::log(3.0F)};
    shares.at(runtime::chooseToken(logits, sampling, draw)) += 1.0 / kDraws;
  }
  for (size_t token = 0; token < shares.size(); ++token) {
    // Four standard deviations, which is nothing for a token that must never be drawn.
    const double p = expected[token];
    EXPECT_NEAR(shares[token], p, 4 * std::sqrt(p * (1 - p) / kDraws) + 1e-9) << token;
  }
}

TEST(Sampler, DrawsFromWhatTheOptionsLeave) {
  expectShares({}, {0, 1, 0, 0});
  expectShares({.temperature = 1}, {0.2, 0.4, 0.1, 0.3});
  expectShares({.temperature = 0.5, .seed = 1}, {4 / 30.0, 16 / 30.0, 1 / 30.0, 9 / 30.0});
  expectShares({.temperature = 1e-44F}, {0, 1, 0, 0});
  expectShares({.temperature = 1, .top_k = 3}, {2 / 9.0, 4 / 9.0, 0, 3 / 9.0});
  expectShares({.temperature = 1, .top_k = 9}, {0.2, 0.4, 0.1, 0.3});
  expectShares({.temperature = 1, .top_p = 0.69}, {0, 4 / 7.0, 0, 3 / 7.0});
  expectShares({.temperature = 1, .top_p = 0.71}, {2 / 9.0, 4 / 9.0, 0, 3 / 9.0});
  expectShares({.temperature = 1, .top_k = 2, .top_p = 0.5}, {0, 1, 0, 0});
  expectShares({.temperature = 1, .top_p = 0}, {0, 1, 0, 0});
}

TEST(Inference, NeedsItsEntryPoints) {
  const ScratchFolder folder;
  const auto instance = instantiate(toyProgram());
  EXPECT_TRUE(isBadInput(runtime::Generator::create(*instance), {"cannot generate", "decoder"}));
  EXPECT_TRUE(isBadInput(runtime::Evaluator::create(*instance, *openRows(folder, *instance, 1)),
                         {"'eval'", "compile"}));
}

}  // namespace
}  // namespace reprise::test
