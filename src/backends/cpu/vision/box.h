// Arithmetic on boxes. `offset` is the pixel_offset of op/attrs/detection.h.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace oarlock::cpu {

template <class T>
struct Box {
  static Box at(const T* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }
  static Box around(T x, T y, T width, T height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  void store(T* corners) const { std::ranges::copy(std::array{x1, y1, x2, y2}, corners); }

  T width(T offset) const { return x2 - x1 + offset; }
  T height(T offset) const { return y2 - y1 + offset; }
  T area(T offset) const { return width(offset) * height(offset); }

  T x1, y1, x2, y2;
};

// Intersection over union. It is NaN for boxes without an area that touch. It has no branch, so
// loops over it are vectorised.
template <class T>
[[gnu::always_inline]] inline T overlap(const Box<T>& a, const Box<T>& b, T offset) {
  const T width = (a.x2 < b.x2 ? a.x2 : b.x2) - (a.x1 > b.x1 ? a.x1 : b.x1);
  const T height = (a.y2 < b.y2 ? a.y2 : b.y2) - (a.y1 > b.y1 ? a.y1 : b.y1);
  const T shared = (width + offset) * (height + offset);
  const T ratio = shared / (a.area(offset) + b.area(offset) - shared);
  return (width < height ? width : height) < 0 ? 0 : ratio;
}

// The box that `code` stands for: a move in units of the prior's size, then the logarithms of the
// factors on that size, which count as `largest_log` at most.
template <class T>
Box<T> decoded(const Box<T>& prior, const std::array<T, 4>& code, T offset,
               T largest_log = std::numeric_limits<T>::infinity()) {
  const T width = prior.width(offset);
  const T height = prior.height(offset);
  Box<T> box = Box<T>::around(code[0] * width + (prior.x1 + width / 2),
                              code[1] * height + (prior.y1 + height / 2),
                              std::exp(std::min(code[2], largest_log)) * width,
                              std::exp(std::min(code[3], largest_log)) * height);
  box.x2 -= offset;
  box.y2 -= offset;
  return box;
}

}  // namespace oarlock::cpu
