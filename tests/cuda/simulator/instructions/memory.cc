// Loads, stores, asynchronous copies and the generic address space.

#include <algorithm>
#include <cstring>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/instructions/lanewise.h"
#include "tests/cuda/simulator/machine/traffic.h"
#include "tests/cuda/simulator/ptx/decoder.h"

namespace reprise::simulator {
namespace {

constexpr uint32_t kMaxAccessBytes = 32;
constexpr int kWindowShift = 56;

/// Where a space lies among generic addresses. Global and constant memory lie at their own.
constexpr uint64_t windowOf(Space space) {
  const bool has_window =
      space == Space::kShared || space == Space::kLocal || space == Space::kParam;
  return has_window ? static_cast<uint64_t>(space) << kWindowShift : 0;
}

using Sources = std::array<const std::byte*, kWarpSize>;

/// One warp-level request, with each lane's address in the space that it reaches.
class Request {
 public:
  Request(Warp& warp, Space space, Register base, int64_t offset_bytes, uint32_t bytes,
          LaneMask active)
      : warp_(warp), bytes_(bytes) {
    const Lanes& bases = warp[base];
    uint64_t all_bits = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      addresses_[lane] = bases[lane] + offset_bytes;
      all_bits |= addresses_[lane];
    }
    if (space == Space::kGeneric) {
      forEachLane(active, [&](int lane) { resolveGeneric(lane); });
    } else {
      lanesIn(space) = active;
      // Shared addresses are often held in 32 bits.
      if (space == Space::kShared) {
        for (uint64_t& address : addresses_) address = lowBits(address, 32);
      }
    }
    if ((all_bits & (bytes - 1)) != 0) checkAlignment(active);
  }

  uint64_t address(int lane) const { return addresses_[lane]; }

  /// Where each lane finds its bytes.
  Sources read() {
    Block& block = warp_.block();
    Sources sources;
    if (const LaneMask lanes = lanesIn(Space::kShared)) {
      const std::byte* shared = block.shared.read(warp_.index(), addresses_, lanes, bytes_);
      forEachLane(lanes, [&](int lane) { sources[lane] = shared + addresses_[lane]; });
    }
    forEachLane(lanesIn(Space::kGlobal) | lanesIn(Space::kConst), [&](int lane) {
      sources[lane] = block.global.read(addresses_[lane], bytes_, lane);
    });
    forEachLane(lanesIn(Space::kLocal),
                [&](int lane) { sources[lane] = warp_.local(lane, addresses_[lane], bytes_); });
    forEachLane(lanesIn(Space::kParam), [&](int lane) { sources[lane] = parameter(lane); });
    return sources;
  }

  void write(int lane, const std::byte* data) {
    Block& block = warp_.block();
    if (reaches(Space::kGlobal, lane)) {
      std::memcpy(block.global.write(addresses_[lane], bytes_, lane), data, bytes_);
    } else if (reaches(Space::kShared, lane)) {
      block.shared.write(warp_.thread(lane), addresses_[lane], bytes_, data);
    } else if (reaches(Space::kLocal, lane)) {
      std::memcpy(warp_.local(lane, addresses_[lane], bytes_), data, bytes_);
    } else {
      failInLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "write to read-only memory");
    }
  }

  void countLoad() { count(&Counters::load_sectors, &Counters::load_bytes); }
  void countStore() { count(&Counters::store_sectors, &Counters::store_bytes); }
  uint32_t sectors() { return countSectors(addresses_, lanesIn(Space::kGlobal)); }

 private:
  LaneMask& lanesIn(Space space) { return lanes_[static_cast<int>(space)]; }
  bool reaches(Space space, int lane) { return lanesIn(space) & laneBit(lane); }

  const std::byte* parameter(int lane) {
    const std::vector<std::byte>& parameters = warp_.block().launch.parameters;
    const uint64_t address = addresses_[lane];
    if (address >= parameters.size() || address + bytes_ > parameters.size()) {
      failInLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds read of parameters at byte ",
                 address, " of ", parameters.size());
    }
    return &parameters[address];
  }

  void resolveGeneric(int lane) {
    Space reached = Space::kGlobal;
    for (const Space space : {Space::kShared, Space::kLocal, Space::kParam}) {
      if (addresses_[lane] >> kWindowShift == windowOf(space) >> kWindowShift) reached = space;
    }
    addresses_[lane] -= windowOf(reached);
    lanesIn(reached) |= laneBit(lane);
  }

  void checkAlignment(LaneMask active) const {
    forEachLane(active, [&](int lane) {
      if (addresses_[lane] % bytes_ == 0) return;
      failInLane(lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned access to ", bytes_, " bytes at ",
                 hex(addresses_[lane]));
    });
  }

  void count(uint64_t Counters::* sector_counter, uint64_t Counters::* byte_counter) {
    Counters& counters = warp_.block().counters;
    counters.*sector_counter += sectors();
    counters.*byte_counter += std::popcount(lanesIn(Space::kGlobal)) * bytes_;
    if (const LaneMask lanes = lanesIn(Space::kShared)) {
      counters.bank_conflicts += countBankConflicts(addresses_, lanes, bytes_);
    }
  }

  Warp& warp_;
  uint32_t bytes_;
  Lanes addresses_;
  std::array<LaneMask, static_cast<int>(Space::kConst) + 1> lanes_{};
};

