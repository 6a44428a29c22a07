#include "support/status.h"

#include <cstdio>
#include <string>

#include "support/text.h"

namespace reprise {

int exitCode(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kUnimplemented:
      return 2;
    case absl::StatusCode::kResourceExhausted:
      return 3;
    default:
      return 1;
  }
}

int reportAndExitCode(const absl::Status& status) {
  if (!status.ok()) {
    // Messages quote paths and pieces of files, so this is where they are made safe to show.
    absl::FPrintF(stderr, "reprise: error: %s\n", printable(std::string(status.message())));
  }
  return exitCode(status);
}

}  // namespace reprise
