// `reprise profile`: times a program's training step, kernel by kernel.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "absl/algorithm/container.h"
#include "runtime/profiling/ceilings.h"
#include "runtime/profiling/profile_table.h"
#include "runtime/profiling/profiler.h"
#include "runtime/profiling/synthetic.h"
#include "runtime/profiling/trace.h"
#include "runtime/session/session.h"
#include "runtime/tools/commands.h"
#include "runtime/tools/console.h"

#include "runtime/tools/stop_signal.h"
#include "runtime/training/trainer.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// Without --steps, as many as fill this time, but enough for a median.
constexpr double kAimedSeconds = 2;
constexpr double kLeastSteps = 3;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Finds a bad path before the work. Both outputs are JSON, as a model's own files are, so only a
/// file that begins with `start` is replaced.
absl::Status checkOutput(const char* option, const std::filesystem::path& path, const char* noun,
                         std::string_view start) {
  if (path.empty()) return absl::OkStatus();
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    return badInput("%s %s is a folder; name a file, such as %s.json", option, path.string(), noun);
  }
  const bool is_file = std::filesystem::is_regular_file(path, error);
  if (!is_file && entryExists(path)) return absl::OkStatus();
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!std::filesystem::is_directory(folder, error) || access(folder.c_str(), W_OK | X_OK) != 0) {
    return badInput("cannot write %s %s: %s is not a writable folder; create it, or choose another",
                    option, path.string(), folder.string());
  }
  if (!is_file) return absl::OkStatus();
  ASSIGN_OR_RETURN(File file, File::openForReading(path));
  std::string head(start.size(), '\0');
  ASSIGN_OR_RETURN(const size_t head_bytes, file.read(asWritableBytes(head)));
  if (head_bytes == 0 || head == start) return absl::OkStatus();
  return badInput("%s %s would overwrite a file that is not a %s; remove it, or choose another",
                  option, path.string(), noun);
}

absl::Status checkOutputs(const ProfileOptions& options, const Program& program) {
  RETURN_IF_ERROR(checkOutput("-o", options.output, "profile", format::kProfileStart));
  RETURN_IF_ERROR(checkOutput("--trace", options.trace, "trace", kTraceStart));
  if (options.output.empty()) return absl::OkStatus();
  const auto resolve = [](const std::string& path) {
    std::error_code error;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  if (!options.trace.empty() && resolve(options.output) == resolve(options.trace)) {
    return badInput("-o and --trace both name %s; give each a file of its own", options.output);
  }
  const auto& kernels = *program.description().kernels();
  if (absl::c_any_of(kernels, [](const auto* one) { return one->work(); })) {
    return absl::OkStatus();
  }
  return badInput(
      "%s does not describe its kernels, so no compiler could use its profile; compile "
      "the model again, or leave out -o",
      program.file().name());
}

/// Opens the data, and fills the weights.
absl::StatusOr<std::unique_ptr<Dataset>> prepare(Session& session, const ProfileOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Dataset> dataset, options.data.empty()
                                                         ? makeSyntheticDataset(session.program())
                                                         : session.openData({options.data}));
  RETURN_IF_ERROR(session.load());
  return dataset;
}

/// The first rank decides, since all must take the same steps.
absl::StatusOr<int64_t> chooseSteps(Peers& peers, std::optional<int64_t> asked,
                                    double warm_up_seconds) {
  const auto fitting = static_cast<int64_t>(std::clamp<double>(
      std::ceil(kAimedSeconds / warm_up_seconds), kLeastSteps, Profiler::kMaxSteps));
  RETURN_IF_ERROR(peers.agree(absl::OkStatus()));
  ASSIGN_OR_RETURN(const std::span<const int64_t> all, peers.gather(asked.value_or(fitting)));
  return all.front();
}

absl::Status observeStep(Trainer& trainer, Profiler& profiler) {
  profiler.beginStep();
  RETURN_IF_ERROR(trainer.step(&profiler).status());
  profiler.endStep();
  return absl::OkStatus();
}

/// A GPU trains by replaying a graph, which is faster than the launches that can be timed.
absl::StatusOr<double> timeUnobservedSteps(Trainer& trainer, int64_t steps) {
  std::vector<double> seconds(steps);
  for (double& one : seconds) {
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR(trainer.step().status());
    one = secondsSince(start);
  }
  std::ranges::sort(seconds);
  return seconds[steps / 2];
}

