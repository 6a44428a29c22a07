// The executables, run as a user would run them.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/format/reserve.h"
#include "support/json.h"
#include "tests/runtime/toy_program.h"

namespace reprise::test {
namespace {

namespace fs = std::filesystem;

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
  int64_t peak_bytes;
};

class Tools : public testing::Test {
 protected:
  Tools() {
    writeProgram(toyProgram());
    folder.write("a.txt", "The quick brown fox jumps.");
  }

  void writeProgram(const schema::ProgramT& program, std::string_view name = "a.rpx") {
    folder.write(name, format::serializeProgram(program));
  }

  /// Runs `reprise ARGUMENTS` in the scratch folder, after the shell command `prelude`.
  Outcome run(const std::string& arguments, const char* prelude = "true") {
    const ScratchFolder streams;
    const std::string script = absl::StrFormat(
        "cd '%s' && %s && exec '%s' %s >'%s' 2>'%s'", folder.path().string(), prelude, REPRISE_PATH,
        arguments, (streams / "out").string(), (streams / "err").string());
    const pid_t child = fork();
    if (child == 0) {
      execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
      _exit(127);
    }
    int status = 0;
    rusage usage{};
    wait4(child, &status, 0, &usage);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, streams.read("out"), streams.read("err"),
            usage.ru_maxrss * kKibibyte};
  }

  Outcome succeed(const std::string& arguments) {
    Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return outcome;
  }

  Outcome train(const std::string& options) {
    return succeed("train a.rpx --data a.txt " + options);
  }

  /// A failure must also leave every file as it was.
  void expectFailure(const std::string& arguments, int exit_code, Parts parts,
                     const char* prelude = "true") {
    const auto before = folder.snapshot();
    const Outcome outcome = run(arguments, prelude);
    EXPECT_EQ(outcome.exit_code, exit_code) << arguments << ": " << outcome.err;
    EXPECT_TRUE(mentions(outcome.err, parts));
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(folder.snapshot() == before) << arguments;
  }

  ScratchFolder folder;
};

TEST_F(Tools, GiveHelp) {
  EXPECT_TRUE(mentions(succeed("--help").out, {"compile", "plan", "train", "inspect"}));
  EXPECT_TRUE(mentions(succeed("help train").out, {"reprise train", "--resume"}));
  EXPECT_TRUE(succeed("--version").out.starts_with("reprise 0."));
  expectFailure("", 2, {"Usage"});
  expectFailure("trian", 2, {"'trian'", "train"});
  expectFailure("train a.rpx", 2, {"--data", "reprise train --help"});
}

TEST_F(Tools, RefuseBadOptions) {
  for (const std::string option :
       {"--lr nan", "--lr=-1", "--lr 1,5", "--steps 1.5", "--steps=-1", "--seed=-1", "--threads 0",
        "--beta1 1", "--out ''", "--unheard-of", "--schedule step", "--warmup 2.5", "--decay 3",
        "--final-lr 0", "--save-every 1", "--merge", "--validate-every 1"}) {
    expectFailure("train a.rpx --data a.txt " + option, 2,
                  {option.substr(0, option.find_first_of(" ="))});
  }
  expectFailure("train a.rpx --data absent.txt --out out", 2, {"absent.txt"});
  expectFailure("train a.rpx --data a.txt --out a.txt/out", 2, {"a.txt/out"});
  expectFailure("train \"$(printf '\\033[2J')\" --data a.txt", 2, {"\\x1b[2J"});
}

TEST_F(Tools, TrainForOnePassByDefault) {
  const Outcome outcome = train("--json --threads 9 --profile");
  ASSERT_EQ(std::ranges::count(outcome.out, '\n'), 4);
  const auto last = parseJson(outcome.out.substr(outcome.out.rfind('{')), "stdout");
  ASSERT_OK(last.status());
  EXPECT_EQ(last->at("step"), 4);
  EXPECT_GT(last->at("loss"), 0);
  EXPECT_GT(last->at("seconds"), 0);
  EXPECT_TRUE(mentions(
      outcome.err, {"26 tokens, in 7 rows of 4", "nothing will be saved", "step 4/4", "tokens/s",
                    "--max-threads 9", "on 4 threads", "250.0 ms         1  update\n"}));
}