template <typename Element>
Element elementAt(const std::byte* data, size_t index) {
  Element element;
  std::memcpy(&element, data + index * sizeof(Element), sizeof(Element));
  return element;
}

// A load or a store has its address first, and then `mode` elements.

template <typename Element>
void load(Warp& warp, const Instruction& in, LaneMask active) {
  Request request(warp, in.space, in.operands[0], in.offsets[0], in.mode * sizeof(Element), active);
  const Sources sources = request.read();
  for (uint32_t i = 0; i < in.mode; ++i) {
    Lanes& result = warp[in.operands[1 + i]];
    forEachLane(active,
                [&](int lane) { result[lane] = toBits(elementAt<Element>(sources[lane], i)); });
  }
  request.countLoad();
}

template <typename Element>
void store(Warp& warp, const Instruction& in, LaneMask active) {
  Request request(warp, in.space, in.operands[0], in.offsets[0], in.mode * sizeof(Element), active);
  forEachLane(active, [&](int lane) {
    std::array<Element, kMaxAccessBytes / sizeof(Element)> elements;
    for (uint32_t i = 0; i < in.mode; ++i) elements[i] = warp[in.operands[1 + i]][lane];
    request.write(lane, reinterpret_cast<const std::byte*>(elements.data()));
  });
  request.countStore();
}

/// Caches and memory orders make no difference where one warp runs at a time.
void dropHints(Decoder& d) {
  while (d.takeAny({"nc",
                    "ca",
                    "cg",
                    "cs",
                    "lu",
                    "cv",
                    "wb",
                    "wt",
                    "volatile",
                    "weak",
                    "relaxed",
                    "acquire",
                    "release",
                    "cta",
                    "gpu",
                    "sys",
                    "L1::evict_normal",
                    "L1::evict_first",
                    "L1::evict_last",
                    "L1::no_allocate",
                    "L2::64B",
                    "L2::128B",
                    "L2::256B"})) {
  }
}

template <bool IsStore>
void decodeAccess(Decoder& d) {
  constexpr Handler kStores[] = {store<uint8_t>, store<uint16_t>, store<uint32_t>, store<uint64_t>};
  constexpr Handler kLoads[2][4] = {{load<uint8_t>, load<uint16_t>, load<uint32_t>, load<uint64_t>},
                                    {load<int8_t>, load<int16_t>, load<int32_t>, load<uint64_t>}};
  dropHints(d);
  const Space space = d.takeSpace();
  const std::optional<uint32_t> vector = d.takeAny({"v2", "v4", "v8"});
  const uint32_t count = vector ? 2 << *vector : 1;
  const Type type = d.takeType();
  const uint32_t bytes = count * type.bytes();
  if (bytes == 0 || bytes > (space == Space::kGlobal ? kMaxAccessBytes : 16)) d.refuse("its width");

  Decoder::Address address{};
  if (IsStore) address = d.address();
  std::vector<Register> operands = IsStore ? d.sources(count, type) : d.results(count);
  if (!IsStore) address = d.address();
  if (type.bits == 128) {
    if (count > 1) d.refuse("its width");
    operands.push_back(operands[0] + 1);
  }
  const uint32_t elements = operands.size();
  operands.insert(operands.begin(), address.base);

  const int width = std::countr_zero(bytes / elements);
  d.noteAccess(space, bytes);
  Instruction& access = d.emit(IsStore ? kStores[width] : kLoads[type.isSigned()][width], operands);
  access.space = space;
  access.offsets[0] = address.offset_bytes;
  access.mode = elements;
}

void decodeConvertAddress(Decoder& d) {
  const bool from_generic = d.take("to");
  const uint64_t window = windowOf(d.takeSpace());
  d.require({"u64"});
  const Register result = d.result();
  d.emit(kAdd, {result, d.source(), d.constant(from_generic ? -window : window)});
}

/// Lanes 8i to 8i + 7 name the rows of matrix i, and each lane receives two neighbours of a row, or
/// of a column if transposed: lane l those at 2 (l % 4) in row or column l / 4.
template <bool Transposed>
void loadMatrices(Warp& warp, const Instruction& in, LaneMask active) {
  constexpr int kRows = 8;
  constexpr uint32_t kRowBytes = 16;
  if (active != kAllLanes) {
    failInLane(firstLane(active), CUDA_ERROR_LAUNCH_FAILED, "ldmatrix needs a whole warp");
  }
  Request request(warp, in.space, in.operands[0], in.offsets[0], kRowBytes,
                  lowBits(kAllLanes, kRows * in.mode));
  const Sources sources = request.read();
  for (uint32_t matrix = 0; matrix < in.mode; ++matrix) {
    const std::byte* const* rows = &sources[kRows * matrix];
    Lanes& result = warp[in.operands[1 + matrix]];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int line = lane / 4;
      const int pair = lane % 4;
      result[lane] = Transposed ? elementAt<uint16_t>(rows[2 * pair], line) |
                                      uint32_t{elementAt<uint16_t>(rows[2 * pair + 1], line)} << 16
                                : elementAt<uint32_t>(rows[line], pair);
    }
  }
  request.countLoad();
}

