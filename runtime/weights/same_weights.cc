#include "runtime/weights/same_weights.h"

#include <map>

#include "runtime/format/partition.h"
#include "support/checksum.h"
#include "support/status.h"

namespace reprise::runtime {
namespace {

/// By the axes that weights are cut along. The keys follow from the program alone.
using Checksums = std::map<format::Axes, Checksum>;

absl::StatusOr<Checksums> checksumsOfLoaded(const StoredWeights& weights,
                                            const Instance& instance) {
  using enum schema::VariableKind;
  const format::Mesh mesh = instance.peers().mesh();
  Checksums checksums;
  for (const schema::Variable* weight : instance.program().variablesOfKind({Parameter, Buffer})) {
    const format::Partition partition = *format::Partition::of(*weight, mesh);
    if (partition.parts() == mesh.size()) continue;
    Checksum& checksum = checksums[partition.axes()];
    if (weights.tensorOf(*weight) == nullptr) continue;
    RETURN_IF_ERROR(instance.scan(*weight, [&](int64_t, std::span<const std::byte> piece) {
      checksum.add(piece);
      return absl::OkStatus();
    }));
  }
  return checksums;
}

absl::Status checkSameAmongHolders(Peers& peers, format::Axes cut, uint64_t own) {
  ASSIGN_OR_RETURN(const std::span<const int64_t> all, peers.gather(static_cast<int64_t>(own)));
  std::map<int, int> first_holders;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    const int first = first_holders.emplace(peers.mesh().indexOf(rank, cut), rank).first->second;
    if (all[rank] == all[first]) continue;
    return badInput(
        "ranks %d and %d differ in their weights; give all ranks the same --weights and "
        "--adapter, and copies of the same files",
        first, rank);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status loadAlike(const StoredWeights& weights, Instance& instance, uint64_t seed) {
  RETURN_IF_ERROR(weights.loadInto(instance, seed));
  ASSIGN_OR_RETURN(const Checksums checksums, checksumsOfLoaded(weights, instance));
  RETURN_IF_ERROR(instance.peers().agree(absl::OkStatus()));
  for (const auto& [cut, checksum] : checksums) {
    RETURN_IF_ERROR(checkSameAmongHolders(instance.peers(), cut, checksum.value()));
  }
  return absl::OkStatus();
}

}  // namespace reprise::runtime