TEST_F(Tools, ResumeToTheSameBytesUnderAnotherPlan) {
  train("--steps 9 --lr 0.5 --seed 3 --threads 1 --out unbroken");
  train("--steps 5 --lr 0.5 --seed 3 --out paused");
  writeProgram(toyProgram(/*other_plan=*/true));
  EXPECT_TRUE(
      train("--steps 9 --resume paused --out paused --json").out.starts_with(R"({"step": 6,)"));
  EXPECT_TRUE(folder.snapshot("paused") == folder.snapshot("unbroken"));
  expectFailure("train a.rpx --data a.txt --resume paused --steps 3", 2, {"step 9", "total"});
  EXPECT_TRUE(mentions(train("--resume paused").err, {"all of its steps", "--steps"}));
}

TEST_F(Tools, ResumeOnlyTheSameRun) {
  train("--steps 9 --lr 0.5 --schedule cosine --warmup 2 --out unbroken");
  train("--steps 9 --lr 0.5 --schedule cosine --warmup 2 --stop-after 5 --out paused");
  const std::string resume = "train a.rpx --resume paused --out paused --data ";
  expectFailure(resume + "a.txt --lr 0.25 --seed 1", 2,
                {"--lr was 0.5 and is now 0.25", "--seed", "--allow-changes"});
  expectFailure(resume + "a.txt --no-shuffle", 2, {"were shuffled"});
  expectFailure(resume + "a.txt --steps 12", 2, {"--steps", "was 9 and is now 12"});
  folder.write("edited.txt", "The quick brown fox jumps!");
  expectFailure(resume + "edited.txt", 2, {"other contents"});
  folder.write("short.txt", "The fox.");
  expectFailure(resume + "short.txt", 2, {"gave 7 rows and now gives 2"});
  EXPECT_TRUE(mentions(train("--resume paused --lr 0.25 --allow-changes").err, {"with changes"}));

  train("--auto-resume --out paused");
  EXPECT_TRUE(folder.snapshot("paused") == folder.snapshot("unbroken"));
}

TEST_F(Tools, SaveNothingThatIsSpoiltOrPartial) {
  train("--steps 1 --out old");
  for (const std::string out : {"old", "new/er"}) {
    const std::string command = "train a.rpx --data a.txt --out " + out;
    expectFailure(command + " --lr 1e30 --steps 50", 1, {"loss is not finite"});
  }
  std::vector<float> huge(kVocabulary, 1e10F);
  folder.write("huge/model.safetensors",
               safetensorsBytes({{"table", DType::kF32, {kVocabulary}, huge},
                                 {"scale", DType::kF32, {1}, std::vector{1.0F}}}));
  expectFailure("train a.rpx --data a.txt --weights huge --lr 1e38 --steps 1 --out old", 1,
                {"'table' is not finite"});

  // A limit on the size of files stands in for a full disk.
  schema::ProgramT large = toyProgram();
  addVariable(large, "large", schema::VariableKind::OptimizerState, {4 * kMebibyte});
  writeProgram(large);
  expectFailure("train a.rpx --data a.txt --out old", 1, {"cannot write", "training_state"},
                "ulimit -f 8192");
}

TEST_F(Tools, ProtectAndFindTheOriginalWeights) {
  train("--steps 0 --out model");
  schema::ProgramT program = toyProgram();
  program.weights_path = folder / "model";
  writeProgram(program);
  fs::create_directory_symlink("model", folder / "link");
  for (const std::string out : {"model", "link/", "absent/../model"}) {
    expectFailure("train a.rpx --data a.txt --out " + out, 2, {"overwrite"});
  }
  train("--steps 1 --resume model --out link");

  fs::remove(folder / "link");
  fs::rename(folder / "model", folder / "moved");
  expectFailure("train a.rpx --data a.txt", 2, {"no longer in", "/model", "--weights"});
  expectFailure("train a.rpx --data a.txt --weights moved --out moved", 2, {"overwrite"});
  train("--steps 0 --seed 9 --weights moved/model.safetensors --out copy");
  EXPECT_EQ(folder.read("copy/model.safetensors"), folder.read("moved/model.safetensors"));
}

