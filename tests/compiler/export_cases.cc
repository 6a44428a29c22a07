// reprise-export-cases: writes the table of op cases as programs and their expected results, for
// `reprise-check-cases` to run where there is no compiler.

#include "absl/strings/str_cat.h"

#include "tests/compiler/op_cases.h"
#include "tests/support/testing.h"

namespace reprise::test {
namespace {

absl::Status exportTrial(const Trial& trial, const std::string& target,
                         const std::filesystem::path& folder) {
  schema::ProgramT program = trial.graph().compile(trial.options(target));
  std::vector<TestTensor> tensors;
  auto add = [&](const char* prefix, const Tensors& values) {
    for (const auto& variable : program.variables) {
      auto found = values.find(variable->name);
      if (found == values.end()) continue;
      const std::vector<double>& x = found->second;
      if (variable->element_type == schema::ElementType::I32) {
        tensors.emplace_back(prefix + variable->name, DType::kI32, variable->shape,
                             std::vector<int32_t>(x.begin(), x.end()));
      } else {
        tensors.emplace_back(prefix + variable->name, DType::kF32, variable->shape,
                             std::vector<float>(x.begin(), x.end()));
      }
    }
  };
  add("in.", trial.variables());
  add("out.", trial.expected(target));
  RETURN_IF_ERROR(
      writeFileAtomically(folder / (trial.name() + ".rpx"), format::serializeProgram(program)));
  return writeFileAtomically(
      folder / (trial.name() + ".safetensors"),
      safetensorsBytes(tensors, {{"tolerance", absl::StrCat(trial.tolerance())}}));
}

absl::Status exportTrials(std::span<char*> arguments) {
  if (arguments.empty() || arguments.size() > 2)
    return badInput("usage: reprise-export-cases DIR [TARGET]");
  std::error_code error;
  std::filesystem::create_directories(arguments[0], error);
  if (error) return badInput("cannot create %s: %s", arguments[0], error.message());
  for (const Trial& trial : allTrials()) {
    RETURN_IF_ERROR(
        exportTrial(trial, arguments.size() == 2 ? arguments[1] : "cuda", arguments[0]));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace reprise::test

int main(int argc, char** argv) {
  return reprise::reportAndExitCode(reprise::test::exportTrials({argv + 1, argv + argc}));
}
