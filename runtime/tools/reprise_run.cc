// reprise-run: the commands that need a compiled program but no compiler.
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <limits>
#include <string>

#include "runtime/tools/commands.h"
#include "support/byte_size.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

/// Adds a decimal option in [least, most], which `expected` puts in words. CLI11's own conversion
/// would read "010" as octal, wrap "-1" around, and let "nan" through a range check.
template <typename Number>
void addNumber(CLI::App& command, const std::string& name, std::optional<Number>& target,
               Number least, Number most, const char* expected, const std::string& description) {
  const auto parse = [=, &target](const std::string& text) {
    Number number{};
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, number);
    if (result.ec != std::errc() || result.ptr != end || !(number >= least && number <= most)) {
      throw CLI::ValidationError(
          absl::StrFormat("%s takes %s, not %s", name, expected, quote(text)));
    }
    target = number;
  };
  command.add_option_function<std::string>(name, parse, description)
      ->type_name(std::is_integral_v<Number> ? "N" : "X");
}

/// An empty path, as from an unset shell variable, must not pass for an absent option.
CLI::Option* addPath(CLI::App& command, const std::string& name, const char* type_name,
                     std::string& target, const std::string& description) {
  const auto check = [](const std::string& path) -> std::string {
    return path.empty() ? "the path is empty" : "";
  };
  return command.add_option(name, target, description)->type_name(type_name)->check(check);
}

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
  app.set_version_flag("--version", "reprise " REPRISE_VERSION);
  app.require_subcommand(1);
  // As in most tools, a later option overrides an earlier one.
  app.option_defaults()->take_last();
  TrainOptions train_options;
  InspectOptions inspect_options;
  TokenizeOptions tokenize_options;
  const CLI::App* train = addTrain(app, train_options);
  const CLI::App* inspect = addInspect(app, inspect_options);
  addTokenize(app, tokenize_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    if (chosen.empty()) return badInput("give a command: train, inspect or tokenize; see --help");
    return badInput("%s; see `reprise %s --help`", error.what(), chosen.front()->get_name());
  }
  if (train->parsed()) return runTrain(train_options);
  return inspect->parsed() ? runInspect(inspect_options) : runTokenize(tokenize_options);
}

}  // namespace
}  // namespace reprise::runtime

int main(int argc, char** argv) {
  // Left alone, malloc raises this threshold as it goes, and then keeps large freed blocks
  // resident.
  mallopt(M_MMAP_THRESHOLD, 128 * reprise::kKibibyte);
  // Passing `ulimit -f` should fail a write as a full disk does, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);

  absl::Status status = reprise::runtime::run(argc, argv);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    status.Update(reprise::runFailure("cannot write to standard output"));
  }
  return reprise::reportAndExitCode(status);
}
