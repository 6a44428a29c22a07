#include "compiler/tuner/remedies.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>

#include "compiler/option_limits.h"
#include "compiler/tuner/layouts.h"
#include "compiler/tuner/sorting.h"
#include "compiler/tuner/threads.h"
#include "support/status.h"

namespace reprise::tuner {
namespace {

constexpr int64_t kLoraRank = 8;
/// More ranks are sought up to this many times those that the weights alone call for.
constexpr int kMaxRankFactor = 16;

using Edit = std::function<Setup(const Setup&)>;

/// One kind of change, in ever stronger degrees.
struct Change {
  std::string name;
  std::vector<Edit> degrees;
  /// Whether it is part of the last resort, which is all that one device can do.
  bool is_local = true;
};

Change smallerBatches(const Shape& shape) {
  Change change{"smaller batch"};
  std::vector<int64_t> factors = divisorsOf(shape.rows);
  for (const int64_t factor : std::span(factors).subspan(1)) {
    if (shape.micro_steps * factor > kMaxMicroSteps) break;
    change.degrees.emplace_back([=](const Setup& setup) {
      return setup.withBatch(shape.rows / factor).withMicroSteps(shape.micro_steps * factor);
    });
  }
  return change;
}

/// Shards over more ranks, which take over micro-steps where there are enough.
Change moreRanks(const Trial& trial, int64_t budget_bytes) {
  const Shape& shape = trial.shape();
  Change change{.name = "more ranks", .is_local = false};
  const int data_ranks = shape.mesh.size(format::kDataAxes);
  const int64_t room_bytes = budget_bytes - trial.step().reserveBytes();
  if (room_bytes <= 0) return change;
  const int64_t least_shards = trial.stateBytes() / shape.mesh.tensor_parts / room_bytes;
  // Replicas become shards before any rank is added.
  for (int64_t factor = shape.mesh.replicas > 1 ? 1 : 2;
       factor * shape.mesh.size() <= format::kMaxRanks &&
       factor * data_ranks <= kMaxRankFactor * std::max<int64_t>(least_shards, data_ranks);
       factor *= 2) {
    if (factor * data_ranks <= least_shards) continue;
    const format::Mesh mesh = {.shards = static_cast<int>(factor * data_ranks),
                               .tensor_parts = shape.mesh.tensor_parts};
    const int64_t micro_steps = shape.micro_steps / std::gcd(shape.micro_steps, factor);
    change.degrees.emplace_back([=](const Setup& setup) {
      return setup.withLayout(mesh, shape.splits_sequence).withMicroSteps(micro_steps);
    });
  }
  return change;
}

/// Those that leave the mathematics alone come first.
std::vector<Change> listChanges(Trial& trial, int64_t budget_bytes) {
  const CompileOptions& options = trial.step().options();
  const schema::ProgramT& program = trial.plain();
  StepSolver& solver = trial.step().solver();
  std::vector<Change> changes;
  if (program.context_tokens > 0 && solver.arenaBytes({}) == solver.leastArenaBytes()) {
    changes.push_back({"no generation", {&Setup::withoutGeneration}});
  }
  changes.push_back(smallerBatches(trial.shape()));
  changes.push_back(moreRanks(trial, budget_bytes));
  if (program.summary->frozen_parameters > 0 && options.frozen_precision != "bf16") {
    changes.push_back({"frozen weights in bf16", {&Setup::withFrozenBf16}});
  }
  if (options.precision != "bf16") changes.push_back({"bf16", {&Setup::withBf16}});
  if (options.clip_norm > 0 && options.micro_steps == 1) {
    changes.push_back({"no clipping", {&Setup::withoutClipping}});
  }
  if (!program.adapter && options.freeze.empty()) {
    changes.push_back({"LoRA", {[](const Setup& setup) { return setup.withLora(kLoraRank); }}});
  }
  std::erase_if(changes, [](const Change& change) { return change.degrees.empty(); });
  return changes;
}

/// The least degree that fits, or else the strongest. Absent if the model cannot be changed so.
absl::StatusOr<std::optional<Outcome>> apply(const Change& change, const Setup& setup,
                                             int64_t budget_bytes) {
  std::optional<Trial> chosen;
  size_t low = 0;
  size_t high = change.degrees.size();
  // The weakest and the strongest degrees are the likeliest answers.
  for (int round = 0; low < high; ++round) {
    const size_t degree = round == 0 ? low : round == 1 ? high - 1 : (low + high) / 2;
    absl::StatusOr<Trial> trial = Trial::of(change.degrees[degree](setup));
    if (isDeclined(trial.status())) break;
    RETURN_IF_ERROR(trial.status());
    const bool fits = trial->leastBytes() <= budget_bytes && trial->floorBytes() <= budget_bytes;
    if (fits || high == change.degrees.size()) chosen = *std::move(trial);
    if (fits) {
      high = degree;
    } else {
      low = degree + 1;
    }
  }
  if (!chosen) return std::nullopt;
  return chosen->outcome(budget_bytes);
}

/// Adds the outcomes to `remedies`, and returns the changes that were possible but not enough.
absl::StatusOr<std::vector<Change>> tryAll(const std::vector<Change>& changes, const Trial& trial,
                                           int64_t budget_bytes, std::vector<Remedy>& remedies) {
  std::vector<std::optional<Outcome>> outcomes(changes.size());
  RETURN_IF_ERROR(runInParallel(trial.step().options().threads, changes.size(), [&](size_t id) {
    ASSIGN_OR_RETURN(outcomes[id], apply(changes[id], trial.setup(), budget_bytes));
    return absl::OkStatus();
  }));
  std::vector<Change> insufficient;
  for (size_t id = 0; id < changes.size(); ++id) {
    if (!outcomes[id]) continue;
    remedies.push_back({changes[id].name, *outcomes[id]});
    if (!outcomes[id]->figures) insufficient.push_back(changes[id]);
  }
  return insufficient;
}

/// `first` in each of its degrees, with the strongest of `second`.
Change combine(const Change& first, const Change& second) {
  Change both{first.name + " + " + second.name};
  for (const Edit& degree : first.degrees) {
    both.degrees.emplace_back([degree, other = second.degrees.back()](const Setup& setup) {
      return other(degree(setup));
    });
  }
  return both;
}

}  // namespace

absl::StatusOr<std::vector<Remedy>> findRemedies(Trial& trial, int64_t budget_bytes) {
  std::vector<Remedy> remedies;
  ASSIGN_OR_RETURN(std::vector<Change> left,
                   tryAll(listChanges(trial, budget_bytes), trial, budget_bytes, remedies));

  // bf16 goes well with any other change, and under LoRA it halves the weights too.
  std::vector<Change> pairs;
  if (const auto bf16 = std::ranges::find(left, "bf16", &Change::name); bf16 != left.end()) {
    for (const Change& change : left) {
      if (&change != &*bf16) pairs.push_back(combine(change, *bf16));
    }
  }
  const auto fits = [](const Remedy& remedy) { return remedy.outcome.figures.has_value(); };
  std::vector<Remedy> paired;
  RETURN_IF_ERROR(tryAll(pairs, trial, budget_bytes, paired).status());
  std::ranges::copy_if(paired, std::back_inserter(remedies), fits);

  std::erase_if(left, [](const Change& change) { return !change.is_local; });
  if (std::ranges::none_of(remedies, fits) && left.size() > 1) {
    const Change all = std::accumulate(left.begin() + 1, left.end(), left.front(), combine);
    RETURN_IF_ERROR(tryAll({all}, trial, budget_bytes, remedies).status());
  }
  return sortedBy(std::move(remedies), std::not_fn(fits));
}

}  // namespace reprise::tuner
