// A program with an arena and threads of its own: the executor.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/cpu/arena.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/execution/program.h"

namespace reprise::runtime {

/// Is called around each command, on the thread that called `run`, while no kernel is running.
/// `index` is the command's position in its entry.
class CommandObserver {
 public:
  virtual ~CommandObserver() = default;
  virtual void beforeCommand(size_t /*index*/, const schema::Command&) {}
  virtual void afterCommand(size_t /*index*/, const schema::Command&) {}
};

template <typename Element>
std::span<Element> viewAs(std::span<std::byte> bytes) {
  return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

/// For one thread at a time. Separate instances are independent.
class Instance {
 public:
  /// Every variable starts as zeros, and no page of the arena is resident yet. `threads` is capped
  /// at the program's `max_threads`.
  static absl::StatusOr<std::unique_ptr<Instance>> create(std::shared_ptr<const Program> program,
                                                          int threads);

  const Program& program() const { return *program_; }
  int threads() const { return pool_->threads(); }
  std::span<std::byte> arena() const { return arena_.bytes(); }

  /// The variable's elements, without any padding.
  std::span<std::byte> bytes(const schema::Variable& variable) const;

  /// The elements of the variable of this name; empty if there is none.
  template <typename Element = std::byte>
  std::span<Element> find(std::string_view name) const {
    const schema::Variable* variable = program_->file().findVariable(name);
    return variable != nullptr ? viewAs<Element>(bytes(*variable)) : std::span<Element>();
  }

  /// Runs the commands of an entry in order. Allocates nothing, and fails only if there is no such
  /// entry.
  absl::Status run(std::string_view entry_name, CommandObserver* observer = nullptr);

 private:
  /// An entry with every pointer resolved.
  struct BoundEntry {
    const schema::Entry* entry;
    std::vector<void*> arguments;
    std::vector<KernelCall> calls;
  };

  Instance(std::shared_ptr<const Program> program, Arena arena, std::unique_ptr<ThreadPool> pool);

  BoundEntry bind(const schema::Entry& entry) const;

  std::shared_ptr<const Program> program_;
  Arena arena_;
  std::unique_ptr<ThreadPool> pool_;
  std::vector<BoundEntry> entries_;
};

}  // namespace reprise::runtime
