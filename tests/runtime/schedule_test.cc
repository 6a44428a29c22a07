#include "runtime/training/schedule.h"

#include "runtime/training/continuity.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

using runtime::Schedule;
using enum runtime::ScheduleShape;

std::vector<float> ratesOf(const Schedule& schedule, int64_t steps) {
  std::vector<float> rates(steps);
  for (int64_t done = 0; done < steps; ++done) rates[done] = schedule.rateAfter(done, 8);
  return rates;
}

TEST(Schedule, HasEachShape) {
  using Rates = std::vector<float>;
  EXPECT_EQ(ratesOf({}, 3), (Rates{8, 8, 8}));
  EXPECT_EQ(ratesOf({.warmup = 2, .total_steps = 5}, 5), (Rates{0, 4, 8, 8, 8}));
  EXPECT_EQ(ratesOf({.shape = kLinear, .warmup = 2, .total_steps = 6}, 7),
            (Rates{0, 4, 8, 6, 4, 2, 0}));
  EXPECT_EQ(ratesOf({.shape = kCosine, .final_rate = 4, .total_steps = 3}, 4), (Rates{8, 7, 5, 4}));
  EXPECT_EQ(ratesOf({.shape = kWsd, .warmup = 1, .decay = 0.5, .total_steps = 8}, 8),
            (Rates{0, 8, 8, 8, 8, 6, 4, 2}));
}

TEST(Schedule, RoundsFractionsUp) {
  EXPECT_EQ((Schedule{.warmup = 0.07, .total_steps = 100}).warmupSteps(), 7);
  EXPECT_EQ((Schedule{.warmup = 0.07, .total_steps = 101}).warmupSteps(), 8);
  EXPECT_TRUE(
      isBadInput(Schedule{.shape = kWsd, .warmup = 6, .decay = 5, .total_steps = 10}.check(),
                 {"--warmup of 6", "--decay of 5", "10 steps"}));
}

TEST(Schedule, ANewLengthIsAChangeUnlessPastRatesStay) {
  runtime::TrainingState saved;
  for (const auto shape : {kConstant, kLinear, kCosine, kWsd}) {
    for (const double warmup : {0.0, 3.0, 0.25}) {
      saved.settings.schedule = {.shape = shape, .warmup = warmup, .decay = 0.3, .total_steps = 12};
      for (saved.steps_done = 2; saved.steps_done <= 12; ++saved.steps_done) {
        runtime::TrainingState next = saved;
        next.settings.schedule.total_steps = 20;
        EXPECT_EQ(runtime::findChanges(saved, next).empty(),
                  ratesOf(saved.settings.schedule, saved.steps_done) ==
                      ratesOf(next.settings.schedule, saved.steps_done))
            << nameOf(shape) << " " << warmup << " " << saved.steps_done;
      }
    }
  }
}

}  // namespace
}  // namespace reprise::test