absl::StatusOr<format::Profile> measure(Session& session, Profiler& profiler,
                                        const ProfileOptions& options) {
  Instance& instance = session.instance();
  ASSIGN_OR_RETURN(const std::unique_ptr<Dataset> dataset, prepare(session, options));
  // At a rate of 0 the update does all of its work, but nothing can diverge.
  ASSIGN_OR_RETURN(Trainer trainer,
                   Trainer::create(instance, *dataset, {.settings = {.learning_rate = 0}}));
  const Clock::time_point start = Clock::now();
  RETURN_IF_ERROR(observeStep(trainer, profiler));
  ASSIGN_OR_RETURN(const int64_t steps,
                   chooseSteps(instance.peers(), options.steps, secondsSince(start)));
  for (int64_t step = 0; step < steps; ++step) RETURN_IF_ERROR(observeStep(trainer, profiler));

  format::Profile profile = profiler.profile();
  if (format::isForCuda(instance.program().description())) {
    ASSIGN_OR_RETURN(profile.step_seconds, timeUnobservedSteps(trainer, steps));
  }
  profile.peak_bytes = instance.device().peakBytes();
  ASSIGN_OR_RETURN(profile.ceilings, findCeilings(instance));
  return profile;
}

std::string describeCeilings(const format::Profile& profile) {
  const format::Ceilings& ceilings = *profile.ceilings;
  if (profile.card.empty()) {
    const std::string bf16 =
        ceilings.bf16_flops == ceilings.f32_flops
            ? ""
            : absl::StrFormat(" in f32, %.0f in bf16", ceilings.bf16_flops / 1e9);
    return absl::StrFormat("%.0f GFLOP/s%s and %.1f GB/s, measured", ceilings.f32_flops / 1e9, bf16,
                           ceilings.bytes_per_second / 1e9);
  }
  return absl::StrFormat("%.0f TFLOP/s in f32, %.0f in bf16 and %.0f GB/s, by the data sheet of %s",
                         ceilings.f32_flops / 1e12, ceilings.bf16_flops / 1e12,
                         ceilings.bytes_per_second / 1e9, profile.card);
}

/// What the prediction rests on, if that differs from the usual.
std::string describePrediction(const schema::Summary* summary, int threads) {
  std::string text = "predicted";
  if (summary == nullptr) return text;
  if (summary->profile() != nullptr) text += " from the profile " + summary->profile()->str();
  if (summary->threads() != 0 && std::cmp_not_equal(summary->threads(), threads)) {
    text += " for " + formatCount(summary->threads(), "thread");
  }
  return text;
}

void printProfile(const format::Profile& profile, const schema::Program& program, size_t rows) {
  if (!profile.options.empty()) printField(stdout, "Options", profile.options);
  printField(stdout, "Device", profile.device);
  if (profile.ceilings) printField(stdout, "Roofs", describeCeilings(profile));
  printField(stdout, "Step time",
             absl::StrFormat(
                 "%s measured, the median of %s; %s %s", formatSeconds(profile.step_seconds),
                 formatCount(profile.steps, "step"), formatSeconds(profile.predicted_step_seconds),
                 describePrediction(program.summary(), profile.threads)));
  if (profile.recomputed_seconds > 0) {
    printField(stdout, "Recomputing", formatSeconds(profile.recomputed_seconds) + " measured");
  }
  printField(stdout, "Peak memory",
             absl::StrFormat("%s measured; %s predicted", formatBytes(profile.peak_bytes),
                             formatBytes(profile.predicted_peak_bytes)));
  absl::PrintF("\n%s", formatProfileTable(profile, rows));
}

absl::Status profileOn(Session& session, const ProfileOptions& options) {
  Instance& instance = session.instance();
  const schema::Program& program = instance.program().description();
  const bool reports = instance.peers().rank() == 0;
  if (reports) RETURN_IF_ERROR(checkOutputs(options, instance.program()));
  Profiler profiler(instance);
  ASSIGN_OR_RETURN(const format::Profile profile, measure(session, profiler, options));
  if (!reports) return absl::OkStatus();

  const std::string json = format::serializeProfile(profile);
  if (!options.output.empty()) RETURN_IF_ERROR(writeFileAtomically(options.output, json));
  if (!options.trace.empty()) {
    RETURN_IF_ERROR(writeFileAtomically(
        options.trace, formatTrace(program, profiler.latestRuns(), profile.device)));
  }
  if (options.json) {
    std::fputs(json.c_str(), stdout);
  } else {
    printProfile(profile, program, options.top);
  }
  return flushOutput();
}

}  // namespace

absl::Status runProfile(const ProfileOptions& options) {
  const OpenOptions& run = options.run;
  const auto session =
      Session::open(Program::load(run.program),
                    {.start = {.weights = run.weights,
                               .adapter = run.adapter,
                               .is_synthetic = run.weights.empty() && run.adapter.empty()},
                     .tokenizer = run.tokenizer,
                     .resources = {.threads = run.threads.value_or(kDefaultThreads)},
                     .joins_ranks = true,
                     .rank_timeout_seconds = run.rank_timeout_seconds,
                     .on_message = printMessage});
  absl::Status status = session.status();
  if (session.ok()) {
    Session& opened = **session;
    if (hasRanks(opened.program())) explainStopSignals(opened.peers().rank());
    status = opened.call("profile", [&] { return profileOn(opened, options); });
  }
  return isEcho(status) ? absl::Status(status.code(), "") : status;
}

}  // namespace reprise::runtime
