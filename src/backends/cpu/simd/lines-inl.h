// Kernels that reduce along one axis and then map along it, such as softmax, written once for any
// axis and any length. A line is the elements along that axis. The kernel's body is handed either
// a Row, one line that spans vectors, or Columns, as many lines as there are lanes, side by side.
// Both have the same methods. Lines that fit neither as they lie are copied to a buffer first.
#if defined(OARLOCK_LINES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_LINES_INL_H
#undef OARLOCK_LINES_INL_H
#else
#define OARLOCK_LINES_INL_H
#endif

#include <algorithm>
#include <array>
#include <optional>

#include "backends/cpu/simd/simd-inl.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/shape.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// The lines of a contiguous tensor, numbered in the row-major order of the other axes.
struct Lines {
  // Along axes [first, last).
  Lines(const Shape& shape, int64_t first, int64_t last)
      : length(product(shape, first, last)),
        stride(product(shape, last, shape.size())),
        count(product(shape, 0, first) * stride) {}
  Lines(const Shape& shape, int64_t axis)
      : Lines(shape, axis, std::min<int64_t>(axis + 1, shape.size())) {}

  int64_t start(int64_t line) const {
    return stride == 1 ? line * length : line / stride * stride * length + line % stride;
  }

  int64_t length;
  int64_t stride;
  int64_t count;
};

// The sum of term(k) for k = 0, step, ... below `end`, in blocks so that long sums do not stall.
template <class T, class Term>
HWY_INLINE Vec<T> blocked_sum(int64_t end, int64_t step, const Term& term) {
  constexpr int64_t kTerms = 128;  // In a block, and as many blocks in a section.
  Vec<T> total = splat<T>(0);
  for (int64_t k = 0; k < end;) {
    Vec<T> section = splat<T>(0);
    for (int64_t blocks = 0; blocks < kTerms && k < end; ++blocks) {
      Vec<T> block = splat<T>(0);
      for (const int64_t stop = std::min(end, k + kTerms * step); k < stop; k += step) {
        block = hn::Add(block, term(k));
      }
      section = hn::Add(section, block);
    }
    total = hn::Add(total, section);
  }
  return total;
}

// At least one vector long. The last vector overlaps the one before, so no access is partial.
template <class T>
struct Row {
  int64_t line;
  int64_t length;

  // Position k of a tensor with the full shape.
  HWY_INLINE Vec<T> at(const T* x, int64_t k) const { return load(x + k); }
  HWY_INLINE void put(Vec<T> value, T* y, int64_t k) const { store<T>(value, y + k); }
  // Position k of a vector that all lines share.
  HWY_INLINE Vec<T> shared(const T* vector, int64_t k) const { return load(vector + k); }
  // This line's entry in an array that has one per line.
  HWY_INLINE Vec<T> own(const T* entries) const { return splat(entries[line]); }
  HWY_INLINE void set_own(Vec<T> value, T* entries) const { entries[line] = hn::GetLane(value); }

  // It may miss a NaN.
  HWY_INLINE Vec<T> max(const T* x) const {
    Vec<T> top = load(x + length - kLanes<T>);
    for (int64_t k = 0; k < length - kLanes<T>; k += kLanes<T>) top = hn::Max(top, load(x + k));
    return hn::MaxOfLanes(Tag<T>(), top);
  }
  // `term` may see an element twice.
  template <class Term>
  HWY_INLINE Vec<T> sum(const Term& term) const {
    const int64_t rest = length % kLanes<T>;
    Vec<T> total = blocked_sum<T>(length - rest, kLanes<T>, term);
    if (rest > 0) {
      const auto counted = hn::FirstN(Tag<T>(), kLanes<T> - rest);
      total = hn::Add(total, hn::IfThenZeroElse(counted, term(length - kLanes<T>)));
    }
    return hn::SumOfLanes(Tag<T>(), total);
  }
  // y[k] = value(k), which may read the old y[k].
  template <class Value>
  HWY_INLINE void fill(T* y, const Value& value) const {
    const int64_t last = length - kLanes<T>;
    const Vec<T> tail = value(last);
    for (int64_t k = 0; k < last; k += kLanes<T>) store<T>(value(k), y + k);
    store<T>(tail, y + last);
  }
};

template <class T>
struct Columns {
  int64_t line;  // The first.
  int64_t length;
  int64_t stride;
  int64_t count;  // The lanes that hold a line.

