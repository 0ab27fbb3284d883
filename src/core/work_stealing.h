// A parallel loop that evens out its threads' loads. Cores differ in speed, and so do items.
//
// Each thread starts on the range that parallel_for would give it, whose data is likely in its
// cache. When that is done, it steals the back half of what a neighbour has left.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "core/parallel.h"

namespace oarlock {

// The items of one thread.
class Items {
 public:
  struct alignas(64) Range {
    std::atomic<uint64_t> bounds;  // The first item, and in the high half the end.
  };

  Items(std::span<Range> ranges, size_t own) : ranges_(ranges), own_(own) {}

  std::optional<int64_t> next();
  size_t thread() const { return own_; }  // Below available_threads().

 private:
  bool steal_from(Range& victim);

  std::span<Range> ranges_;
  size_t own_;
};

// Calls body(items) at most once for each thread. Between them they take each of [0, count) once,
// so no result may depend on which one does. `count` is below 2^32.
void parallel_items(int64_t count, int64_t work_per_item, FunctionRef<void(Items&)> body);

void stream_in_pieces(int64_t count, int64_t work, FunctionRef<void(int64_t, int64_t)> body);

// As parallel_for, for a pass over memory that may be cut into many ranges. Each thread goes
// through its ranges in the opposite order to the loop before, and so begins with what is still
// cached.
template <class Body>
void parallel_stream(int64_t count, int64_t work_per_item, const Body& body) {
  int64_t work = 0;
  if (__builtin_mul_overflow(count, work_per_item, &work) || work < 16 * kWorkPerThread) {
    return parallel_for(count, work_per_item, body);
  }
  stream_in_pieces(count, work, body);
}

}  // namespace oarlock
