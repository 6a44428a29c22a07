// A whole CUDA program around a few lines of PTX, and the parts to build others from.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/runtime/toy_program.h"

namespace reprise::test {

inline constexpr int64_t kRows = 4;
inline constexpr int64_t kFeatures = 3;

/// Has the entry "train", with no commands, and a reserve of 1 MiB once `finish` has been called.
schema::ProgramT emptyCudaProgram();
void finish(schema::ProgramT& program);

/// Places it at the end of the arena, on the alignment of a GPU's buffers.
schema::Slice addBuffer(schema::ProgramT& program, std::string name, schema::VariableKind kind,
                        std::vector<int64_t> shape,
                        schema::ElementType type = schema::ElementType::F32);

/// Appends a command that has a kernel of its own, and returns the kernel.
schema::KernelT& addKernel(schema::ProgramT& program, const std::string& symbol,
                           std::vector<schema::Slice> reads, std::vector<schema::Slice> writes);

std::unique_ptr<schema::Argument> argument(int64_t slice, uint64_t offset_bytes = 0);
std::unique_ptr<schema::MatrixOperandT> matrix(int64_t slice, int64_t row_stride,
                                               bool transposed = false);

/// Fits "x" [kRows, kFeatures] * "weight" + "bias" to "y" [kRows, 1], by gradient descent on the
/// weight. Its kernels are the matmul "predict", the launch "errors" and the matmul "update".
/// `padding_bytes` moves every buffer, as another plan would.
schema::ProgramT regressionProgram(uint64_t padding_bytes = 0);

/// A file of `2 * kRows` rows of "x" and "y".
std::string regressionRows();

/// The losses of its first steps on those rows, in order, computed on the host.
std::vector<double> regressionLosses(int steps, double learning_rate);

template <typename Element>
void writeVariable(runtime::Instance& instance, std::string_view name,
                   const std::vector<Element>& elements) {
  ASSERT_OK(instance.write(*instance.program().file().findVariable(name), 0,
                           std::as_bytes(std::span(elements))));
}

template <typename Element = float>
std::vector<Element> readVariable(const runtime::Instance& instance, std::string_view name) {
  const schema::Variable& variable = *instance.program().file().findVariable(name);
  std::vector<Element> elements(format::variableBytes(variable) / sizeof(Element));
  EXPECT_OK(instance.read(variable, 0, std::as_writable_bytes(std::span(elements))));
  return elements;
}

}  // namespace reprise::test
