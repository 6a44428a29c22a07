#include "support/safetensors.h"

#include <cmath>
#include <numeric>

#include "tests/support/testing.h"

namespace reprise::test {
namespace {

class Safetensors : public testing::Test {
 protected:
  absl::StatusOr<SafetensorsFile> open(std::string_view bytes) {
    return openSafetensors(folder.write("a.safetensors", bytes));
  }

  absl::StatusOr<SafetensorsFile> openWithEntry(std::string_view entry) {
    const std::string header = absl::StrFormat(R"({"x": %s})", entry);
    const uint64_t length = header.size();
    return open(std::string(reinterpret_cast<const char*>(&length), 8) + header + "12345678");
  }

  template <typename Stored>
  std::vector<float> floatsOf(DType dtype, const std::vector<Stored>& stored) {
    const SafetensorsFile file =
        must(open(safetensorsBytes({{"x", dtype, {std::ssize(stored)}, stored}})));
    std::vector<float> values(stored.size());
    EXPECT_OK(file.tensors.at("x").readFloats(0, values));
    return values;
  }

  template <typename Stored>
  int64_t integerOf(DType dtype, Stored stored) {
    const SafetensorsFile file =
        must(open(safetensorsBytes({{"x", dtype, {}, std::vector{stored}}})));
    int64_t value = 0;
    EXPECT_OK(file.tensors.at("x").readIntegers(0, {&value, 1}));
    return value;
  }

  ScratchFolder folder;
};

TEST_F(Safetensors, WritesTheStandardHeader) {
  const std::vector<TensorDescription> tensors = {{"a", DType::kF32, {2, 3}},
                                                  {"b", DType::kU8, {}}};
  const std::string header = safetensorsHeader(tensors, {{"format", "pt"}});
  EXPECT_EQ(header.substr(0, 8), std::string("\x90\0\0\0\0\0\0\0", 8));
  EXPECT_EQ(header.substr(8), R"({"__metadata__":{"format":"pt"},)"
                              R"("a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},)"
                              R"("b":{"dtype":"U8","shape":[],"data_offsets":[24,25]}}   )");
}

TEST_F(Safetensors, ConvertsFloats) {
  EXPECT_EQ(floatsOf<uint16_t>(DType::kF16, {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x83FF, 0x7C00}),
            (std::vector<float>{1, -2.5, 65504, 0x1p-24, -0x3FFp-24, INFINITY}));
  EXPECT_TRUE(std::isnan(floatsOf<uint16_t>(DType::kF16, {0x7E00})[0]));
  EXPECT_EQ(floatsOf<uint16_t>(DType::kBF16, {0x3F80, 0xC049}), (std::vector<float>{1, -3.140625}));
  EXPECT_EQ(floatsOf<float>(DType::kF32, {0.1F}), std::vector{0.1F});

  std::vector<double> longer_than_the_buffer(10'001);
  std::iota(longer_than_the_buffer.begin(), longer_than_the_buffer.end(), 0.5);
  EXPECT_EQ(floatsOf(DType::kF64, longer_than_the_buffer),
            std::vector<float>(longer_than_the_buffer.begin(), longer_than_the_buffer.end()));
}

TEST_F(Safetensors, ConvertsIntegers) {
  EXPECT_EQ(integerOf<int8_t>(DType::kI8, -100), -100);
  EXPECT_EQ(integerOf<uint8_t>(DType::kU8, 200), 200);
  EXPECT_EQ(integerOf<int16_t>(DType::kI16, -100), -100);
  EXPECT_EQ(integerOf<uint16_t>(DType::kU16, 50'256), 50'256);
  EXPECT_EQ(integerOf<int32_t>(DType::kI32, -100), -100);
  EXPECT_EQ(integerOf<uint32_t>(DType::kU32, UINT32_MAX), UINT32_MAX);
  EXPECT_EQ(integerOf<int64_t>(DType::kI64, INT64_MIN), INT64_MIN);
  EXPECT_EQ(integerOf<uint64_t>(DType::kU64, -100), INT64_MAX);
}

TEST_F(Safetensors, RefusesEveryTruncation) {
  const std::string bytes = safetensorsBytes({{"x", DType::kF32, {2}, std::vector{1.0F, 2.0F}}});
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(
        isBadInput(open(bytes.substr(0, size)), {"a.safetensors", size > 8 ? "cut short" : ""}));
  }
}

TEST_F(Safetensors, RefusesBadEntries) {
  ASSERT_OK(openWithEntry(R"({"dtype": "F32", "shape": [2], "data_offsets": [0, 8]})").status());
  for (const char* entry : {
           R"(3)",
           R"({"shape": [2], "data_offsets": [0, 8]})",
           R"({"dtype": "F32", "shape": [2]})",
           R"({"dtype": "F32", "shape": [3], "data_offsets": [0, 8]})",
           R"({"dtype": "F32", "shape": [-2], "data_offsets": [0, 8]})",
           R"({"dtype": "F32", "shape": [2], "data_offsets": [8, 0]})",
           R"({"dtype": "F32", "shape": [2], "data_offsets": [0, 8, 8]})",
           R"({"dtype": "F32", "shape": [4611686018427387906], "data_offsets": [0, 8]})",
       }) {
    EXPECT_TRUE(isBadInput(openWithEntry(entry), {"tensor 'x'", "damaged"})) << entry;
  }
}

TEST_F(Safetensors, RecognizesOtherFiles) {
  EXPECT_TRUE(isBadInput(open("version https://git-lfs.github.com/spec/v1\n"), {"git lfs pull"}));
  EXPECT_TRUE(isBadInput(open("PK\x03\x04 and so on"), {"torch.save"}));
  EXPECT_TRUE(isBadInput(open("<!DOCTYPE html>"), {"not a safetensors file"}));
  EXPECT_TRUE(isBadInput(open("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF{}"), {"limit of 16.0 MiB"}));
}

}  // namespace
}  // namespace reprise::test
