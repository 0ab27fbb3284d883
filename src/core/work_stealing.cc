#include "core/work_stealing.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/check.h"
#include "core/shape.h"

namespace oarlock {
namespace {

// The value of loops_so_far() after the latest loop that descended.
constinit thread_local int64_t backward_loop = -1;

uint64_t bounds_of(uint64_t first, uint64_t end) { return first | end << 32; }
uint64_t first_of(uint64_t bounds) { return bounds & UINT32_MAX; }
uint64_t end_of(uint64_t bounds) { return bounds >> 32; }

}  // namespace

std::optional<int64_t> Items::next() {
  std::atomic<uint64_t>& own = ranges_[own_].bounds;
  // Asking every thread would cost each of them a cache miss.
  const auto steal = [&] {
    return (own_ + 1 < ranges_.size() && steal_from(ranges_[own_ + 1])) ||
           (own_ > 0 && steal_from(ranges_[own_ - 1]));
  };
  do {
    for (uint64_t seen = own.load(std::memory_order_relaxed); first_of(seen) < end_of(seen);) {
      if (own.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed))
        return first_of(seen);
    }
  } while (steal());
  return std::nullopt;
}

bool Items::steal_from(Range& victim) {
  for (uint64_t seen = victim.bounds.load(std::memory_order_relaxed);
       first_of(seen) < end_of(seen);) {
    const uint64_t middle = (first_of(seen) + end_of(seen)) / 2;
    if (victim.bounds.compare_exchange_weak(seen, bounds_of(first_of(seen), middle),
                                            std::memory_order_relaxed)) {
      ranges_[own_].bounds.store(bounds_of(middle, end_of(seen)), std::memory_order_relaxed);
      return true;
    }
  }
  return false;
}

void parallel_items(int64_t count, int64_t work_per_item, FunctionRef<void(Items&)> body) {
  check(count <= UINT32_MAX, {}, "{} pieces of work are too many for one loop", count);
  if (count == 0) return;
  const int64_t each = std::min<int64_t>(work_per_item, INT32_MAX);
  const int64_t threads = std::clamp<int64_t>(count * each / kWorkPerThread, 1,
                                              std::min<int64_t>(available_threads(), count));
  std::array<Items::Range, 4> few;
  std::vector<Items::Range> many(threads > std::ssize(few) ? threads : 0);
  const std::span ranges(many.empty() ? few.data() : many.data(), threads);
  for (int64_t i = 0; i < threads; ++i) {
    ranges[i].bounds.store(bounds_of(count * i / threads, count * (i + 1) / threads),
                           std::memory_order_relaxed);
  }
  const auto run = [&](int64_t begin, int64_t end) {
    for (int64_t own = begin; own < end; ++own) {
      Items items(ranges, own);
      body(items);
    }
  };
  if (count * each < 2 * kWorkPerThread) return run(0, 1);
  run_in_parallel(threads, count * each, run);
}

void stream_in_pieces(int64_t count, int64_t work, FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kMostPieces = 256;  // For each thread.
  const int64_t threads = std::min<int64_t>({available_threads(), count, work / kWorkPerThread});
  const int64_t each =
      std::clamp<int64_t>(std::min(count, work / kWorkPerThread) / threads, 1, kMostPieces);
  const int64_t pieces = threads * each;
  const bool descends = backward_loop != loops_so_far();
  parallel_items(pieces, ceil_div(work, pieces), [&](Items& items) {
    while (const std::optional<int64_t> item = items.next()) {
      const int64_t piece = descends ? *item / each * each + (each - 1 - *item % each) : *item;
      body(start_of_part(piece, pieces, count), start_of_part(piece + 1, pieces, count));
    }
  });
  backward_loop = descends ? loops_so_far() : -1;
}

}  // namespace oarlock
