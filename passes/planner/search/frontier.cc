#include "passes/planner/search/frontier.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace reprise::planner::search {
namespace {

/// A bin is then 0.4 % to 0.8 % wide.
constexpr int kMaxSignificantBits = 8;
/// From each doubling of memory, schedules of about 2^23 ops in all are kept.
constexpr int kOpBits = 23;

}  // namespace

Frontier::Frontier(int op_count)
    : significant_bits_(
          std::clamp<int>(kOpBits - std::bit_width<unsigned>(op_count), 2, kMaxSignificantBits)) {}

bool Frontier::isImprovedBy(int64_t peak_bytes, Ticks extra_ticks) const {
  const size_t count = countWithin(peak_bytes);
  if (count == 0) return true;
  const FrontierPoint& below = points_[count - 1];
  if (below.extra_ticks <= extra_ticks) return false;
  const bool loses_bin = count < points_.size() && points_[count].extra_ticks < extra_ticks &&
                         binOf(points_[count].peak_bytes) == binOf(peak_bytes);
  return !loses_bin || peak_bytes == points_.front().peak_bytes;
}

void Frontier::offer(FrontierPoint point) {
  if (!isImprovedBy(point.peak_bytes, point.extra_ticks)) return;
  std::erase_if(points_, [&](const FrontierPoint& other) {
    return other.peak_bytes >= point.peak_bytes && other.extra_ticks >= point.extra_ticks;
  });
  const size_t place = countWithin(point.peak_bytes);
  points_.insert(points_.begin() + place, std::move(point));
  // The point before the new one, or the one that was the lowest, may have lost its bin.
  const size_t rival = place == 0 ? 1 : place - 1;
  if (rival > 0 && rival + 1 < points_.size() &&
      binOf(points_[rival].peak_bytes) == binOf(points_[rival + 1].peak_bytes)) {
    points_.erase(points_.begin() + rival);
  }
}

const FrontierPoint& Frontier::bestFor(int64_t peak_bytes) const {
  return points_[std::max<size_t>(countWithin(peak_bytes), 1) - 1];
}

int64_t Frontier::binOf(int64_t peak_bytes) const {
  const int shift =
      std::max<int>(std::bit_width<uint64_t>(peak_bytes), significant_bits_) - significant_bits_;
  return peak_bytes >> shift << shift;
}

size_t Frontier::countWithin(int64_t peak_bytes) const {
  return std::ranges::upper_bound(points_, peak_bytes, {}, &FrontierPoint::peak_bytes) -
         points_.begin();
}

}  // namespace reprise::planner::search
