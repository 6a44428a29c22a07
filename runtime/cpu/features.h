// Whether this CPU can run a program's code.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "runtime/format/program_file.h"

namespace reprise::runtime {

struct Cpu {
  /// "x86_64" or "aarch64".
  std::string_view architecture;
  /// The extensions that both the processor and the operating system support, in LLVM's spelling.
  /// Only those that the compiler can emit are looked for.
  std::vector<std::string_view> features;
};

Cpu hostCpu();

/// Fails, naming what is missing, unless `cpu` can run every instruction of the program.
absl::Status checkTarget(const format::ProgramFile& file, const Cpu& cpu);

}  // namespace reprise::runtime
