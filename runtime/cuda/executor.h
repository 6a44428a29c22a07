// Running a program's entries on a stream: command by command, or as a graph.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/cuda/arena.h"
#include "runtime/cuda/kernels.h"
#include "runtime/cuda/memory_meter.h"
#include "runtime/execution/device.h"

namespace reprise::runtime::cuda {

/// Owns all that lives in a context, which must be current for every call, the destructor too.
class Executor {
 public:
  /// The program must outlive the executor.
  static absl::StatusOr<std::unique_ptr<Executor>> create(const schema::Program& program);

  Arena& arena() { return *arena_; }
  int64_t heldBytes() const { return meter_.heldBytes(); }

  /// An entry's first run goes command by command. That lets the driver and cuBLASLt load and
  /// allocate what they put off until first use, and pins a fault on its command. Later runs replay
  /// a graph, unless there is an observer.
  absl::Status run(size_t entry_index, CommandObserver* observer);

 private:
  Executor(const schema::Program& program, const MemoryMeter& meter)
      : program_(program), meter_(meter), graphs_(program.entries()->size()) {}

  absl::Status setUp();
  absl::Status runCommands(const schema::Entry& entry, CommandObserver* observer);
  absl::StatusOr<OwnedGraphExec> capture(const schema::Entry& entry);

  const schema::Program& program_;
  MemoryMeter meter_;
  // Each uses those above it.
  OwnedStream stream_;
  std::unique_ptr<Arena> arena_;
  std::unique_ptr<Kernels> kernels_;
  /// By entry; null until it has run.
  std::vector<OwnedGraphExec> graphs_;
};

}  // namespace reprise::runtime::cuda
