#include "compiler/refusal.h"

#include "absl/strings/str_format.h"

#include "compiler/program_writer.h"
#include "runtime/format/report.h"
#include "support/byte_size.h"

namespace reprise {
namespace {

std::string listRemedies(const schema::ProgramT& smallest, const CompileOptions& options) {
  std::string text;
  auto add = [&](std::string_view option, const std::string& effect) {
    absl::StrAppendFormat(&text, "\n  %-26s %s", std::string(option), effect);
  };
  if (options.recompute != "auto") add("--recompute auto", "lets the planner recompute more");
  if (options.clip_norm > 0) {
    add("--clip-norm 0", "frees each gradient as soon as it is used; clipping holds all " +
                             formatBytes(variableBytes(smallest, schema::VariableKind::Parameter)) +
                             " at once");
  }
  if (int64_t state = variableBytes(smallest, schema::VariableKind::OptimizerState); state > 0) {
    add("--optimizer sgd", "drops the " + formatBytes(state) + " of optimizer state");
  }
  if (options.precision == "f32") add("--precision bf16", "halves the activations");
  add("a smaller --batch or --seq", "shrinks the activations and their gradients in proportion");
  if (isForGpu(smallest)) {
    add("a smaller --reserve", "leaves less to the driver; training checks that it suffices");
  } else if (options.max_threads > 1) {
    add("a smaller --max-threads",
        absl::StrFormat("shrinks the workspace, which has room for %d", options.max_threads));
  }
  return text;
}

}  // namespace

absl::Status refuseBudget(const schema::ProgramT& smallest, const CompileOptions& options) {
  auto needed_bytes = static_cast<int64_t>(smallest.summary->min_budget_bytes);
  auto budget_bytes = static_cast<int64_t>(smallest.budget_bytes);
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the step does not fit a budget of %s. The smallest plan found needs %s more:\n%s"
      "It compiles with --budget %s%s\nThese options would lower that:%s",
      formatBytes(budget_bytes), formatBytes(needed_bytes - budget_bytes),
      format::formatMemory(*smallest.summary), formatBudget(needed_bytes),
      options.device.empty() ? "" : ", for a --device that has as much memory",
      listRemedies(smallest, options)));
}

}  // namespace reprise