  HWY_INLINE Vec<T> at(const T* x, int64_t k) const { return load(x + k * stride); }
  HWY_INLINE void put(Vec<T> value, T* y, int64_t k) const { store<T>(value, y + k * stride); }
  HWY_INLINE Vec<T> shared(const T* vector, int64_t k) const { return splat(vector[k]); }
  HWY_INLINE Vec<T> own(const T* entries) const {
    return count == kLanes<T> ? load(entries + line) : load_first(entries + line, count);
  }
  HWY_INLINE void set_own(Vec<T> value, T* entries) const {
    count == kLanes<T> ? store<T>(value, entries + line)
                       : store_first<T>(value, entries + line, count);
  }

  HWY_INLINE Vec<T> max(const T* x) const {
    Vec<T> top = load(x);
    for (int64_t k = 1; k < length; ++k) top = hn::Max(top, at(x, k));
    return top;
  }
  template <class Term>
  HWY_INLINE Vec<T> sum(const Term& term) const {
    return blocked_sum<T>(length, 1, term);
  }
  template <class Value>
  HWY_INLINE void fill(T* y, const Value& value) const {
    for (int64_t k = 0; k < length; ++k) put(value(k), y, k);
  }
};

// Copies `count` lines from `first` on into a buffer, where they lie side by side, `width` apart.
template <class T>
HWY_NOINLINE void gather_lines(const Lines& lines, int64_t first, int64_t count, const T* tensor,
                               T* buffer, int64_t width) {
  if (count < width) std::fill_n(buffer, lines.length * width, 0);
  for (int64_t lane = 0; lane < count; ++lane) {
    const T* line = tensor + lines.start(first + lane);
    for (int64_t k = 0; k < lines.length; ++k) buffer[k * width + lane] = line[k * lines.stride];
  }
}

template <class T>
HWY_NOINLINE void scatter_lines(const Lines& lines, int64_t first, int64_t count, T* tensor,
                                const T* buffer, int64_t width) {
  for (int64_t lane = 0; lane < count; ++lane) {
    T* line = tensor + lines.start(first + lane);
    for (int64_t k = 0; k < lines.length; ++k) line[k * lines.stride] = buffer[k * width + lane];
  }
}

// Calls body(line, in, out) on lines [begin, end), with `in` and `out` moved to where each starts.
// `out` may be null, and must not overlap an input.
template <class T, size_t N, class Body>
HWY_INLINE void for_lines(const Lines& lines, int64_t begin, int64_t end,
                          const std::array<const T*, N>& in, T* out, const Body& body) {
  const int64_t length = lines.length;
  const bool as_rows = length >= kLanes<T> && lines.stride < std::max<int64_t>(kLanes<T>, 2);
  const int64_t width = as_rows ? 1 : kLanes<T>;
  std::optional<Scratch<T>> buffer;
  for (int64_t line = begin; line < end; line += width) {
    const int64_t count = std::min(width, end - line);
    const bool in_place =
        as_rows ? lines.stride == 1 : count == width && line % lines.stride + width <= lines.stride;
    std::array<const T*, N> sources{};
    T* target = nullptr;
    if (in_place) {
      const int64_t start = lines.start(line);
      for (size_t i = 0; i < N; ++i) sources[i] = in[i] + start;
      if (out != nullptr) target = out + start;
    } else {
      if (!buffer) buffer.emplace((N + 1) * length * width);
      target = buffer->data();
      for (size_t i = 0; i < N; ++i, target += length * width) {
        gather_lines(lines, line, count, in[i], target, width);
        sources[i] = target;
      }
    }
    if (as_rows) {
      body(Row<T>{line, length}, sources, target);
    } else {
      body(Columns<T>{line, length, in_place ? lines.stride : width, count}, sources, target);
    }
    if (!in_place && out != nullptr) scatter_lines(lines, line, count, out, target, width);
  }
}

// Calls body(begin, end) on ranges of lines, on several threads. `work` is that of one element.
template <class T, class Body>
void split_lines(const Lines& lines, int64_t work, const Body& body) {
  if (lines.length == 0) return;
  const int64_t group = lines.stride == 1 && lines.length >= kLanes<T> ? 1 : kLanes<T>;
  parallel_for(ceil_div(lines.count, group), group * lines.length * work,
               [&](int64_t begin, int64_t end)
                   HWY_ATTR { body(begin * group, std::min(end * group, lines.count)); });
}

// for_lines over all lines, on several threads.
template <class T, size_t N, class Body>
void for_all_lines(const Lines& lines, int64_t work, const std::array<const T*, N>& in, T* out,
                   const Body& body) {
  split_lines<T>(lines, work, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_lines<T, N>(lines, begin, end, in, out, body);
  });
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
