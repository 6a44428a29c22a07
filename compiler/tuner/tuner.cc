#include "compiler/tuner/tuner.h"

#include <algorithm>

#include "compiler/tuner/threads.h"
#include "runtime/format/program_file.h"
#include "support/byte_size.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::tuner {
namespace {

std::string describeMachine(const Trial& trial) {
  const CompileOptions& options = trial.step().options();
  const schema::TargetT& target = *trial.plain().target;
  if (target.architecture != format::kCudaArchitecture) {
    return target.name + ", " + formatCount(options.threads, "thread");
  }
  if (!options.device.empty()) return options.device;
  return target.card->name + ", standing in for " + target.name + " and later";
}

/// The manual policy that the command line names, or else the config.
absl::StatusOr<std::optional<Policy>> findUsersPolicy(const Trial& trial) {
  const std::string name = trial.setup().overrides().recompute.value_or(
      trial.step().origin().defaults.recompute.value_or("auto"));
  ASSIGN_OR_RETURN(const Policy policy, Policy::parse(name));
  return policy.isAuto() ? std::nullopt : std::optional(policy);
}

absl::StatusOr<LayoutRequest> requestLayout(const Trial& trial, const Questions& questions) {
  const std::optional<format::Mesh>& mesh = trial.setup().overrides().mesh;
  if (mesh && questions.ranks && mesh->size() != *questions.ranks) {
    return badInput("--parallel has %s, but --gpus is %d; leave one of them out",
                    formatCount(mesh->size(), "rank"), *questions.ranks);
  }
  const std::optional<int64_t> rows =
      questions.global_rows ? questions.global_rows : trial.step().origin().defaults.global_batch;
  if (!rows) return badInput("--gpus needs --global-batch, since the model's config names none");
  return LayoutRequest{.global_rows = *rows,
                       .ranks = questions.ranks.value_or(trial.shape().mesh.size()),
                       .budget_bytes = trial.step().options().budget_bytes};
}

absl::StatusOr<std::vector<Extent>> chooseExtents(const Trial& trial, const Questions& questions) {
  const bool has_budget = trial.step().options().budget_bytes.has_value();
  const bool has_tokens = trial.shape().tokens.has_value();
  if (!questions.extents) {
    if (!has_budget || questions.global_rows || questions.ranks) return std::vector<Extent>();
    return has_tokens ? std::vector{Extent::kBatch, Extent::kSeq} : std::vector{Extent::kBatch};
  }
  if (!questions.extents->empty() && !has_budget) {
    return badInput("--find looks for what fits; give a --budget or a --device");
  }
  if (std::ranges::count(*questions.extents, Extent::kSeq) > 0 && !has_tokens) {
    return badInput("--find seq does not apply, since the model reads no tokens");
  }
  return *questions.extents;
}

absl::Status checkStops(const Questions& questions, int64_t floor_bytes) {
  for (const int64_t bytes : questions.stops) {
    if (bytes >= floor_bytes) continue;
    return absl::ResourceExhaustedError(
        absl::StrFormat("--at %s is below the smallest plan; give %s or more", spellBudget(bytes),
                        formatBudget(floor_bytes)));
  }
  return absl::OkStatus();
}

/// The frontier uses `trial`, and beside it each limit lowers steps of its own.
absl::Status explore(Trial& trial, const Questions& questions, Findings& findings) {
  ASSIGN_OR_RETURN(const std::vector<Extent> extents, chooseExtents(trial, questions));
  FrontierRequest request{.budget_bytes = findings.budget_bytes,
                          .stops = questions.stops,
                          .keeps_details = questions.keeps_details};
  ASSIGN_OR_RETURN(request.users_policy, findUsersPolicy(trial));
  RETURN_IF_ERROR(checkStops(questions, trial.floorBytes()));
  ASSIGN_OR_RETURN(const Outcome start, trial.outcome(findings.budget_bytes));
  const int64_t fixed_bytes = trial.fixedBytes();
  findings.limits.resize(extents.size());
  return runInParallel(trial.step().options().threads, 1 + extents.size(), [&](size_t id) {
    if (id == 0) {
      ASSIGN_OR_RETURN(findings.frontier, traceFrontier(trial, request));
    } else {
      ASSIGN_OR_RETURN(findings.limits[id - 1],
                       findLimit(start, fixed_bytes, extents[id - 1], *findings.budget_bytes));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Findings> tune(const Setup& setup, const Questions& questions) {
  const bool seeks_layout = questions.global_rows || questions.ranks;
  ASSIGN_OR_RETURN(Trial trial, Trial::of(seeks_layout ? setup.quiet() : setup));
  if (questions.will_measure && questions.ranks.value_or(trial.shape().mesh.size()) > 1) {
    return badInput(
        "--measure runs one rank; for several, compile a point and start `reprise profile` on "
        "each");
  }
  std::vector<Layout> layouts;
  if (seeks_layout) {
    ASSIGN_OR_RETURN(const LayoutRequest request, requestLayout(trial, questions));
    setup.options().notify("Comparing layouts, which can take a minute for a large model.");
    ASSIGN_OR_RETURN(layouts, findLayouts(trial, request));
    ASSIGN_OR_RETURN(trial, Trial::of(layouts.front().setup.asLoudAs(setup)));
  }

  const schema::SummaryT& summary = *trial.plain().summary;
  Findings findings{.setup = trial.setup(),
                    .shape = trial.shape(),
                    .parameters = static_cast<int64_t>(summary.parameters),
                    .precision = trial.step().options().precision,
                    .machine = describeMachine(trial),
                    .profile = summary.profile,
                    .framework = trial.step().origin().framework,
                    .layers = trial.step().solver().layers(),
                    .budget_bytes = trial.step().options().budget_bytes,
                    .least_bytes = trial.leastBytes(),
                    .layouts = std::move(layouts)};
  RETURN_IF_ERROR(explore(trial, questions, findings));
  if (!findings.fits()) {
    ASSIGN_OR_RETURN(findings.remedies, findRemedies(trial, *findings.budget_bytes));
  }
  return findings;
}

}  // namespace reprise::tuner
