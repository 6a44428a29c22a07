#include "runtime/format/partition.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "runtime/weights/part.h"
#include "runtime/weights/stored_weights.h"
#include "tests/runtime/seeded_weights.h"
#include "tests/runtime/thread_ranks.h"

namespace reprise::test {
namespace {

using enum schema::MeshAxes;
using enum schema::VariableKind;
using format::Partition;

constexpr int64_t kPadding = -1;

struct Case {
  format::Mesh mesh;
  std::vector<int64_t> shape;
  std::vector<schema::Cut> cuts;
};

Case randomCase(std::mt19937& random) {
  const auto up_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
  Case drawn{.mesh = {up_to(2), up_to(4), up_to(3)}, .shape = std::vector<int64_t>(up_to(3))};
  for (int64_t& extent : drawn.shape) extent = up_to(9);
  if (up_to(4) > 1) {
    drawn.cuts.emplace_back(up_to(drawn.shape.size()) - 1, up_to(3), Tensor);
    drawn.shape[drawn.cuts[0].axis()] *= drawn.cuts[0].runs();
  }
  if (up_to(4) > 1) drawn.cuts.emplace_back(0, 1, up_to(4) > 1 ? Shard : Shard | Replica);
  return drawn;
}

int64_t product(std::span<const int64_t> shape) { return *tensorBytes(shape, 1); }

/// Each element's index in the whole, by cutting a tensor of those as program.fbs says.
std::vector<int64_t> indexesHeldBy(int rank, const Case& drawn) {
  std::vector<int64_t> shape = drawn.shape;
  std::vector<int64_t> held(product(shape));
  std::iota(held.begin(), held.end(), 0);
  for (const schema::Cut& cut : drawn.cuts) {
    const auto across = static_cast<format::Axes>(cut.across());
    const int64_t extent = shape[cut.axis()];
    const int64_t run = extent / cut.runs();
    int64_t padded = run;
    while (padded % drawn.mesh.size(across) != 0) ++padded;
    const int64_t share = padded / drawn.mesh.size(across);
    const int64_t inner = product(std::span(shape).subspan(cut.axis() + 1));
    std::vector<int64_t> kept;
    for (int64_t at = 0; at < std::ssize(held) / extent * cut.runs() * share; ++at) {
      const int64_t outer = at / inner / (share * cut.runs());
      const int64_t along = at / inner % (share * cut.runs());
      const int64_t in_run = drawn.mesh.indexOf(rank, across) * share + along % share;
      const int64_t source = (outer * extent + along / share * run + in_run) * inner + at % inner;
      kept.push_back(in_run < run ? held[source] : kPadding);
    }
    held = kept;
    shape[cut.axis()] = share * cut.runs();
  }
  return held;
}

template <typename Element>
std::vector<Element> partOf(std::span<const Element> whole, int rank, const Case& drawn) {
  std::vector<Element> part;
  for (const int64_t index : indexesHeldBy(rank, drawn)) {
    part.push_back(index == kPadding ? 0 : whole[index]);
  }
  return part;
}

TEST(Partition, MapsEveryElementBothWays) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const Case drawn = randomCase(random);
    const Partition partition = Partition::create(drawn.shape, drawn.cuts, drawn.mesh).value();
    std::vector<std::vector<int64_t>> held;
    int64_t saved_elements = 0;
    for (int rank = 0; rank < drawn.mesh.size(); ++rank) {
      const std::vector<int64_t>& own = held.emplace_back(indexesHeldBy(rank, drawn));
      ASSERT_EQ(product(partition.partShape()), std::ssize(own));
      for (int64_t at = 0; at < std::ssize(own); ++at) {
        const auto [elements, first] = partition.stretchAt(rank, at);
        ASSERT_EQ(own[at], first.value_or(kPadding));
        ASSERT_GT(elements, 0);
        ASSERT_EQ(own.at(at + elements - 1), first ? *first + elements - 1 : kPadding);
        saved_elements += first && partition.isFirstHolder(rank) ? 1 : 0;
      }
    }
    ASSERT_EQ(saved_elements, product(drawn.shape));
    for (int64_t index = 0; index < product(drawn.shape); ++index) {
      const auto [elements, rank, first] = partition.placeOf(index);
      ASSERT_TRUE(partition.isFirstHolder(rank));
      ASSERT_EQ(held.at(rank).at(first), index);
      ASSERT_GT(elements, 0);
      ASSERT_EQ(held[rank].at(first + elements - 1), index + elements - 1);
    }
  }
}

