// reprise-compile: the commands that need the compiler.

#include <csignal>
#include <iostream>
#include <set>

#include "compiler/compiler.h"
#include "compiler/tools/arguments.h"
#include "compiler/tools/pack_buffers.h"
#include "compiler/tools/plan_graph.h"
#include "compiler/tools/standalone.h"
#include "compiler/tools/tune_command.h"
#include "runtime/format/program_file.h"
#include "runtime/format/report.h"
#include "runtime/format/traffic.h"
#include "support/byte_size.h"
#include "support/command_line.h"
#include "support/file.h"

namespace reprise {
namespace {

void addPackOptions(CLI::App& command, PackOptions& options) {
  addPath(command, "buffers", "BUFFERS.csv", options.path, "Rows of id,lower,upper,size")
      ->required();
  addSize(command, "--capacity", options.capacity_bytes,
          "Stop at any packing this low (default: the lower the better)");
  addNumber<int64_t>(command, "--alignment", options.alignment_bytes, 1, kGibibyte,
                     "a whole number from 1 to 1073741824",
                     "Of every offset, in bytes (default: 1)");
  addEffort(command, options.effort);
}

void printPlan(const schema::ProgramT& program, bool as_json) {
  const schema::SummaryT& summary = *program.summary;
  if (!as_json) {
    std::cout << format::formatSummary(summary, static_cast<int64_t>(program.peak_bytes),
                                       static_cast<int64_t>(program.budget_bytes));
    return;
  }
  std::cout << absl::StrFormat(
      "{\"parameters\": %d, \"peak_bytes\": %d, \"min_budget_bytes\": %d, "
      "\"recompute_overhead\": %#.9g, \"step_seconds\": %#.9g, \"frozen_parameters\": %d, "
      "\"step_seconds_lower_bound\": %#.9g, \"budget_lower_bound_bytes\": %d, "
      "\"arena_waste\": %#.9g, \"ranks\": %d, \"traffic_bytes\": %d, "
      "\"collective_seconds\": %#.9g, \"exposed_collective_seconds\": %#.9g}\n",
      summary.parameters, program.peak_bytes, summary.min_budget_bytes, summary.recompute_overhead,
      summary.step_seconds, summary.frozen_parameters, summary.step_seconds_lower_bound,
      summary.budget_lower_bound_bytes, summary.arena_waste, format::meshOf(program).size(),
      summary.traffic_bytes, summary.collective_seconds, summary.exposed_collective_seconds);
}

absl::Status planGraph(const CLI::App& command, const Arguments& arguments) {
  const std::set<std::string> fitting = {"model", "--budget", "--effort", "--keep-order", "--json"};
  for (const CLI::Option* option : command.parse_order()) {
    if (fitting.contains(option->get_name())) continue;
    if (option->get_name() == "--recompute" && arguments.overrides.recompute == "auto") continue;
    return badInput("%s is a graph file, for which %s means nothing; leave the option out",
                    arguments.model, option->get_name());
  }
  return planGraphFile({.path = arguments.model,
                        .budget_bytes = arguments.options.budget_bytes,
                        .effort = arguments.options.effort,
                        .keeps_order = arguments.options.keeps_order,
                        .json = arguments.json});
}

absl::Status compile(const Arguments& arguments) {
  const CompileOptions options = settleOptions(arguments);
  if (!options.plans_only) RETURN_IF_ERROR(checkOutput(arguments.output, "program", ".rpx"));

  ASSIGN_OR_RETURN(schema::ProgramT program,
                   compileModel(arguments.model, options, arguments.overrides));
  if (arguments.standalone) {
    RETURN_IF_ERROR(writeStandalone(arguments.output, program, arguments.with_weights));
  } else if (!options.plans_only) {
    RETURN_IF_ERROR(writeFileAtomically(arguments.output, format::serializeProgram(program)));
  }
  printPlan(program, arguments.json);
  if (options.plans_only) return absl::OkStatus();
  std::cerr << printable(absl::StrFormat(
      "Wrote %s. %s %s.\n", arguments.output,
      options.model.predictions == Predictions::kOnly ? "It runs with" : "Training starts from",
      arguments.with_weights         ? "the weights that it holds"
      : program.weights_path.empty() ? "seeded random weights, since the model came with none"
                                     : "the weights in " + program.weights_path));
  return absl::OkStatus();
}

absl::Status run(int argc, char** argv) {
  CLI::App app("Compiles a model's training step under a memory budget.", "reprise");
  setUpTool(app, REPRISE_VERSION);
  Arguments arguments;
  CLI::App* plan = app.add_subcommand("plan", "Show a model's plan; needs no weights");
  const std::string model =
      "A Hugging Face folder or Hub id, a config file, or a .mlir or .onnx file";
  addPlanOptions(*plan, arguments, model + "; or a graph file");
  addPredictionOptions(*plan, arguments.options.model);
  CLI::App& compiling = *app.add_subcommand("compile", "Plan a model and generate its program");
  addPath(compiling, "-o,--output", "FILE.rpx", arguments.output, "The program")->required();
  addPath(compiling, "--weights", "DIR", arguments.weights,
          "Start from these weights, in place of the model's own");
  addPath(compiling, "--kernel-cache", "DIR", arguments.options.kernel_cache,
          "Keep compiled CPU kernels here, and reuse them")
      ->envname("REPRISE_KERNEL_CACHE");
  CLI::Option* standalone =
      compiling.add_flag("--standalone", arguments.standalone,
                         "Write one executable, with the runtime and the program in it");
  compiling.add_flag("--with-weights", arguments.with_weights, "Put the weights in it too")
      ->needs(standalone);
  addPlanOptions(compiling, arguments, model);
  addPredictionOptions(compiling, arguments.options.model);
  standalone->excludes("--parallel");
  TuneCommand tune(app, model);
  CLI::App* pack = app.add_subcommand("pack", "Place buffers of known lifetimes in one arena");
  PackOptions packing;
  addPackOptions(*pack, packing);

  ASSIGN_OR_RETURN(const CLI::App* command, parseCommand(app, argc, argv));
  if (!command) return absl::OkStatus();
  if (tune.wasChosen()) return tune.run();
  if (command == pack) return packBufferFile(packing);
  if (isGraphFile(arguments.model)) {
    if (command == plan) return planGraph(*plan, arguments);
    return badInput("%s is a graph file, which holds no model to compile; use `reprise plan`",
                    arguments.model);
  }
  arguments.options.plans_only = command == plan;
  return compile(arguments);
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  // Passing `ulimit -f` should fail a write as a full disk does, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return reprise::finishTool(reprise::run(argc, argv));
}
