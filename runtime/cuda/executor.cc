#include "runtime/cuda/executor.h"

#include <nvtx3/nvToolsExt.h>

#include "runtime/format/program_file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime::cuda {
namespace {

/// Names a stretch of work in a profiler such as Nsight Systems. Without one it costs a branch.
class NamedRange {
 public:
  explicit NamedRange(const flatbuffers::String* name) {
    nvtxRangePushA(name != nullptr ? name->c_str() : "");
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() { nvtxRangePop(); }
};

/// Calls `issue` in a range named by the command's label, and names the command in its error.
absl::Status issueCommand(const schema::Entry& entry, uint32_t index,
                          absl::FunctionRef<absl::Status(const schema::Command&)> issue) {
  const schema::Command& command = *entry.commands()->Get(index);
  const NamedRange range(command.label());
  const absl::Status status = issue(command);
  if (status.ok()) return absl::OkStatus();
  return withContext(status, "command %d, %s", index, quote(format::view(command.label())));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> Executor::create(const schema::Program& program) {
  ASSIGN_OR_RETURN(const MemoryMeter meter, MemoryMeter::start(program));
  std::unique_ptr<Executor> executor(new Executor(program, meter));
  RETURN_IF_ERROR(executor->meter_.measure([&] { return executor->setUp(); }));
  RETURN_IF_ERROR(executor->meter_.checkBudget());
  return executor;
}

absl::Status Executor::setUp() {
  // The legacy stream cannot be captured, and a stream that waits for it would be broken by any use
  // of it during capture.
  CUstream stream = nullptr;
  RETURN_IF_ERROR(driver().stream_create(&stream, CU_STREAM_NON_BLOCKING));
  stream_.reset(stream);
  ASSIGN_OR_RETURN(arena_, Arena::allocate(program_, stream));
  ASSIGN_OR_RETURN(Kernels kernels, Kernels::prepare(program_, arena_->base()));
  kernels_ = std::make_unique<Kernels>(std::move(kernels));
  return absl::OkStatus();
}

absl::Status Executor::run(size_t entry_index, CommandObserver* observer) {
  const schema::Entry& entry = *program_.entries()->Get(entry_index);
  const NamedRange range(entry.name());
  OwnedGraphExec& graph = graphs_[entry_index];
  if (graph == nullptr) {
    RETURN_IF_ERROR(meter_.measure([&]() -> absl::Status {
      RETURN_IF_ERROR(runCommands(entry, observer));
      ASSIGN_OR_RETURN(graph, capture(entry));
      return absl::OkStatus();
    }));
    return meter_.checkBudget();
  }
  if (observer != nullptr) return runCommands(entry, observer);
  RETURN_IF_ERROR(driver().graph_launch(graph.get(), stream_.get()));
  return driver().stream_synchronize(stream_.get());
}

absl::Status Executor::runCommands(const schema::Entry& entry, CommandObserver* observer) {
  // Pending copies are no part of the first command.
  RETURN_IF_ERROR(driver().stream_synchronize(stream_.get()));
  for (uint32_t index = 0; index < entry.commands()->size(); ++index) {
    RETURN_IF_ERROR(issueCommand(entry, index, [&](const schema::Command& command) {
      if (observer != nullptr) observer->beforeCommand(index, command);
      RETURN_IF_ERROR(kernels_->enqueue(command, stream_.get()));
      RETURN_IF_ERROR(driver().stream_synchronize(stream_.get()));
      if (observer != nullptr) observer->afterCommand(index, command);
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<OwnedGraphExec> Executor::capture(const schema::Entry& entry) {
  // In the global mode, an allocation on any other thread of the process would fail meanwhile.
  RETURN_IF_ERROR(
      driver().stream_begin_capture(stream_.get(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  absl::Status status;
  for (uint32_t index = 0; status.ok() && index < entry.commands()->size(); ++index) {
    status = issueCommand(entry, index, [&](const schema::Command& command) {
      return kernels_->enqueue(command, stream_.get());
    });
  }
  // Even a capture that failed must be ended.
  CUgraph captured = nullptr;
  status.Update(driver().stream_end_capture(stream_.get(), &captured));
  const OwnedGraph graph(captured);
  RETURN_IF_ERROR(status);

  CUgraphExec executable = nullptr;
  RETURN_IF_ERROR(driver().graph_instantiate_with_flags(&executable, graph.get(), 0));
  return OwnedGraphExec(executable);
}

}  // namespace reprise::runtime::cuda