TEST_F(Tools, FindATokenizerAndSaveIt) {
  const std::string json = tokenizerJson({"T h", "Th e"});
  folder.write("other/tokenizer.json", json);
  EXPECT_TRUE(succeed("tokenize other a.txt").out.starts_with("257\n32\n113\n"));
  EXPECT_TRUE(mentions(train("--tokenizer other --out out").err, {"24 tokens"}));
  EXPECT_EQ(folder.read("out/tokenizer.json"), json);

  schema::ProgramT program = toyProgram();
  program.assets.clear();
  writeProgram(program);
  EXPECT_TRUE(mentions(train("--weights out").err, {"24 tokens"}));
  expectFailure("train a.rpx --data a.txt", 2, {"--tokenizer"});
  program.budget_bytes = program.peak_bytes = program.arena_bytes + 10 * kMebibyte;
  writeProgram(program);
  expectFailure("train a.rpx --data a.txt --tokenizer other", 3, {"budget", "--budget"});

  folder.write("late.txt", std::string(100'000, '\n') + "\xFF");
  expectFailure("tokenize other late.txt", 2, {"late.txt: line 100001"});
}

TEST_F(Tools, InspectAProgramThatCannotRunHere) {
  schema::ProgramT program = toyProgram();
  program.target->features = {"teleport"};
  writeProgram(program);
  expectFailure("train a.rpx --data a.txt", 2, {"teleport", "--target cpu"});
  EXPECT_TRUE(mentions(succeed("inspect a.rpx --commands").out,
                       {"cannot run it", "train (3 commands)", "layer 0 meanSquare",
                        "labels: i32 [2, 4], 0 to 299 or -100, defaults to input_ids"}));
  const auto json = parseJson(succeed("inspect a.rpx --commands --json").out, "stdout");
  ASSERT_OK(json.status());
  EXPECT_EQ(json->at("target").at("runs_here"), false);
  EXPECT_EQ(json->at("inputs").at(0).at("shape").dump(), "[2,4]");
  EXPECT_EQ(json->at("entries").at(0).at("commands").at(2).at("units"), kVocabulary);
  EXPECT_EQ(json->at("arena_bytes"), program.arena_bytes);
}

#ifndef REPRISE_SANITIZE
/// A program of a large model's proportions, whose whole arena is touched.
schema::ProgramT largeProgram(const format::ReserveInputs& inputs) {
  schema::ProgramT program = toyProgram();
  program.max_threads = inputs.max_threads;
  for (auto& command : program.entries[0]->commands) {
    command->workspace =
        std::make_unique<schema::Slice>(program.arena_bytes, 64 * inputs.max_threads);
  }
  program.arena_bytes += 64 * inputs.max_threads;
  while (std::ssize(program.variables) < inputs.variables) {
    const size_t index = program.variables.size();
    const std::string name = absl::StrFormat("transformer.h.%d.attention.projection.weight", index);
    addVariable(
        program, name,
        index % 3 == 0 ? schema::VariableKind::Parameter : schema::VariableKind::OptimizerState,
        {96, 96})
        .aliases = {name.substr(12)};
  }
  schema::KernelT& kernel = *program.kernels.emplace_back(std::make_unique<schema::KernelT>());
  kernel.symbol = "useStack";
  kernel.units = inputs.max_threads;
  auto& commands = program.entries[0]->commands;
  while (std::ssize(commands) < inputs.commands) {
    schema::CommandT& command = *commands.emplace_back(std::make_unique<schema::CommandT>());
    command.kernel = program.kernels.size() - 1;
    command.reads.resize(6);
    command.writes.resize(3);
    command.label = "layer 11 attention.projection backward";
  }
  return program;
}

TEST_F(Tools, StayWithinThePredictedPeak) {
  const int64_t tokenizer_bytes = std::ssize(tokenizerJson());
  const format::ReserveInputs inputs = {.commands = 5000,
                                        .variables = 2000,
                                        .kernels = 4,
                                        .asset_bytes = tokenizer_bytes + 2,
                                        .tokenizer_json_bytes = tokenizer_bytes,
                                        .max_threads = 16};
  const schema::ProgramT program = largeProgram(inputs);
  writeProgram(program);
  folder.write("a.txt", std::string(kMebibyte, 'a'));
  train("--steps 0 --out out");
  const int64_t peak_bytes =
      train("--steps 1 --threads 16 --profile --resume out --out out").peak_bytes;
  const int64_t predicted_bytes = format::peakBytes(program.arena_bytes, inputs);
  EXPECT_LE(peak_bytes, predicted_bytes);
  EXPECT_GE(peak_bytes, predicted_bytes - 10 * kMebibyte);
}
#endif

}  // namespace
}  // namespace reprise::test
