// Memory that a thread needs next. A product fetches it bit by bit while it multiplies, so that the
// wait for it is hidden behind arithmetic. It is only a hint: the ranges need not be valid.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace oarlock::cpu {

class Lookahead {
 public:
  // One address for each step of a loop.
  struct Stream {
    uintptr_t address;
    int64_t step;
  };

  void clear() {
    ranges_.clear();
    next_ = 0;
    bytes_ = 0;
  }

  // The elements [first, first + count) from `base`. It joins one of the last few if it can.
  template <class T>
  void add(const T* base, int64_t first, int64_t count) {
    constexpr size_t kSearched = 8;
    if (base == nullptr || count <= 0) return;
    const uintptr_t begin = reinterpret_cast<uintptr_t>(base) + first * sizeof(T);
    const uintptr_t end = begin + count * sizeof(T);
    bytes_ += count * int64_t{sizeof(T)};
    for (size_t i = ranges_.size() - std::min(ranges_.size(), kSearched); i < ranges_.size(); ++i) {
      if (ranges_[i].end == begin) return void(ranges_[i].end = end);
    }
    ranges_.push_back({begin, end});
  }

  // Paces the fetches to end a little before that many steps have.
  void spread_over(int64_t steps) {
    step_ = std::min<int64_t>(64, 1 + bytes_ * 5 / (4 * steps + 1));
  }

  // For a loop of `steps`. Its step is zero once all has been fetched.
  Stream take(int64_t steps) {
    if (next_ == ranges_.size()) return {reinterpret_cast<uintptr_t>(this), 0};
    Range& range = ranges_[next_];
    const Stream stream{range.begin, step_};
    range.begin += steps * step_;
    if (range.begin >= range.end) ++next_;
    return stream;
  }

  // The product fetches each block of its right operand first. That pays unless it is in the cache.
  bool fetches_panels = true;

 private:
  struct Range {
    uintptr_t begin;
    uintptr_t end;
  };

  std::vector<Range> ranges_;
  size_t next_ = 0;
  int64_t bytes_ = 0;
  int64_t step_ = 64;
};

}  // namespace oarlock::cpu
