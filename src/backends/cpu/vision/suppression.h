// Choosing among scored boxes.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/vision/box.h"
#include "core/parallel.h"

namespace oarlock::cpu {

template <class T>
struct Candidate {
  T score;
  int64_t index;
  int64_t label = 0;
};

// Leaves the `limit` best, best first; all, if that is negative. No score may be NaN.
template <class T>
void keep_best(std::vector<Candidate<T>>& candidates, int64_t limit) {
  const auto is_better = [](const Candidate<T>& a, const Candidate<T>& b) {
    if (a.score != b.score) return a.score > b.score;
    return a.label != b.label ? a.label < b.label : a.index < b.index;
  };
  if (limit >= 0 && limit < std::ssize(candidates)) {
    std::nth_element(candidates.begin(), candidates.begin() + limit, candidates.end(), is_better);
    candidates.resize(limit);
  }
  std::sort(candidates.begin(), candidates.end(), is_better);
}

// Boxes with each coordinate in a list of its own, for vectorised loops.
template <class T>
class BoxColumns {
 public:
  void push_back(const Box<T>& box) {
    x1_.push_back(box.x1);
    y1_.push_back(box.y1);
    x2_.push_back(box.x2);
    y2_.push_back(box.y2);
  }
  Box<T> operator[](int64_t i) const { return {x1_[i], y1_[i], x2_[i], y2_[i]}; }
  int64_t size() const { return std::ssize(x1_); }

 private:
  std::vector<T> x1_, y1_, x2_, y2_;
};

template <class T>
struct Suppression {
  T threshold;
  T offset = 0;
  T eta = 1;           // Each kept box multiplies a threshold above 0.5 by it.
  int64_t limit = -1;  // The most boxes to keep.
  bool nan_suppresses = true;

  // Whether `box` overlaps one of `kept`, from `first` on.
  bool suppresses(const BoxColumns<T>& kept, int64_t first, const Box<T>& box) const {
    constexpr int64_t kRun = 64;
    const T undefined = nan_suppresses ? std::numeric_limits<T>::infinity() : 0;
    for (; first < kept.size(); first += kRun) {
      const int64_t last = std::min(first + kRun, kept.size());
      int hits = 0;
      for (int64_t i = first; i < last; ++i) {
        const T ratio = overlap(box, kept[i], offset);
        hits += (std::isnan(ratio) ? undefined : ratio) > threshold ? 1 : 0;
      }
      if (hits > 0) return true;
    }
    return false;
  }
};

// The positions of the boxes that overlap no earlier one that is kept. Threads compare a block of
// boxes with those kept before it, which is most of the work; the rest is done in order.
template <class T>
std::vector<int64_t> suppress(const std::vector<Box<T>>& boxes, Suppression<T> rule) {
  constexpr int64_t kBlock = 256;
  std::vector<int64_t> positions;
  BoxColumns<T> kept;
  std::array<bool, kBlock> is_covered{};
  for (int64_t start = 0; start < std::ssize(boxes); start += kBlock) {
    const int64_t count = std::min(kBlock, std::ssize(boxes) - start);
    int64_t compared = kept.size();
    parallel_for(count, 4 * compared, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        is_covered[i] = rule.suppresses(kept, 0, boxes[start + i]);
    });
    for (int64_t i = 0; i < count; ++i) {
      if (kept.size() == rule.limit) return positions;
      if (is_covered[i] || rule.suppresses(kept, compared, boxes[start + i])) continue;
      kept.push_back(boxes[start + i]);
      positions.push_back(start + i);
      if (rule.eta < 1 && rule.threshold > 0.5) {
        rule.threshold *= rule.eta;
        compared = 0;
      }
    }
  }
  return positions;
}

}  // namespace oarlock::cpu
