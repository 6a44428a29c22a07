// A program's machine code, loaded into the process.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/format/kernel_abi.h"
#include "support/file.h"

namespace reprise::runtime {

class CodeLibrary {
 public:
  /// Loads an ELF shared object from memory, without touching the file system. `name` stands for
  /// it in messages.
  static absl::StatusOr<CodeLibrary> load(std::string_view shared_object, const std::string& name);

  /// The function stays valid as long as the library does.
  absl::StatusOr<format::KernelFunction> findKernel(const char* symbol) const;

 private:
  struct Unloader {
    void operator()(void* handle) const;
  };

  CodeLibrary(File file, void* handle) : file_(std::move(file)), handle_(handle) {}

  // The loader knows libraries by path, and this one's path is its descriptor. Closing that early
  // would let another program take the number, and be handed this one's code.
  File file_;
  std::unique_ptr<void, Unloader> handle_;
};

}  // namespace reprise::runtime
