// The C API's programs.
#include <memory>
#include <string>

#include "runtime/api/handles.h"
#include "runtime/api/tensors.h"
#include "runtime/execution/arena_map.h"
#include "runtime/format/settings.h"
#include "runtime/weights/stored_variable.h"

using namespace reprise;
using namespace reprise::runtime;
using namespace reprise::runtime::api;

namespace {

using MadeProgram = absl::StatusOr<std::unique_ptr<reprise_program>>;

MadeProgram wrap(const LoadedProgram& program) {
  RETURN_IF_ERROR(program.status());
  return std::make_unique<reprise_program>(*program);
}

reprise_role roleOf(const schema::Variable& variable) {
  using enum schema::VariableKind;
  if (variable.kind() == Parameter)
    return variable.frozen() ? REPRISE_FROZEN_WEIGHT : REPRISE_TRAINED_WEIGHT;
  if (variable.kind() == Buffer) return REPRISE_BUFFER;
  if (variable.kind() == Generation) return REPRISE_PREDICTIONS;
  return hasDefault(variable) || !format::itemsOf(variable.aliases()).empty()
             ? REPRISE_OPTIONAL_INPUT
             : REPRISE_INPUT;
}

reprise_program_info describe(const reprise_program& handle) {
  const format::ProgramFile& file = handle.program->file();
  const schema::Program& program = file.program();
  const format::Mesh mesh = format::meshOf(program);
  const absl::StatusOr<BatchLayout> layout = BatchLayout::of(*handle.program);
  return {.target = program.target()->name()->c_str(),
          .arena_bytes = ArenaMap::ownBytes(program, /*borrows_frozen=*/false),
          .tenant_arena_bytes = ArenaMap::ownBytes(program, /*borrows_frozen=*/true),
          .arena_alignment = ArenaMap::alignmentBytes(program),
          .peak_bytes = static_cast<int64_t>(program.peak_bytes()),
          .budget_bytes = static_cast<int64_t>(program.budget_bytes()),
          .step_rows =
              layout.ok() ? layout->rows * program.micro_steps() * mesh.size(format::kDataAxes) : 0,
          .context_tokens = program.context_tokens(),
          .tensor_count = handle.tensors.size(),
          .max_threads = static_cast<int32_t>(program.max_threads()),
          .ranks = mesh.size(),
          .is_for_gpu = format::isForCuda(program),
          .can_train = file.findEntry(format::kTrainEntry) != nullptr,
          .can_evaluate = file.findEntry(format::kEvalEntry) != nullptr,
          .can_forward = file.findEntry(format::kForwardEntry) != nullptr,
          .predicts_tokens = program.objective() == schema::Objective::NextToken ||
                             program.objective() == schema::Objective::MaskedToken};
}

}  // namespace

reprise_program::reprise_program(std::shared_ptr<const Program> loaded)
    : program(std::move(loaded)) {
  using enum schema::VariableKind;
  tensors = program->variablesOfKind({Parameter, Buffer, Input, Generation});
  std::erase_if(tensors, [](const schema::Variable* variable) {
    return variable->kind() == Generation && format::view(variable->name()) != format::kPredictions;
  });
}

reprise_status reprise_program_open(const char* path, reprise_program** program) {
  return handOut(program, "program", [&]() -> MadeProgram {
    ASSIGN_OR_RETURN(const std::filesystem::path file, readGivenPath("path", path));
    return wrap(Program::load(file));
  });
}

reprise_status reprise_program_open_memory(const void* bytes, size_t size,
                                           reprise_program** program) {
  return handOut(program, "program", [&]() -> MadeProgram {
    RETURN_IF_ERROR(checkGiven(bytes, "bytes"));
    ASSIGN_OR_RETURN(format::ProgramFile file,
                     format::ProgramFile::parse({static_cast<const char*>(bytes), size},
                                                "the program in memory"));
    return wrap(Program::load(std::move(file)));
  });
}

void reprise_program_release(reprise_program* program) { delete program; }

reprise_status reprise_program_get_info(const reprise_program* program,
                                        reprise_program_info* info) {
  return guard([&] {
    RETURN_IF_ERROR(checkGiven(program, "program"));
    return writeStruct(describe(*program), info, "info");
  });
}

reprise_status reprise_program_get_tensor(const reprise_program* program, size_t index,
                                          reprise_tensor_info* info) {
  return guard([&] {
    RETURN_IF_ERROR(checkGiven(program, "program"));
    if (index >= program->tensors.size())
      return badInput("there is no tensor %d; the program lists %d", index,
                      program->tensors.size());
    const schema::Variable& variable = *program->tensors[index];
    const std::span<const int64_t> shape = format::wholeShapeOf(variable);
    return writeStruct<reprise_tensor_info>({.name = variable.name()->c_str(),
                                             .shape = shape.data(),
                                             .ndim = static_cast<int32_t>(shape.size()),
                                             .dtype = toDlpack(savedTensor(variable).dtype),
                                             .role = roleOf(variable)},
                                            info, "info");
  });
}
