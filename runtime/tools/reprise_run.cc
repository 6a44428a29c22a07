// reprise-run: the commands that need a compiled program but no compiler.
#include <malloc.h>

#include <cmath>
#include <csignal>
#include <limits>

#include "runtime/tools/commands.h"
#include "support/byte_size.h"
#include "support/command_line.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

CLI::App* addTrain(CLI::App& app, TrainOptions& options) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const float below_one = std::nextafter(1.0F, 0.0F);
  CLI::App& train = *app.add_subcommand("train", "Train a compiled program");
  addPath(train, "program", "FILE.rpx", options.program, "From `reprise compile`")->required();
  addPath(train, "--data", "FILE", options.data, "UTF-8 text, or a .safetensors file of inputs")
      ->required();
  addPath(train, "--out", "DIR", options.out, "Save the model and the training state here");
  addNumber<int64_t>(train, "--steps", options.steps, 0, std::numeric_limits<int32_t>::max(),
                     "a whole number from 0 to 2147483647",
                     "The step to stop after (default: one pass over the data)");
  addNumber(train, "--lr", options.learning_rate, 0.0F, kLargest, "a number, 0 or more",
            "Learning rate (default: 5e-5)");
  addNumber(train, "--weight-decay", options.weight_decay, 0.0F, kLargest, "a number, 0 or more",
            "Weight decay (default: 0)");
  addNumber(train, "--beta1", options.beta1, 0.0F, below_one, "a number from 0 to below 1",
            "AdamW's decay of the mean gradient (default: 0.9)");
  addNumber(train, "--beta2", options.beta2, 0.0F, below_one, "a number from 0 to below 1",
            "AdamW's decay of the mean square (default: 0.999)");
  addNumber(train, "--epsilon", options.epsilon, 0.0F, kLargest, "a number, 0 or more",
            "AdamW's guard against division by zero (default: 1e-8)");
  addNumber<uint64_t>(train, "--seed", options.seed, 0, std::numeric_limits<uint64_t>::max(),
                      "a whole number, 0 or more",
                      "Keys initialization, dropout and shuffling (default: 0)");
  train.add_flag("--no-shuffle", options.no_shuffle, "Take rows in the order of the file");
  addNumber(train, "--threads", options.threads, 1, std::numeric_limits<int>::max(),
            "a whole number, 1 or more", "Threads (default: the CPUs available)");
  addPath(train, "--weights", "DIR", options.weights,
          "Start from these weights, in place of the compiled model's");
  addPath(train, "--tokenizer", "PATH", options.tokenizer,
          "A tokenizer.json or its folder, in place of the model's");
  addPath(train, "--resume", "DIR", options.resume,
          "Continue the run saved here, with its settings as defaults");
  train.add_flag("--json", options.json, "Print each step as a line of JSON");
  train.add_flag("--profile", options.profile, "Print measured beside predicted time, by kernel");
  return &train;
}

CLI::App* addInspect(CLI::App& app, InspectOptions& options) {
  CLI::App& inspect = *app.add_subcommand("inspect", "Show a program's inputs, memory and plan");
  addPath(inspect, "program", "FILE.rpx", options.program, "From `reprise compile`")->required();
  inspect.add_flag("--commands", options.commands, "List every command of the schedule too");
  addPath(inspect, "--ptx", "DIR", options.ptx_folder, "Write a CUDA program's modules here");
  inspect.add_flag("--json", options.json, "Print one JSON object");
  return &inspect;
}

void addTokenize(CLI::App& app, TokenizeOptions& options) {
  CLI::App& tokenize = *app.add_subcommand("tokenize", "Print a text's token ids, one a line");
  addPath(tokenize, "tokenizer", "PATH", options.tokenizer, "A tokenizer.json or its folder")
      ->required();
  addPath(tokenize, "text", "FILE", options.text, "UTF-8 text")->required();
}

absl::Status run(int argc, char** argv) {
  CLI::App app("Runs programs that `reprise compile` has made.", "reprise");
  setUpTool(app, REPRISE_VERSION);
  TrainOptions train_options;
  InspectOptions inspect_options;
  TokenizeOptions tokenize_options;
  const CLI::App* train = addTrain(app, train_options);
  const CLI::App* inspect = addInspect(app, inspect_options);
  addTokenize(app, tokenize_options);
  ASSIGN_OR_RETURN(const CLI::App* chosen, parseCommand(app, argc, argv));
  if (chosen == nullptr) return absl::OkStatus();
  if (chosen == train) return runTrain(train_options);
  return chosen == inspect ? runInspect(inspect_options) : runTokenize(tokenize_options);
}

}  // namespace
}  // namespace reprise::runtime

int main(int argc, char** argv) {
  // Left alone, malloc raises this threshold as it goes, and then keeps large freed blocks
  // resident.
  mallopt(M_MMAP_THRESHOLD, 128 * reprise::kKibibyte);
  // Passing `ulimit -f` should fail a write as a full disk does, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);

  return reprise::finishTool(reprise::runtime::run(argc, argv));
}
