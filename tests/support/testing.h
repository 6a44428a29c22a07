// Helpers for tests that deal in files and statuses.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/safetensors.h"
#include "support/status.h"

#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), absl::OkStatus())

namespace reprise::test {

/// The value, or else the test fails with the error and ends.
template <typename Value>
Value must(absl::StatusOr<Value> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

using Parts = std::initializer_list<std::string_view>;

testing::AssertionResult mentions(std::string_view text, Parts parts);

/// Whether `status` leads to that exit status, with a message that holds all of `parts`.
testing::AssertionResult failsWith(const absl::Status& status, int exit_code, Parts parts);

inline testing::AssertionResult isBadInput(const absl::Status& status, Parts parts) {
  return failsWith(status, 2, parts);
}
template <typename Value>
testing::AssertionResult isBadInput(const absl::StatusOr<Value>& result, Parts parts) {
  return isBadInput(result.status(), parts);
}

/// A fresh folder that is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

  /// Creates any folders on the way, and returns the file's path.
  std::filesystem::path write(std::string_view name, std::string_view contents) const;
  std::string read(std::string_view name) const;

  /// Every file's contents, by its path from the subfolder `name`. A folder's are empty.
  std::map<std::string, std::string> snapshot(std::string_view name = ".") const;

 private:
  std::filesystem::path path_;
};

struct TestTensor {
  template <typename Element>
  TestTensor(std::string name, DType dtype, std::vector<int64_t> shape,
             const std::vector<Element>& elements)
      : description{std::move(name), dtype, std::move(shape)},
        bytes(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)) {}

  TensorDescription description;
  std::string bytes;
};

std::string safetensorsBytes(const std::vector<TestTensor>& tensors,
                             const SafetensorsMetadata& metadata = {});

}  // namespace reprise::test
