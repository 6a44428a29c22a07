// reprise-compile: the commands that need the compiler.

#include <sched.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <iostream>
#include <limits>

#include "compiler/compiler.h"
#include "runtime/format/program_file.h"
#include "runtime/format/report.h"
#include "runtime/format/validation.h"
#include "support/byte_size.h"
#include "support/command_line.h"
#include "support/file.h"

namespace reprise {
namespace {

/// A program is often compiled on a laptop and trained elsewhere, and a thread's room is small.
constexpr int kLeastDefaultMaxThreads = 8;
constexpr int64_t kMaxRows = int64_t{1} << 24;

struct Arguments {
  CompileOptions options;
  std::string model;
  std::string output;
  std::string weights;
  std::string dump;

  std::optional<int> max_threads;
  bool json = false;
};

int countCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

void addChoice(CLI::App& command, const std::string& name, std::string& target,
               const std::vector<std::string>& choices, const std::string& description) {
  command.add_option(name, target, description)->type_name("")->check(CLI::IsMember(choices));
}

void addSize(CLI::App& command, const std::string& name, std::optional<int64_t>& target,
             const std::string& description) {
  auto parse = [name, &target](const std::string& text) {
    absl::StatusOr<int64_t> bytes = parseByteSize(text);
    if (!bytes.ok()) throw CLI::ValidationError(name, std::string(bytes.status().message()));
    target = *bytes;
  };
  command.add_option_function<std::string>(name, parse, description)->type_name("SIZE");
}

void addPlanOptions(CLI::App& command, Arguments& arguments) {
  CompileOptions& options = arguments.options;
  addPath(command, "model", "MODEL", arguments.model,
          "A Hugging Face folder, a config file, or a .mlir file")
      ->required();
  addNumber<int64_t>(command, "--batch", options.model.batch, 1, kMaxRows,
                     "a whole number from 1 to 16777216", "Rows in a step (default: 1)");
  addNumber<int64_t>(command, "--seq", options.model.seq, 1, kMaxRows,
                     "a whole number from 1 to 16777216",
                     "Tokens in a row (default: as many as the model has positions)");
  addSize(command, "--budget", options.budget_bytes,
          "The most memory that training may use, such as 2GiB");
  command
      .add_option("--target", options.target,
                  "cpu (default) or cuda, or such as cpu:x86-64-v3 or cuda:sm_90")
      ->type_name("T");
  addPath(command, "--device", "NAME", options.device,
          "The GPU to plan for, such as h100, or a JSON file that describes one");
  addSize(command, "--reserve", options.reserve_bytes,
          "GPU memory to leave to the driver and the libraries (default: 1GiB)");
  addChoice(command, "--precision", options.precision, {"f32", "bf16"},
            "Of activations and matmul operands (default: f32)");
  addChoice(command, "--optimizer", options.optimizer, {"adamw", "sgd"}, "Default: adamw");
  addNumber(command, "--clip-norm", options.clip_norm, 0.0,
            double{std::numeric_limits<float>::max()}, "a number, 0 or more",
            "The limit on the gradients' norm; 0 turns it off (default: 1)");
  addNumber(command, "--dropout", options.model.dropout, 0.0, std::nextafter(1.0, 0.0),
            "a number from 0 to below 1", "Overrides every dropout rate of the model");
  addChoice(command, "--recompute", options.recompute, {"auto", "none", "full"},
            "What the budget needs (default), nothing, or every layer");
  addChoice(command, "--loss", options.loss, {"cross-entropy", "mse", "bce"},
            "For a graph that returns predictions");
  addNumber<int>(command, "--max-threads", arguments.max_threads, 1, format::kMaxThreads,
                 "a whole number from 1 to 4096",
                 "The most threads that training may use (default: this machine's, at least 8)");
  addPath(command, "--dump", "DIR", arguments.dump, "Keep each stage's IR here");
  command.add_flag("--json", arguments.json, "Print one JSON object");
}

/// Finds a bad output path before the work, and keeps a slip from destroying a model's file.
absl::Status checkOutput(const std::filesystem::path& output) {
  std::error_code error;
  std::filesystem::path folder = output.has_parent_path() ? output.parent_path() : ".";
  if (std::filesystem::is_directory(output, error)) {
    return badInput("-o %s is a folder; name a file, such as model.rpx", output.string());
  }
  bool is_device = entryExists(output) && !std::filesystem::is_regular_file(output, error);
  if (!is_device &&
      (!std::filesystem::is_directory(folder, error) || access(folder.c_str(), W_OK | X_OK) != 0)) {
    return badInput("cannot write -o %s: %s is not a writable folder; create it, or choose another",
                    output.string(), folder.string());
  }
  for (const char* extension : {".json", ".mlir", ".safetensors"}) {
    if (output.extension() != extension) continue;
    return badInput("-o %s names a model's file, but a program is written there; end it in .rpx",
                    output.string());
  }
  return absl::OkStatus();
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
      "\"recompute_overhead\": %#.9g, \"step_seconds\": %#.9g}\n",
      summary.parameters, program.peak_bytes, summary.min_budget_bytes, summary.recompute_overhead,
      summary.step_seconds);
}

absl::Status compile(Arguments arguments) {
  CompileOptions& options = arguments.options;
  int cpus = std::min<int>(countCpus(), format::kMaxThreads);
  options.max_threads = arguments.max_threads.value_or(std::max(cpus, kLeastDefaultMaxThreads));
  options.threads = std::min(cpus, options.max_threads);
  if (!arguments.weights.empty()) options.weights = arguments.weights;
  if (!arguments.dump.empty()) options.dump = arguments.dump;
  if (!options.plans_only) RETURN_IF_ERROR(checkOutput(arguments.output));

  ASSIGN_OR_RETURN(schema::ProgramT program, compileModel(arguments.model, options));
  if (!options.plans_only) {
    RETURN_IF_ERROR(writeFileAtomically(arguments.output, format::serializeProgram(program)));
  }
  printPlan(program, arguments.json);
  if (options.plans_only) return absl::OkStatus();
  std::cerr << printable(absl::StrFormat(
      "Wrote %s. Training starts from %s.\n", arguments.output,
      program.weights_path.empty() ? "seeded random weights, since the model came with none"
                                   : "the weights in " + program.weights_path));
  return absl::OkStatus();
}

absl::Status run(int argc, char** argv) {
  CLI::App app("Compiles a model's training step under a memory budget.", "reprise");
  setUpTool(app, REPRISE_VERSION);
  Arguments arguments;
  CLI::App* plan = app.add_subcommand("plan", "Show a model's plan; needs no weights");
  addPlanOptions(*plan, arguments);
  CLI::App& generate = *app.add_subcommand("compile", "Plan a model and generate its program");
  addPlanOptions(generate, arguments);
  addPath(generate, "-o,--output", "FILE.rpx", arguments.output, "The program")->required();
  addPath(generate, "--weights", "DIR", arguments.weights,
          "Start from these weights, in place of the model's own");

  ASSIGN_OR_RETURN(const CLI::App* command, parseCommand(app, argc, argv));
  if (!command) return absl::OkStatus();
  arguments.options.plans_only = command == plan;
  return compile(std::move(arguments));
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  // Passing `ulimit -f` should fail a write as a full disk does, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return reprise::finishTool(reprise::run(argc, argv));
}
