#include "runtime/execution/instance.h"

#include <algorithm>
#include <utility>

#include "runtime/cpu/float_mode.h"
#include "support/dtype.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {

absl::StatusOr<std::unique_ptr<Instance>> Instance::create(std::shared_ptr<const Program> program,
                                                           int threads) {
  const schema::Program& description = program->description();
  ASSIGN_OR_RETURN(Arena arena, Arena::allocate(description.arena_bytes()));
  ASSIGN_OR_RETURN(std::unique_ptr<ThreadPool> pool,
                   ThreadPool::create(std::min<int>(threads, description.max_threads())));
  return std::unique_ptr<Instance>(
      new Instance(std::move(program), std::move(arena), std::move(pool)));
}

Instance::Instance(std::shared_ptr<const Program> program, Arena arena,
                   std::unique_ptr<ThreadPool> pool)
    : program_(std::move(program)), arena_(std::move(arena)), pool_(std::move(pool)) {
  for (const schema::Entry* entry : *program_->description().entries()) {
    entries_.push_back(bind(*entry));
  }
}

Instance::BoundEntry Instance::bind(const schema::Entry& entry) const {
  size_t argument_count = 0;
  for (const schema::Command* command : *entry.commands()) {
    argument_count += command->reads()->size() + command->writes()->size();
  }
  BoundEntry bound{.entry = &entry};
  // Calls point into `arguments`, which therefore must never grow past this.
  bound.arguments.reserve(argument_count);
  bound.calls.reserve(entry.commands()->size());

  std::byte* base = arena().data();
  for (const schema::Command* command : *entry.commands()) {
    const schema::Kernel& kernel = *program_->description().kernels()->Get(command->kernel());
    const schema::Slice* workspace = command->workspace();
    bound.calls.push_back({.function = program_->kernelFunction(command->kernel()),
                           .arguments = bound.arguments.data() + bound.arguments.size(),
                           .workspace = base + (workspace != nullptr ? workspace->offset() : 0),
                           .scratch_bytes = static_cast<int64_t>(kernel.scratch_bytes()),
                           .units = kernel.units(),
                           .grain = kernel.grain()});
    for (const auto* slices : {command->reads(), command->writes()}) {
      for (const schema::Slice* slice : *slices) bound.arguments.push_back(base + slice->offset());
    }
  }
  return bound;
}

std::span<std::byte> Instance::bytes(const schema::Variable& variable) const {
  return arena().subspan(
      variable.slice()->offset(),
      *tensorBytes(format::shapeOf(variable), format::elementBytes(variable.element_type())));
}

absl::Status Instance::run(std::string_view entry_name, CommandObserver* observer) {
  const auto bound =
      std::ranges::find(entries_, program_->file().findEntry(entry_name), &BoundEntry::entry);
  if (bound == entries_.end()) {
    return badInput("%s has no entry point %s", program_->file().name(), quote(entry_name));
  }
  const KernelFloatMode float_mode;
  const auto& commands = *bound->entry->commands();
  for (uint32_t index = 0; index < commands.size(); ++index) {
    if (observer != nullptr) observer->beforeCommand(index, *commands[index]);
    pool_->run(bound->calls[index]);
    if (observer != nullptr) observer->afterCommand(index, *commands[index]);
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