TEST(Partition, RefusesCutsThatDoNotFit) {
  const format::Mesh mesh = {1, 2, 2};
  EXPECT_FALSE(Partition::create({6}, {{1, 1, Tensor}}, mesh));
  EXPECT_FALSE(Partition::create({6}, {{0, 0, Tensor}}, mesh));
  EXPECT_FALSE(Partition::create({6}, {{0, 4, Tensor}}, mesh));
  EXPECT_FALSE(Partition::create({6, 6}, {{0, 1, Tensor}, {1, 1, Tensor}}, mesh));
  EXPECT_FALSE(Partition::create({INT64_MAX}, {{0, 1, Shard}}, mesh));
}

TEST(Partition, ReachesPastTwoBillionElements) {
  const auto partition = Partition::create({100'001, 100'000}, {{0, 1, Shard}}, {1, 2, 1}).value();
  EXPECT_EQ(partition.stretchAt(1, 4'999'999'999).first_in_whole, 10'000'099'999);
  EXPECT_EQ(partition.stretchAt(1, 5'000'000'000).first_in_whole, std::nullopt);
  EXPECT_EQ(partition.placeOf(10'000'099'999).first_in_part, 4'999'999'999);
}

/// Has the weights "drawn" in f32 and "narrow" in bf16, and "ones", which is constant.
schema::ProgramT programOf(const Case& drawn) {
  schema::ProgramT program = programForMesh(drawn.mesh);
  addCutVariable(program, "drawn", Parameter, drawn.shape, drawn.cuts);
  addCutVariable(program, "narrow", Parameter, drawn.shape, drawn.cuts, schema::ElementType::BF16);
  addCutVariable(program, "ones", Parameter, drawn.shape, drawn.cuts).initializer =
      schema::InitializerKind::Constant;
  return program;
}

void expectPartsOfOneRank(const Case& drawn,
                          const std::function<absl::Status(runtime::Instance&)>& load) {
  const schema::ProgramT whole_program = programOf({.shape = drawn.shape});
  const RankOutcome whole = runOnRanks(whole_program, load).front();
  const schema::ProgramT program = programOf(drawn);
  for (int rank = 0; const RankOutcome& outcome : runOnRanks(program, load)) {
    ASSERT_OK(outcome.status);
    const auto expect = [&]<typename Bits>(size_t index, Bits) {
      const auto all = runtime::viewAs<Bits>(bytesIn(whole, *whole_program.variables[index]));
      const auto own = runtime::viewAs<Bits>(bytesIn(outcome, *program.variables[index]));
      EXPECT_TRUE(std::ranges::equal(own, partOf(all, rank, drawn))) << index << " of " << rank;
    };
    expect(0, uint32_t{});
    expect(1, uint16_t{});
    expect(2, uint32_t{});
    ++rank;
  }
}

TEST(Parts, AreInitializedAndLoadedAsOneRankHoldsThem) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  const ScratchFolder folder;
  for (int trial = 0; trial < 30; ++trial) {
    SCOPED_TRACE(trial);
    const Case drawn = randomCase(random);
    expectPartsOfOneRank(drawn, [](auto& instance) { return initializeWeights(instance, 7); });

    std::vector<double> doubles(product(drawn.shape));
    std::iota(doubles.begin(), doubles.end(), 1.0 / 3);
    std::vector<uint16_t> halves(doubles.size());
    std::iota(halves.begin(), halves.end(), 0x3C00);
    folder.write("model.safetensors",
                 safetensorsBytes({{"drawn", DType::kF16, drawn.shape, halves},
                                   {"narrow", DType::kF64, drawn.shape, doubles},
                                   {"ones", DType::kBF16, drawn.shape, halves}}));
    expectPartsOfOneRank(drawn, [&](runtime::Instance& instance) {
      ASSIGN_OR_RETURN(const auto weights,
                       runtime::StoredWeights::find(instance.program(), folder.path()));
      return weights.loadInto(instance, 0);
    });
  }
}

TEST(Parts, AreReadAloneButForSmallGaps) {
  struct Reads {
    int64_t calls = 0;
    int64_t elements = 0;
  };
  const auto count_reads = [](std::vector<int64_t> shape, uint32_t axis) {
    schema::ProgramT program = programForMesh({1, 1, 2});
    addCutVariable(program, "w", Parameter, std::move(shape), {{axis, 1, Tensor}});
    std::array<Reads, 2> reads;
    runOnRanks(program, [&](runtime::Instance& instance) {
      const auto read = [&](int64_t, std::span<std::byte> elements) {
        ++reads[instance.peers().rank()].calls;
        reads[instance.peers().rank()].elements += elements.size() / sizeof(float);
        return absl::OkStatus();
      };
      return fillPart(instance, *instance.program().file().findVariable("w"), read,
                      runtime::kFileGapElements);
    });
    return reads[1];
  };
  EXPECT_EQ(count_reads({101, 8}, 0).elements, 50 * 8);
  EXPECT_EQ(count_reads({10, 4096}, 1).elements, 10 * 2048);
  EXPECT_EQ(count_reads({80, 8}, 1).calls, 1);
}

}  // namespace
}  // namespace reprise::test
