// The stages from a model's forward graph to a program, in order.
#pragma once

#include <memory>
#include <string>

#include "mlir/Pass/Pass.h"

#include "compiler/backend.h"
#include "compiler/options.h"
#include "frontends/diagnostics.h"
#include "frontends/model.h"
#include "passes/step_solver.h"
#include "runtime/format/program_generated.h"

namespace reprise {

/// Registers every dialect that a stage reads or writes.
void registerDialects(mlir::DialectRegistry& registry);
/// A context with those dialects loaded.
std::unique_ptr<mlir::MLIRContext> createContext();

class Pipeline {
 public:
  /// `name` stands for the model in messages.
  Pipeline(Model model, std::string name, CompileOptions options, std::unique_ptr<Backend> backend);

  /// Adds the backward pass, the optimizer and evaluation to the forward graph. For a program that
  /// only predicts, the step is the forward pass.
  absl::Status buildTrainingStep();

  /// Fuses, plans and generates code for whatever the entries store. Consumes the model.
  absl::StatusOr<schema::ProgramT> compileStep();

  /// The stages of `compileStep` before the plan. None of them depends on the budget or the policy.
  absl::Status lowerStep();
  /// Plans a copy of the lowered step, as `compileStep` would with this policy and budget, but
  /// spends no work on a bound for its time.
  absl::StatusOr<schema::ProgramT> planCopy(const Policy& policy,
                                            std::optional<int64_t> budget_bytes);

  const CompileOptions& options() const { return options_; }
  /// These three need a lowered step.
  StepSolver& solver() { return *solver_; }
  int64_t reserveBytes() const { return backend_->reserveBytes(reserve_); }
  int64_t peakBytes(int64_t arena_bytes) const {
    return backend_->peakBytes(arena_bytes, reserve_);
  }

 private:
  /// The stages that come before the model is divided among ranks or differentiated.
  absl::Status prepareModel();
  absl::Status chunkRows();
  absl::Status dropTraining();
  /// Brings a graph from an ONNX file to the form that a native model has.
  absl::Status recognizeImported();
  absl::Status dumpPlanningProblem();
  absl::StatusOr<schema::ProgramT> planStep(bool bounds_time = true);
  absl::Status generateCode(schema::ProgramT& program);

  /// Runs a stage, verifies the module, and dumps it if that was asked for. A stage's failure has
  /// the code `blame`, which tells a fault of the model from one of ours.
  absl::Status stage(StringRef name, absl::StatusCode blame, function_ref<LogicalResult()> run);
  absl::Status stage(std::unique_ptr<mlir::Pass> pass, absl::StatusCode blame);
  absl::Status dump(StringRef file_name, std::string_view contents);

  Model model_;
  CompileOptions options_;
  std::unique_ptr<Backend> backend_;
  DiagnosticCapture diagnostics_;
  std::unique_ptr<StepSolver> solver_;
  format::ReserveInputs reserve_;
  int dumps_ = 0;
};

}  // namespace reprise
