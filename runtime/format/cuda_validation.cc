#include "runtime/format/cuda_validation.h"

#include <array>
#include <limits>
#include <set>
#include <string_view>
#include <utility>

#include "runtime/format/cuda_program.h"
#include "runtime/format/kernel_abi.h"
#include "runtime/format/program_file.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::format {
namespace {

using enum schema::ElementType;

// The same on every architecture.
constexpr std::array<uint32_t, 3> kMaxGrid = {std::numeric_limits<int32_t>::max(), 65535, 65535};
constexpr uint32_t kMaxBlockThreads = 1024;

constexpr int64_t kNullSlice = -1;

/// These return what is wrong, or null.
const char* findFault(const schema::Launch& launch, const std::set<std::string_view>& modules) {
  if (!modules.contains(view(launch.module_()))) return "names a module that does not exist";
  if (launch.grid()->size() != kMaxGrid.size()) return "has a grid without three axes";
  for (uint32_t axis = 0; axis < kMaxGrid.size(); ++axis) {
    if (launch.grid()->Get(axis) > kMaxGrid[axis]) return "has too large a grid";
  }
  if (launch.threads() < 1 || launch.threads() > kMaxBlockThreads) {
    return "has a bad count of threads";
  }
  return nullptr;
}

const char* findFault(const schema::Matmul& matmul) {
  for (const int64_t extent : {matmul.batch(), matmul.m(), matmul.n(), matmul.k()}) {
    if (extent < 1 || !std::in_range<int32_t>(extent)) return "has a matmul of a bad size";
  }
  const schema::ElementType type = matmul.lhs()->element_type();
  const schema::ElementType result_type = matmul.result()->element_type();
  if ((type != F32 && type != BF16) || matmul.rhs()->element_type() != type ||
      (result_type != F32 && result_type != type)) {
    return "has a matmul of types that do not go together";
  }
  if (matmul.result()->transposed()) return "has a transposed result";
  const auto [lhs, rhs, result] = storedMatricesOf(matmul);
  for (const StoredMatrix& matrix : {lhs, rhs, result}) {
    if (matrix.operand->row_stride() < (matrix.rows > 1 ? matrix.columns : 0) ||
        matrix.operand->batch_stride() < 0) {
      return "has a matrix with a bad stride";
    }
  }
  if (matmul.batch() > 1 && matmul.result()->batch_stride() < matmul.n()) {
    return "has results that overlap";
  }
  return nullptr;
}

const char* findFault(const schema::Kernel& kernel, const std::set<std::string_view>& modules) {
  if (kernel.units() != 1) return "has other than one unit";
  for (const schema::Launch* launch : itemsOf(kernel.launches())) {
    if (kernel.matmul() != nullptr) return "has both launches and a matmul";
    if (const char* fault = findFault(*launch, modules)) return fault;
  }
  return kernel.matmul() != nullptr ? findFault(*kernel.matmul()) : nullptr;
}

/// For a pointer to `elements` of `element_bytes` each.
const char* findFault(const schema::Argument& argument, __int128 elements, int64_t element_bytes,
                      const schema::Command& command) {
  const schema::Slice* slice = sliceOf(argument, command);
  if (slice == nullptr) return "passes a slice that it does not have";
  if (argument.offset() + elements * element_bytes > slice->bytes()) {
    return "has an argument that exceeds its slice";
  }
  const bool is_aligned = (slice->offset() + argument.offset()) % element_bytes == 0;
  return is_aligned ? nullptr : "has a misaligned argument";
}

const char* findFault(const schema::Matmul& matmul, const schema::Command& command) {
  const auto find_fault = [&](const schema::Argument& argument, const StoredMatrix& matrix) {
    const schema::MatrixOperand& layout = *matrix.operand;
    const __int128 elements = __int128{matmul.batch() - 1} * layout.batch_stride() +
                              __int128{matrix.rows - 1} * layout.row_stride() + matrix.columns;
    return findFault(argument, elements, elementBytes(layout.element_type()), command);
  };
  const auto [lhs, rhs, result] = storedMatricesOf(matmul);
  for (const StoredMatrix& matrix : {lhs, rhs, result}) {
    if (const char* fault = find_fault(*matrix.operand->argument(), matrix)) return fault;
  }
  if (matmul.result()->argument()->slice() < command.reads()->size()) {
    return "writes a slice that it may only read";
  }
  if (matmul.addend() != nullptr) {
    if (const char* fault = find_fault(*matmul.addend(), result)) return fault;
  }
  if (matmul.bias() == nullptr) return nullptr;
  return findFault(*matmul.bias(), matmul.n(), elementBytes(matmul.result()->element_type()),
                   command);
}

const char* findFault(const schema::Command& command, const schema::Kernel& kernel) {
  if (kernel.scratch_bytes() > 0 && command.workspace()->offset() % kCudaArenaAlignmentBytes != 0) {
    return "has a misaligned workspace";
  }
  for (const schema::Launch* launch : itemsOf(kernel.launches())) {
    for (const schema::Argument* argument : *launch->arguments()) {
      if (argument->slice() == kNullSlice) continue;
      // Only the kernel knows how far it reaches from here.
      if (const char* fault = findFault(*argument, 0, 1, command)) return fault;
    }
  }
  return kernel.matmul() != nullptr ? findFault(*kernel.matmul(), command) : nullptr;
}

}  // namespace

absl::Status validateCudaProgram(const schema::Program& program) {
  if (!cudaArchitectureOf(program)) {
    return badInput("its target %s is not like 'sm_90'", quote(view(program.target()->name())));
  }
  if (program.peak_bytes() < program.arena_bytes()) return badInput("its arena exceeds its peak");
  std::set<std::string_view> modules;
  for (const schema::Module* module : itemsOf(program.modules())) {
    const std::string_view name = view(module->name());
    if (!modules.insert(name).second) return badInput("the name %s is used twice", quote(name));
    if (!isPlainFileName(name)) return badInput("module %s is not a plain file name", quote(name));
    if (!ptxVersionOf(*module)) return badInput("module %s has no PTX version", quote(name));
  }
  for (const schema::Kernel* kernel : *program.kernels()) {
    if (const char* fault = findFault(*kernel, modules)) {
      return badInput("kernel %s %s", quote(view(kernel->symbol())), fault);
    }
  }
  for (const schema::Entry* entry : *program.entries()) {
    for (uint32_t index = 0; index < entry->commands()->size(); ++index) {
      const schema::Command& command = *entry->commands()->Get(index);
      if (const char* fault = findFault(command, *program.kernels()->Get(command.kernel()))) {
        return badInput("command %d of entry %s %s", index, quote(view(entry->name())), fault);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace reprise::format
