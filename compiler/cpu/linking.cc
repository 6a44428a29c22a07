#include "compiler/cpu/linking.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"

#include "support/byte_size.h"
#include "support/file.h"
#include "support/status.h"

LLD_HAS_DRIVER(elf)

namespace reprise::cpu {

absl::StatusOr<std::string> linkSharedObject(const std::map<std::string, std::string>& objects,
                                             const std::map<std::string, std::string>& aliases) {
  llvm::SmallString<128> created;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("reprise", created)) {
    return runFailure("cannot create a temporary folder: %s; set TMPDIR to a writable folder",
                      error.message());
  }
  llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(created); });
  std::filesystem::path folder = created.c_str();
  std::filesystem::path output = folder / "kernels.so";

  std::vector<std::string> words = {"ld.lld",      "-shared", "--threads=1", "-z",
                                    "noexecstack", "-o",      output};
  for (const auto& [name, contents] : objects) {
    ASSIGN_OR_RETURN(File file, File::create(words.emplace_back(folder / (name + ".o"))));
    RETURN_IF_ERROR(file.write(asBytes(contents)));
  }
  for (const auto& [alias, symbol] : aliases) {
    words.push_back(absl::StrFormat("--defsym=%s=%s", alias, symbol));
  }

  std::string messages;
  llvm::raw_string_ostream log(messages);
  auto arguments = llvm::map_to_vector(words, [](const std::string& word) { return word.c_str(); });
  if (lld::lldMain(arguments, log, log, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    return runFailure("linking the kernels failed: %s", messages);
  }
  return readFile(output, kGibibyte);
}

}  // namespace reprise::cpu
