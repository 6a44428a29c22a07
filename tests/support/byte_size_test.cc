#include "support/byte_size.h"

#include "tests/support/testing.h"

namespace reprise::test {
namespace {

TEST(ByteSize, ReadsWhatPeopleType) {
  const std::map<std::string, int64_t> cases = {
      {"1", 1},
      {"2147483648", 2 * kGibibyte},
      {"2GiB", 2 * kGibibyte},
      {"2048MiB", 2 * kGibibyte},
      {"2g", 2 * kGibibyte},
      {"2Gi", 2 * kGibibyte},
      {" 2 gIb ", 2 * kGibibyte},
      {"1.5 GB", 1'500'000'000},
      {"4.35gb", 4'350'000'000},
      {".5k", 512},
      {"0.1KiB", 102},
      {"2e9", 2'000'000'000},
      {"1.5E+3 MB", 1'500'000'000},
      {"100 bytes", 100},
      {"1TB", 1'000'000'000'000},
      {"1.00000000000000000000000000000001MB", 1'000'000},
      {"9223372036854775807", INT64_MAX},
  };
  for (const auto& [text, bytes] : cases) EXPECT_EQ(must(parseByteSize(text)), bytes) << text;
}

TEST(ByteSize, RefusesTheRest) {
  for (const char* text :
       {"", "GiB", "lots", "nan", "inf", "2 GiBs", "1.2.3", "0x10", "2e", "1 2"}) {
    EXPECT_TRUE(isBadInput(parseByteSize(text), {"not a size", "2GiB"})) << text;
  }
  for (const char* text : {"9223372036854775808", "9999999PiB", "1e400"}) {
    EXPECT_TRUE(isBadInput(parseByteSize(text), {text, "too large"}));
  }
  EXPECT_TRUE(isBadInput(parseByteSize("1,5GB"), {"ambiguous", "1.5GB"}));
  EXPECT_TRUE(isBadInput(parseByteSize("-1GB"), {"positive"}));
  EXPECT_TRUE(isBadInput(parseByteSize("0GiB"), {"at least one byte"}));
  EXPECT_TRUE(isBadInput(parseByteSize("0.4"), {"at least one byte"}));
}

TEST(ByteSize, FormatsThreeDigits) {
  EXPECT_EQ(formatBytes(0), "0 B");
  EXPECT_EQ(formatBytes(1023), "1023 B");
  EXPECT_EQ(formatBytes(12'800), "12.5 KiB");
  EXPECT_EQ(formatBytes(kMebibyte - 1), "1.00 MiB");
  EXPECT_EQ(formatBytes(497'759'232), "475 MiB");
  EXPECT_EQ(formatBytes(1'524'713'390), "1.42 GiB");
  EXPECT_EQ(formatBytes(INT64_MAX), "8.00 EiB");
}

TEST(ByteSize, ABudgetRoundsUp) {
  EXPECT_EQ(formatBudget(3 * kMebibyte), "3MiB");
  EXPECT_EQ(formatBudget(3 * kMebibyte + 1), "4MiB");
}

}  // namespace
}  // namespace reprise::test