void decodeLoadMatrices(Decoder& d) {
  d.require({"sync", "aligned", "m8n8", "b16"});
  const uint32_t count = 1 << d.takeOne({"x1", "x2", "x4"});
  const Space space = d.takeSpace();
  std::vector<Register> operands = d.results(count);
  const Decoder::Address address = d.address();
  operands.insert(operands.begin(), address.base);
  Instruction& load = d.emit(d.take("trans") ? loadMatrices<true> : loadMatrices<false>, operands);
  load.space = space;
  load.offsets[0] = address.offset_bytes;
  load.mode = count;
  load.members = d.constant(kAllLanes);
}

/// Copies `mode` bytes to the first operand, of which the third says how many come from the second.
void beginCopy(Warp& warp, const Instruction& in, LaneMask active) {
  const Lanes& source_bytes = warp[in.operands[2]];
  LaneMask reading = 0;
  forEachLane(active, [&](int lane) {
    if (static_cast<uint32_t>(source_bytes[lane]) != 0) reading |= laneBit(lane);
  });
  Request to(warp, Space::kShared, in.operands[0], in.offsets[0], in.mode, active);
  Request from(warp, Space::kGlobal, in.operands[1], in.offsets[1], in.mode, reading);
  Block& block = warp.block();
  AsyncCopies& copies = warp.copies();
  forEachLane(active, [&](int lane) {
    const auto bytes = static_cast<uint32_t>(source_bytes[lane]);
    if (bytes > in.mode) {
      failInLane(lane, CUDA_ERROR_LAUNCH_FAILED, "cp.async reads ", bytes, " bytes of ", in.mode);
    }
    AsyncCopies::Copy copy{lane, copies.committed_groups[lane],
                           static_cast<uint32_t>(to.address(lane)), in.mode};
    if (bytes > 0) {
      std::memcpy(copy.data.data(), block.global.read(from.address(lane), bytes, lane), bytes);
    }
    block.shared.beginCopy(warp.thread(lane), copy.address, copy.bytes);
    copies.pending.push_back(copy);
    block.counters.load_bytes += bytes;
  });
  block.counters.load_sectors += from.sectors();
  to.countStore();
}

void commitCopies(Warp& warp, const Instruction&, LaneMask active) {
  forEachLane(active, [&](int lane) { ++warp.copies().committed_groups[lane]; });
}

/// Lands all but the latest `mode` groups, and nothing sooner than it must.
void waitForCopies(Warp& warp, const Instruction& in, LaneMask active) {
  AsyncCopies& copies = warp.copies();
  const auto is_due = [&](const AsyncCopies::Copy& copy) {
    return (active & laneBit(copy.lane)) &&
           copy.group + in.mode < copies.committed_groups[copy.lane];
  };
  for (const AsyncCopies::Copy& copy : copies.pending) {
    if (is_due(copy)) warp.block().shared.endCopy(copy.address, copy.bytes, copy.data.data());
  }
  std::erase_if(copies.pending, is_due);
}

void decodeCopy(Decoder& d) {
  d.require({"async"});
  if (d.take("commit_group")) {
    d.emit(commitCopies);
  } else if (d.take("wait_group")) {
    d.emit(waitForCopies).mode = d.immediate();
  } else if (d.take("wait_all")) {
    d.emit(commitCopies);
    d.emit(waitForCopies);
  } else {
    const bool bypasses_l1 = d.takeOne({"ca", "cg"});
    dropHints(d);
    if (d.takeSpace() != Space::kShared || d.takeSpace() != Space::kGlobal) d.refuse("its spaces");
    const Decoder::Address to = d.address();
    const Decoder::Address from = d.address();
    const uint64_t bytes = d.immediate();
    if (bytes != 16 && (bypasses_l1 || (bytes != 4 && bytes != 8))) d.refuse("its size");
    if (d.atPredicate()) d.refuse("a predicate in place of the source's size");
    const Register source_bytes = d.hasOperand() ? d.source() : d.constant(bytes);
    d.noteAccess(Space::kShared, bytes);
    Instruction& copy = d.emit(beginCopy, {to.base, from.base, source_bytes});
    copy.offsets = {to.offset_bytes, from.offset_bytes};
    copy.mode = bytes;
  }
}

constexpr Rule kRules[] = {
    {"ld", decodeAccess<false>},    {"ldu", decodeAccess<false>},     {"st", decodeAccess<true>},
    {"cvta", decodeConvertAddress}, {"ldmatrix", decodeLoadMatrices}, {"cp", decodeCopy},
};

}  // namespace

std::span<const Rule> memoryRules() { return kRules; }

}  // namespace reprise::simulator
