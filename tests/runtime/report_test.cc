#include "runtime/format/report.h"

#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

void addRecomputation(schema::SummaryT& summary, std::string name, uint32_t count, double seconds) {
  summary.recomputations.push_back(std::make_unique<schema::RecomputationT>(schema::RecomputationT{
      .name = std::move(name), .count = count, .predicted_seconds = seconds}));
}

TEST(Report, SpellsThePlan) {
  schema::SummaryT summary;
  summary.options = "--batch 2";
  summary.parameters = 124'439'808;
  summary.min_budget_bytes = 1500 * kMebibyte + 1;
  summary.step_seconds = 12.5;
  summary.recompute_overhead = 0.042;
  for (const auto& [name, mebibytes] :
       {std::pair{"weights", 1536U}, {"none", 0}, {"reserve", 512}}) {
    summary.memory.push_back(std::make_unique<schema::MemoryUseT>(
        schema::MemoryUseT{.name = name, .bytes = uint64_t{mebibytes} * kMebibyte}));
  }
  addRecomputation(summary, "gelu", 12, 0.02);
  addRecomputation(summary, "mlp.up", 3, 0.48);
  EXPECT_EQ(format::formatSummary(summary, 2 * kGibibyte, 3 * kGibibyte),
            "Options          --batch 2\n"
            "Parameters       124,439,808\n"
            "Peak memory      2.00 GiB of a budget of 3.00 GiB\n"
            "  weights                                1.50 GiB     75.0%\n"
            "  reserve                                 512 MiB     25.0%\n"
            "Recomputed       15 kernels, which adds 4.2% to the step\n"
            "  mlp.up                                      3 x  480.0 ms\n"
            "  gelu                                       12 x   20.0 ms\n"
            "Step time        12.50 s, predicted\n"
            "Smallest budget  1.46 GiB (--budget 1501MiB)\n");
}

TEST(Report, FoldsALongListOfRecomputations) {
  schema::SummaryT summary;
  EXPECT_TRUE(mentions(format::formatSummary(summary, 1, 0), {"no budget", "nothing"}));
  for (int kind = 1; kind <= 14; ++kind) addRecomputation(summary, "kind", 5, kind);
  EXPECT_TRUE(mentions(format::formatSummary(summary, 1, 0), {"others", "10 x    3.00 s"}));
}

}  // namespace
}  // namespace reprise::test
