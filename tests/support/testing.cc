#include "tests/support/testing.h"

#include <cstdlib>
#include <fstream>

namespace reprise::test {

namespace fs = std::filesystem;

testing::AssertionResult mentions(std::string_view text, Parts parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string_view::npos) {
      return testing::AssertionFailure() << '"' << part << "\" is not in: " << text;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult failsWith(const absl::Status& status, int exit_code, Parts parts) {
  if (exitCode(status) != exit_code) {
    return testing::AssertionFailure() << "exits " << exitCode(status) << ": " << status;
  }
  return mentions(std::string(status.message()), parts);
}

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "reprise-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(std::string_view name, std::string_view contents) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  // Emptying a file that exists would make some file systems wait for the disk.
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string ScratchFolder::read(std::string_view name) const {
  return must(readFile(path_ / name, kGibibyte));
}

std::map<std::string, std::string> ScratchFolder::snapshot(std::string_view name) const {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_ / name)) {
    files[entry.path().lexically_relative(path_ / name)] =
        entry.is_directory() ? "" : must(readFile(entry.path(), kGibibyte));
  }
  return files;
}

std::string safetensorsBytes(const std::vector<TestTensor>& tensors,
                             const SafetensorsMetadata& metadata) {
  std::vector<TensorDescription> descriptions;
  std::string elements;
  for (const TestTensor& tensor : tensors) {
    descriptions.push_back(tensor.description);
    elements += tensor.bytes;
  }
  return safetensorsHeader(descriptions, metadata) + elements;
}

}  // namespace reprise::test
