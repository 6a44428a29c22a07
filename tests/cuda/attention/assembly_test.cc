// What NVIDIA's assembler makes of the modules.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "absl/strings/str_format.h"

#include "compiler/cuda/attention/modules.h"
#include "tests/support/testing.h"

namespace reprise::cuda::test {
namespace {

void expectOnlyRegisters(const attention::Module& module, const char* architecture) {
  reprise::test::ScratchFolder folder;
  std::string command =
      absl::StrFormat("'%s' --verbose --warning-as-error --gpu-name %s '%s' -o '%s' >'%s' 2>&1",
                      REPRISE_PTXAS, architecture, folder.write("module.ptx", module.ptx).string(),
                      (folder / "module.cubin").string(), (folder / "report").string());
  // NOLINTNEXTLINE(bugprone-command-processor): the test makes the whole command.
  EXPECT_EQ(std::system(command.c_str()), 0) << folder.read("report");
  EXPECT_THAT(
      folder.read("report"),
      testing::HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
  // The report has a line for each function, so there must be just the one.
  EXPECT_EQ(module.ptx.find(".func"), std::string_view::npos) << module.name;
}

TEST(AttentionAssembly, NoModuleSpillsOnHopper) {
  for (const attention::Module& module : attention::modules()) expectOnlyRegisters(module, "sm_90");
}

TEST(AttentionAssembly, HeadSize64DoesNotSpillOnAmpereOrBlackwell) {
  int count = 0;
  for (const attention::Module& module : attention::modules()) {
    if (module.name.find("_mma64") == std::string_view::npos) continue;
    expectOnlyRegisters(module, "sm_80");
    expectOnlyRegisters(module, "sm_120");
    ++count;
  }
  EXPECT_EQ(count, 6);
}

}  // namespace
}  // namespace reprise::cuda::test
