// `reprise train`: checks all that can be checked, then loads, steps and saves.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <optional>

#include "runtime/checkpoint/save.h"
#include "runtime/cpu/machine.h"
#include "runtime/format/settings.h"
#include "runtime/tools/commands.h"
#include "runtime/tools/console.h"
#include "runtime/tools/profiler.h"
#include "runtime/tools/progress.h"
#include "runtime/tools/train_data.h"
#include "runtime/tools/train_start.h"
#include "runtime/training/trainer.h"
#include "support/byte_size.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

int chooseThreads(const TrainOptions& options, const Program& program) {
  const auto max_threads = static_cast<int>(program.description().max_threads());
  if (options.threads && format::isForCuda(program.description())) {
    printNotice("%s runs on a GPU, so --threads has no effect", options.program);
  } else if (options.threads > max_threads) {
    printNotice("%s has room for %s; for more, use `reprise compile --max-threads %d`",
                options.program, formatCount(max_threads, "thread"), *options.threads);
  }
  return options.threads.value_or(availableCpus());
}

absl::StatusOr<int64_t> chooseTotalSteps(const TrainOptions& options, const TrainingState& state,
                                         int64_t batch_rows) {
  if (options.steps) {
    if (*options.steps >= state.steps_done) return *options.steps;
    return badInput("%s is already at step %d, and --steps %d is the total to reach; ask for more",
                    options.resume, state.steps_done, *options.steps);
  }
  if (state.rows_read >= state.data_rows) {
    return badInput(
        "%s has finished a pass over the data, at step %d; give the total to reach with --steps",
        options.resume, state.steps_done);
  }
  return state.steps_done + (state.data_rows - state.rows_read - 1) / batch_rows + 1;
}

void printPlanOfRun(const TrainOptions& options, const Instance& instance,
                    const StartingPoint& start, const Dataset& dataset, int64_t total_steps) {
  const TrainingState& state = start.state();
  const TrainingSettings& settings = state.settings;
  printField(stderr, "Weights", start.describe());
  printField(stderr, "Data",
             absl::StrFormat("%s: %s, %s", options.data, dataset.describe(),
                             settings.shuffle ? "shuffled" : "in order"));
  printField(stderr, "Training",
             absl::StrFormat("%s on %s, lr %g, weight decay %g, seed %d",
                             formatCount(total_steps - state.steps_done, "step"),
                             instance.device().describe(), settings.learning_rate,
                             settings.weight_decay, settings.seed));
  printField(
      stderr, "Output",
      options.out.empty() ? "nothing will be saved; keep the result with --out DIR" : options.out);
  if (state.rows_read > 0 && state.data_rows != dataset.rows()) {
    printNotice("the saved run's data had %s, so this is other data; reading goes on from row %s",
                formatCount(state.data_rows, "row"), formatCount(state.rows_read % dataset.rows()));
  }
}

Progress::Run describeRun(const TrainOptions& options, const Instance& instance,
                          const Trainer& trainer, int64_t total_steps) {
  const schema::Variable* ids = instance.program().file().findVariable(kTokenInput);
  const int64_t tokens =
      ids != nullptr ? format::variableBytes(*ids) / format::elementBytes(ids->element_type()) : 0;
  return {.steps_done = trainer.state().steps_done,
          .total_steps = total_steps,
          .items_per_step = tokens > 0 ? tokens * instance.program().description().micro_steps()
                                       : trainer.stepRows(),
          .items = tokens > 0 ? "tokens" : "rows",
          // JSON on the same terminal would run into an unfinished line.
          .on_terminal = isatty(STDERR_FILENO) && !(options.json && isatty(STDOUT_FILENO))};
}

absl::Status runSteps(const TrainOptions& options, const Instance& instance, Trainer& trainer,
                      int64_t total_steps) {
  std::optional<Profiler> profiler;
  if (options.profile) profiler.emplace(*instance.program().file().findEntry(format::kTrainEntry));
  Progress progress(instance, describeRun(options, instance, trainer, total_steps));
  while (trainer.state().steps_done < total_steps) {
    const Clock::time_point start = Clock::now();
    ASSIGN_OR_RETURN(const float loss, trainer.step(profiler ? &*profiler : nullptr));
    const double seconds = secondsSince(start);
    const int64_t step = trainer.state().steps_done;
    if (options.json) {
      absl::PrintF("{\"step\": %d, \"loss\": %.9g, \"seconds\": %.6g}\n", step, loss, seconds);
      std::fflush(stdout);
    }
    progress.stepDone(step, loss, seconds);
  }
  if (profiler) std::fputs(profiler->report().c_str(), stderr);
  return absl::OkStatus();
}

/// The device has stopped the run if this passed the budget. Otherwise it is only a poor forecast.
void noteOutgrownReserve(const Instance& instance) {
  const schema::Program& program = instance.program().description();
  const auto arena_bytes = static_cast<int64_t>(program.arena_bytes());
  const int64_t reserve_bytes = static_cast<int64_t>(program.peak_bytes()) - arena_bytes;
  const int64_t beside_bytes = instance.device().peakBytes() - arena_bytes;
  if (!format::isForCuda(program) || beside_bytes <= reserve_bytes) return;
  printNotice(
      "the driver and its libraries held %s beside the arena, where the program reserves %s; for "
      "this GPU, compile with --reserve %s",
      formatBytes(beside_bytes), formatBytes(reserve_bytes), formatBudget(beside_bytes));
}

}  // namespace

absl::Status runTrain(const TrainOptions& options) {
  const Clock::time_point start_time = Clock::now();
  ASSIGN_OR_RETURN(const std::shared_ptr<const Program> program, Program::load(options.program));
  ASSIGN_OR_RETURN(const std::unique_ptr<Instance> instance,
                   Instance::create(program, chooseThreads(options, *program)));
  ASSIGN_OR_RETURN(const StartingPoint start, StartingPoint::find(options, *program));
  if (!options.out.empty()) RETURN_IF_ERROR(checkCanSave(*program, options.out));
  ASSIGN_OR_RETURN(const TrainData data, openTrainData(options, *program, start.folder()));
  ASSIGN_OR_RETURN(Trainer trainer, Trainer::create(*instance, *data.dataset, start.state()));
  ASSIGN_OR_RETURN(const int64_t total_steps,
                   chooseTotalSteps(options, trainer.state(), trainer.stepRows()));
  printPlanOfRun(options, *instance, start, *data.dataset, total_steps);

  // Nothing has touched the arena yet. The tokenizer and the files' headers leave before it fills.
  releaseFreeHeap();
  RETURN_IF_ERROR(start.loadInto(*instance));
  RETURN_IF_ERROR(runSteps(options, *instance, trainer, total_steps));

  // The last update has not been through a loss yet.
  ASSIGN_OR_RETURN(const schema::Variable* spoilt, findNonFiniteParameter(*instance));
  if (spoilt != nullptr) {
    return runFailure(
        "the weight %s is not finite after step %d, so nothing is saved; try a lower --lr",
        quote(format::view(spoilt->name())), total_steps);
  }
  if (!options.out.empty()) {
    RETURN_IF_ERROR(saveCheckpoint(*instance, trainer.state(),
                                   data.tokenizer ? &*data.tokenizer : nullptr, options.out));
    printField(stderr, "Saved", options.out);
  }
  noteOutgrownReserve(*instance);
  printField(stderr, "Finished",
             absl::StrFormat("in %s, with a peak memory of %s",
                             formatSeconds(secondsSince(start_time)), formatPeakMemory(*instance)));
  return absl::OkStatus();
}

}  // namespace reprise::runtime
