#include "compiler/tools/standalone.h"

#include <sys/utsname.h>

#include "runtime/format/bundle.h"
#include "runtime/format/program_file.h"
#include "support/status.h"
#include "support/weights_folder.h"

namespace reprise {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<StoredTensor>;

absl::Status checkRunsHere(const schema::TargetT& target) {
  utsname machine{};
  uname(&machine);
  if (target.architecture == format::kCudaArchitecture || target.architecture == machine.machine) {
    return absl::OkStatus();
  }
  return badInput(
      "--standalone copies this machine's runtime, which is for %s; compile on an %s machine",
      machine.machine, target.architecture);
}

absl::StatusOr<Tensors> findInModelFiles(const schema::ProgramT& program) {
  std::vector<std::shared_ptr<const File>> files;
  for (const auto& recorded : program.model_files) {
    ASSIGN_OR_RETURN(File file,
                     File::openForReading(fs::path(program.weights_path) / recorded->name));
    files.push_back(std::make_shared<const File>(std::move(file)));
  }
  Tensors tensors;
  for (const auto& variable : program.variables) {
    const schema::StoredRangeT* range = variable->stored.get();
    if (range == nullptr) continue;
    const DType dtype = *parseDType(range->dtype);
    tensors.push_back({.file = files[range->file],
                       .name = variable->name,
                       .dtype = dtype,
                       .shape = variable->shape,
                       .offset_bytes = static_cast<int64_t>(range->offset),
                       .bytes = *tensorBytes(variable->shape, dtypeBytes(dtype))});
  }
  return tensors;
}

absl::StatusOr<Tensors> findInSafetensors(const schema::ProgramT& program) {
  using enum schema::VariableKind;
  std::vector<ExpectedTensor> expected;
  for (const auto& variable : program.variables) {
    if (variable->kind != Parameter && variable->kind != Buffer) continue;
    expected.push_back({.name = variable->name,
                        .aliases = variable->aliases,
                        .shape = variable->shape,
                        .is_optional = variable->fresh});
  }
  ASSIGN_OR_RETURN(std::vector found, findWeights(program.weights_path, expected));
  Tensors tensors;
  for (size_t index = 0; index < found.size(); ++index) {
    if (found[index]) tensors.emplace_back(*found[index]).name = expected[index].name;
  }
  return tensors;
}

absl::StatusOr<Tensors> findWeightsOf(const schema::ProgramT& program) {
  if (program.weights_path.empty()) {
    return badInput(
        "--with-weights needs weights, and the model came with none; name them with --weights");
  }
  return program.model_files.empty() ? findInSafetensors(program) : findInModelFiles(program);
}

}  // namespace

absl::Status writeStandalone(const fs::path& path, const schema::ProgramT& program,
                             bool with_weights) {
  RETURN_IF_ERROR(checkRunsHere(*program.target));
  std::error_code error;
  const absl::StatusOr<File> runtime = File::openForReading(
      fs::read_symlink("/proc/self/exe", error).replace_filename("reprise-run"));
  RETURN_IF_ERROR(withContext(runtime.status(), "--standalone needs the runtime installed"));
  ASSIGN_OR_RETURN(const Tensors weights, with_weights ? findWeightsOf(program) : Tensors());
  const auto write = [&](File& out) {
    return format::Bundle::write(out, *runtime, format::serializeProgram(program), weights);
  };
  return writeFileAtomically(path, write, /*is_executable=*/true);
}

}  // namespace reprise
