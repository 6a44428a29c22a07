#include "runtime/tools/train_loop.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "runtime/format/settings.h"
#include "runtime/tools/console.h"
#include "runtime/tools/profiler.h"
#include "runtime/tools/progress.h"
#include "runtime/tools/stop_signal.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

Progress::Run describeRun(const TrainOptions& options, const Instance& instance,
                          const Trainer& trainer) {
  const schema::Variable* ids = instance.program().file().findVariable(format::kTokenInput);
  const int64_t tokens =
      ids != nullptr ? format::variableBytes(*ids) / format::elementBytes(ids->element_type()) : 0;
  return {.steps_done = trainer.state().steps_done,
          .total_steps = trainer.state().settings.schedule.total_steps,
          .items_per_step = tokens > 0 ? tokens * instance.program().description().micro_steps()
                                       : trainer.stepRows(),
          .items = tokens > 0 ? "tokens" : "rows",
          // JSON on the same terminal would run into an unfinished line.
          .on_terminal = isatty(STDERR_FILENO) && !(options.json && isatty(STDOUT_FILENO))};
}

class Loop {
 public:
  Loop(const TrainOptions& options, const Instance& instance, Trainer& trainer,
       Interludes& interludes)
      : options_(options),
        instance_(instance),
        trainer_(trainer),
        interludes_(interludes),
        total_steps_(trainer.state().settings.schedule.total_steps),
        progress_(instance, describeRun(options, instance, trainer)) {
    if (options.profile)
      profiler_.emplace(*instance.program().file().findEntry(format::kTrainEntry));
  }

  absl::Status run() {
    const int64_t last_step = std::min(total_steps_, options_.stop_after.value_or(total_steps_));
    while (stepsDone() < last_step && stopSignal() == 0) {
      RETURN_IF_ERROR(step());
      if (options_.save_every && isDue(*options_.save_every)) RETURN_IF_ERROR(save());
    }
    progress_.endLine();
    if (profiler_) std::fputs(profiler_->report().c_str(), stderr);
    if (!interludes_.save) return checkFinite(instance_, stepsDone());
    RETURN_IF_ERROR(save());
    printField(stderr, "Saved",
               stepsDone() == total_steps_
                   ? options_.out
                   : absl::StrFormat("%s, after step %d of %d; go on with --resume %s",
                                     options_.out, stepsDone(), total_steps_, options_.out));
    return absl::OkStatus();
  }

 private:
  int64_t stepsDone() const { return trainer_.state().steps_done; }

  /// Counts from the start of the whole run, so that resuming does not shift anything.
  bool isDue(int64_t interval_steps) const {
    return stopSignal() == 0 && (stepsDone() % interval_steps == 0 || stepsDone() == total_steps_);
  }

  absl::Status step() {
    using Clock = std::chrono::steady_clock;
    const TrainingSettings& settings = trainer_.state().settings;
    StepMetrics metrics{
        .step = stepsDone() + 1,
        .learning_rate = settings.schedule.rateAfter(stepsDone(), settings.learning_rate)};
    const Clock::time_point start = Clock::now();
    ASSIGN_OR_RETURN(metrics.loss, trainer_.step(profiler_ ? &*profiler_ : nullptr));
    metrics.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    progress_.stepDone(metrics.step, metrics.loss, metrics.seconds);

    if (interludes_.validation && isDue(options_.validate_every)) {
      RETURN_IF_ERROR(unlessStopping(validate(metrics)));
    }
    RETURN_IF_ERROR(unlessStopping(report(metrics)));
    if (interludes_.sample && isDue(options_.sample_every)) return unlessStopping(sample());
    return absl::OkStatus();
  }

  /// Once a signal has come, nothing but a failed step may stand in the way of the save.
  static absl::Status unlessStopping(const absl::Status& status) {
    return stopSignal() != 0 ? absl::OkStatus() : status;
  }

  absl::Status validate(StepMetrics& metrics) {
    const absl::StatusOr<Evaluation> result =
        interludes_.validation->run([](int64_t) { return stopSignal() == 0; });
    RETURN_IF_ERROR(withContext(result.status(), "validating on %s", options_.validation_data));
    metrics.validation_loss = result->loss;
    progress_.endLine();
    absl::FPrintF(stderr, "step %d: validation loss %.4f\n", stepsDone(), result->loss);
    return absl::OkStatus();
  }

  absl::Status report(const StepMetrics& metrics) {
    const MetricsLine line(metrics);
    if (options_.json) {
      absl::PrintF("%s", line.text());
      std::fflush(stdout);
    }
    return interludes_.metrics ? interludes_.metrics->append(line) : absl::OkStatus();
  }

  absl::Status sample() {
    const auto go_on = [](std::string_view) {
      return stopSignal() == 0 ? absl::OkStatus() : absl::CancelledError();
    };
    ASSIGN_OR_RETURN(const Continuation continuation, interludes_.sample->run(go_on));
    progress_.endLine();
    absl::FPrintF(stderr, "step %d: sample: %s\n", stepsDone(),
                  printable(*options_.sample.text + continuation.text));
    return absl::OkStatus();
  }

  absl::Status save() {
    if (saved_step_ == stepsDone()) return absl::OkStatus();
    if (interludes_.metrics) RETURN_IF_ERROR(unlessStopping(interludes_.metrics->sync()));
    RETURN_IF_ERROR(saveCheckpoint(instance_, trainer_.state(), *interludes_.save));
    saved_step_ = stepsDone();
    return absl::OkStatus();
  }

  const TrainOptions& options_;
  const Instance& instance_;
  Trainer& trainer_;
  Interludes& interludes_;
  int64_t total_steps_;
  Progress progress_;
  std::optional<Profiler> profiler_;
  std::optional<int64_t> saved_step_;
};

}  // namespace

absl::Status runTrainLoop(const TrainOptions& options, const Instance& instance, Trainer& trainer,
                          Interludes& interludes) {
  if (interludes.save) catchStopSignals();
  return Loop(options, instance, trainer, interludes).run();
}

}  // namespace reprise::runtime
