// Carries MLIR's diagnostics to code that reports through absl::Status.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "mlir/IR/Diagnostics.h"

namespace reprise {

/// Keeps the first error that a context reports while this is alive.
class DiagnosticCapture {
 public:
  /// `subject` names the input in errors that have no place in a file.
  DiagnosticCapture(mlir::MLIRContext& context, std::string subject);

  /// The error, as "file:line:column: message".
  absl::Status error(absl::StatusCode code) const;

 private:
  std::string subject_;
  std::string message_;
  mlir::ScopedDiagnosticHandler handler_;
};

}  // namespace reprise
