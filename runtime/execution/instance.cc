#include "runtime/execution/instance.h"

#include <algorithm>
#include <array>

#include "runtime/cpu/cpu_device.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/execution/arena_map.h"
#include "runtime/format/settings.h"
#include "runtime/ranks/sameness.h"
#include "support/file.h"
#include "support/status.h"
#include "support/text.h"

namespace reprise::runtime {
namespace {

schema::Slice wholeOf(const schema::Variable& variable) {
  return {variable.slice()->offset(), static_cast<uint64_t>(format::variableBytes(variable))};
}

absl::StatusOr<schema::Slice> partOf(const schema::Variable& variable, int64_t offset_bytes,
                                     int64_t bytes) {
  const int64_t whole_bytes = format::variableBytes(variable);
  if (offset_bytes < 0 || offset_bytes > whole_bytes - bytes) {
    return badInput("%d bytes at offset %d do not lie within the %d of the variable %s", bytes,
                    offset_bytes, whole_bytes, quote(format::view(variable.name())));
  }
  return schema::Slice(variable.slice()->offset() + offset_bytes, bytes);
}

absl::Status writeMeshPosition(Instance& instance) {
  const schema::Variable* setting = instance.program().file().findVariable(format::kMeshPosition);
  if (setting == nullptr) return absl::OkStatus();
  const std::array position = instance.peers().mesh().positionOf(instance.peers().rank());
  return instance.write(*setting, 0, std::as_bytes(std::span(position)));
}

absl::Status checkArena(const Program& program, const Resources& resources) {
  if (resources.arena.data() == nullptr) return absl::OkStatus();
  const int64_t bytes = ArenaMap::ownBytes(program.description(), resources.frozen_base != 0);
  if (std::ssize(resources.arena) < bytes) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the arena has %s, and %s needs %s", formatCount(std::ssize(resources.arena), "byte"),
        program.file().name(), formatCount(bytes)));
  }
  const int64_t alignment = ArenaMap::alignmentBytes(program.description());
  if (reinterpret_cast<uintptr_t>(resources.arena.data()) % alignment == 0) return absl::OkStatus();
  return badInput("the arena must be aligned to %d bytes", alignment);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Instance>> Instance::create(std::shared_ptr<const Program> program,
                                                           const Resources& resources,
                                                           const World& world) {
  RETURN_IF_ERROR(checkWorldSize(world, program->file()));
  RETURN_IF_ERROR(checkArena(*program, resources));
  ASSIGN_OR_RETURN(std::unique_ptr<Device> device,
                   format::isForCuda(program->description())
                       ? openCudaDevice(program->file(), resources, world)
                       : openCpuDevice(*program, resources, world));
  ASSIGN_OR_RETURN(std::unique_ptr<Instance> instance,
                   createOn(std::move(program), std::move(device)));
  instance->borrows_frozen_ = resources.frozen_base != 0;
  return instance;
}

absl::StatusOr<std::unique_ptr<Instance>> Instance::createOn(std::shared_ptr<const Program> program,
                                                             std::unique_ptr<Device> device) {
  std::unique_ptr<Instance> instance(new Instance(std::move(program), std::move(device)));
  RETURN_IF_ERROR(checkSameProgram(instance->peers(), instance->program_->file()));
  RETURN_IF_ERROR(writeMeshPosition(*instance));
  for (const auto* constant :
       instance->program_->variablesOfKind({schema::VariableKind::Constant})) {
    RETURN_IF_ERROR(instance->write(*constant, 0, asBytes(format::view(constant->data()))));
  }
  return instance;
}

absl::Status Instance::write(const schema::Variable& variable, int64_t offset_bytes,
                             std::span<const std::byte> bytes) {
  ASSIGN_OR_RETURN(const schema::Slice range, partOf(variable, offset_bytes, std::ssize(bytes)));
  return device_->fill(range, [&](int64_t done_bytes, std::span<std::byte> piece) {
    std::ranges::copy(bytes.subspan(done_bytes, piece.size()), piece.begin());
    return absl::OkStatus();
  });
}

absl::Status Instance::read(const schema::Variable& variable, int64_t offset_bytes,
                            std::span<std::byte> bytes) const {
  ASSIGN_OR_RETURN(const schema::Slice range, partOf(variable, offset_bytes, std::ssize(bytes)));
  return device_->scan(range, [&](int64_t done_bytes, std::span<const std::byte> piece) {
    std::ranges::copy(piece, bytes.begin() + done_bytes);
    return absl::OkStatus();
  });
}

absl::StatusOr<float> Instance::readFloat(const schema::Variable& variable) const {
  float value = 0;
  RETURN_IF_ERROR(read(variable, 0, std::as_writable_bytes(std::span(&value, 1))));
  return value;
}

absl::Status Instance::fill(const schema::Variable& variable, PieceWriter writer) {
  return device_->fill(wholeOf(variable), writer);
}

absl::Status Instance::scan(const schema::Variable& variable, PieceReader reader) const {
  return device_->scan(wholeOf(variable), reader);
}

absl::StatusOr<std::span<float>> Instance::floatsOnHost(const schema::Variable& variable,
                                                        std::vector<float>& spare) const {
  const schema::Slice whole = wholeOf(variable);
  if (!arena().empty()) return viewAs<float>(device_->onHost(whole));
  spare.resize(whole.bytes() / sizeof(float));
  RETURN_IF_ERROR(read(variable, 0, std::as_writable_bytes(std::span(spare))));
  return std::span(spare);
}

absl::Status Instance::run(std::string_view entry_name, CommandObserver* observer) {
  const auto& entries = *program_->description().entries();
  for (uint32_t index = 0; index < entries.size(); ++index) {
    if (format::view(entries[index]->name()) != entry_name) continue;
    RETURN_IF_ERROR(peers().agree(absl::OkStatus()));
    if (observer != nullptr) observer->beforeEntry(*entries[index]);
    return device_->run(index, observer);
  }
  return badInput("%s has no entry point %s", program_->file().name(), quote(entry_name));
}

}  // namespace reprise::runtime
