// Reading the parts of a program that are for CUDA.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "runtime/format/program_generated.h"

namespace reprise::format {

/// 90 for the target "sm_90"; nothing for a name of another form.
std::optional<int> cudaArchitectureOf(const schema::Program& program);

struct PtxVersion {
  auto operator<=>(const PtxVersion&) const = default;

  int major_version = 0;
  int minor_version = 0;
};

/// From the `.version` directive, if the module has one.
std::optional<PtxVersion> ptxVersionOf(const schema::Module& module);

/// Null for a null pointer, and for a slice that the command does not have.
const schema::Slice* sliceOf(const schema::Argument& argument, const schema::Command& command);

/// An operand, with the extents of what memory holds.
struct StoredMatrix {
  const schema::MatrixOperand* operand;
  int64_t rows;
  int64_t columns;
};

struct StoredMatrices {
  StoredMatrix lhs;
  StoredMatrix rhs;
  StoredMatrix result;
};

StoredMatrices storedMatricesOf(const schema::Matmul& matmul);

}  // namespace reprise::format
