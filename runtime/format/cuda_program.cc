#include "runtime/format/cuda_program.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "runtime/format/program_file.h"

namespace reprise::format {
namespace {

bool takePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Versions and architectures are small, which keeps arithmetic on them safe.
std::optional<int> takeNumber(std::string_view& text) {
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// Drops everything before `position`, which may be `npos`.
void skipTo(std::string_view& text, size_t position) {
  text.remove_prefix(std::min(position, text.size()));
}

void skipSpaceAndComments(std::string_view& text) {
  while (true) {
    skipTo(text, text.find_first_not_of(" \t\r\n"));
    if (takePrefix(text, "//")) {
      skipTo(text, text.find('\n'));
    } else if (takePrefix(text, "/*")) {
      skipTo(text, text.find("*/"));
      takePrefix(text, "*/");
    } else {
      return;
    }
  }
}

StoredMatrix stored(const schema::MatrixOperand* operand, int64_t rows, int64_t columns) {
  return operand->transposed() ? StoredMatrix{operand, columns, rows}
                               : StoredMatrix{operand, rows, columns};
}

}  // namespace

std::optional<int> cudaArchitectureOf(const schema::Program& program) {
  std::string_view name = view(program.target()->name());
  if (!takePrefix(name, "sm_")) return std::nullopt;
  const std::optional<int> number = takeNumber(name);
  return name.empty() ? number : std::nullopt;
}

std::optional<PtxVersion> ptxVersionOf(const schema::Module& module) {
  std::string_view text = view(module.ptx());
  skipSpaceAndComments(text);
  if (!takePrefix(text, ".version")) return std::nullopt;
  skipSpaceAndComments(text);
  const std::optional<int> major_version = takeNumber(text);
  if (!major_version || !takePrefix(text, ".")) return std::nullopt;
  const std::optional<int> minor_version = takeNumber(text);
  if (!minor_version) return std::nullopt;
  return PtxVersion{*major_version, *minor_version};
}

const schema::Slice* sliceOf(const schema::Argument& argument, const schema::Command& command) {
  int64_t index = argument.slice();
  if (index < 0) return nullptr;
  for (const auto* slices : {command.reads(), command.writes()}) {
    if (index < slices->size()) return slices->Get(index);
    index -= slices->size();
  }
  return index == 0 ? command.workspace() : nullptr;
}

StoredMatrices storedMatricesOf(const schema::Matmul& matmul) {
  return {.lhs = stored(matmul.lhs(), matmul.m(), matmul.k()),
          .rhs = stored(matmul.rhs(), matmul.k(), matmul.n()),
          .result = stored(matmul.result(), matmul.m(), matmul.n())};
}

}  // namespace reprise::format
