#include "support/file.h"

#include <sys/stat.h>

#include <thread>

#include "tests/support/testing.h"

namespace reprise::test {
namespace {

TEST(File, ReadsUpToTheLimit) {
  const ScratchFolder folder;
  EXPECT_EQ(must(readFile(folder.write("a", "12345"), 5)), "12345");
  EXPECT_EQ(must(readFile(folder.write("empty", ""), 0)), "");
  EXPECT_TRUE(isBadInput(readFile(folder / "a", 4), {"/a", "limit of 4 B"}));
  EXPECT_TRUE(isBadInput(readFile("/dev/zero", kMebibyte), {"limit of 1.00 MiB"}));
  EXPECT_TRUE(isBadInput(readFile(folder / "absent", 4), {"absent", "No such file"}));
  EXPECT_TRUE(isBadInput(readFile(folder.path(), 4), {"is a folder"}));
}

TEST(File, PassesThroughAPipe) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::string contents(200'000, 'x');
  const std::jthread writer([&] { EXPECT_OK(writeFileAtomically(folder / "pipe", contents)); });
  EXPECT_EQ(folder.read("pipe"), contents);
}

TEST(File, ReplacesTheTargetOfALinkAndLeavesNoDraft) {
  const ScratchFolder folder;
  std::filesystem::create_symlink(folder.write("target", "old"), folder / "link");
  ASSERT_OK(writeFileAtomically(folder / "link", "new"));
  EXPECT_EQ(folder.snapshot(),
            (std::map<std::string, std::string>{{"link", "new"}, {"target", "new"}}));
}

TEST(File, NamesTheFileThatCannotBeWritten) {
  const ScratchFolder folder;
  EXPECT_TRUE(isBadInput(writeFileAtomically(folder / "absent/a.rpx", "x"), {"absent/a.rpx"}));
  EXPECT_TRUE(isBadInput(writeFileAtomically(folder.path(), "x"), {"directory"}));
  EXPECT_TRUE(folder.snapshot().empty());
}

}  // namespace
}  // namespace reprise::test
