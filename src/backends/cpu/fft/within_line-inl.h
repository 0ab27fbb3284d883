// The layout for long lines, and for few: the lanes hold neighbouring elements of one line.
//
// The line is transformed as a matrix, by the four-step method: transform the columns, multiply by
// roots, transpose, and transform the columns again.
#if defined(OARLOCK_WITHIN_LINE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_WITHIN_LINE_INL_H
#undef OARLOCK_WITHIN_LINE_INL_H
#else
#define OARLOCK_WITHIN_LINE_INL_H
#endif

#include <algorithm>
#include <optional>

#include "backends/cpu/fft/lines.h"
#include "backends/cpu/fft/stockham-inl.h"
#include "backends/cpu/simd/transpose-inl.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/shape.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// AcrossLines has the same members. lines.cc says how they are used.
template <class T>
class WithinLine {
 public:
  static constexpr int64_t kLines = 1;

  WithinLine(const LineTransform& transform, const FourierPlan<T>& plan)
      : transform_(transform),
        plan_(plan),
        room_(whole_vectors(plan.first.size) * whole_vectors(plan.second.size) + 3 * kWidestVector),
        memory_(4 * room_ + 2 * strip_room()) {
    // Idle lanes reach past both ends. Subnormal numbers there would be slow.
    for (const int i : {0, 1}) {
      clear(buffer(i), -kWidth, 0);
      clear(buffer(i), plan.size, plan.size + kWidth);
    }
  }

  Sequence<T> buffer(int i) const {
    T* re = memory_.data() + 2 * i * room_ + kWidestVector;
    return {re, re + room_, 1};
  }

  template <class Body>
  static HWY_INLINE void for_each(int64_t count, const Body& body) {
    parallel_for(ceil_div(count, kWidth), kWidth, [&](int64_t begin, int64_t end) {
      const Body local = body;  // Stores could otherwise change what it captured.
      for (int64_t i = begin; i < end; ++i) local(i * kWidth);
    });
  }
  static HWY_INLINE ComplexVec<T> entry(const ComplexTable<T>& table, int64_t k) {
    return load_entries(table, k);
  }
  static HWY_INLINE ComplexVec<T> get_backwards(Sequence<T> x, int64_t k) {
    const ComplexVec<T> value = x.get(k + 1 - kWidth);
    return {hn::Reverse(Tag<T>(), value.re), hn::Reverse(Tag<T>(), value.im)};
  }
  static void clear(Sequence<T> x, int64_t begin, int64_t end) {
    std::fill(x.re + begin, x.re + end, 0);
    std::fill(x.im + begin, x.im + end, 0);
  }

  void transform(Sequence<T>& x, Sequence<T>& spare) const {
    for_strips(plan_.second.size, [&](int64_t column, const Buffers& buffers) {
      first_stage(x, column, buffers, spare);
    });
    for_strips(plan_.first.size, [&](int64_t column, const Buffers& buffers) {
      second_stage(spare, column, buffers, x);
    });
  }

  void read(const T* input, int64_t line, Packing packing, int64_t count, Sequence<T> to) const {
    const Line<const T> from = line_of(input, line, transform_.input_length, packing, count);
    for_each(from.in_vectors, [=](int64_t k) {
      to.set(k, packing == Packing::kReal ? ComplexVec<T>{load(from.first + k), splat(T{0})}
                                          : load_pairs(from.first + 2 * k));
    });
    for (int64_t k = from.in_vectors; k < from.numbers; ++k) {
      to.re[k] = from.first[k * from.stride];
      to.im[k] = k < from.with_both_parts ? from.first[k * from.stride + from.to_second_part] : 0;
    }
  }

  void write(Sequence<T> from, Packing packing, int64_t count, T scale, int64_t line,
             T* result) const {
    const Line<T> to = line_of(result, line, transform_.result_length, packing, count);
    for_each(to.in_vectors, [=](int64_t k) {
      const ComplexVec<T> value = scaled(from.get(k), scale);
      packing == Packing::kReal ? store<T>(value.re, to.first + k)
                                : store_pairs(value, to.first + 2 * k);
    });
    for (int64_t k = to.in_vectors; k < to.numbers; ++k) {
      to.first[k * to.stride] = from.re[k] * scale;
      if (k < to.with_both_parts) to.first[k * to.stride + to.to_second_part] = from.im[k] * scale;
    }
  }

 private:
  static constexpr int64_t kWidth = kLanes<T>;
  using Buffers = std::array<Sequence<T>, 2>;

  // A line of an array, seen as complex numbers.
  template <class Real>
  struct Line {
    Real* first;
    int64_t stride;
    int64_t to_second_part;
    int64_t numbers;
    int64_t with_both_parts;
    int64_t in_vectors;  // So many are contiguous, and fill whole vectors.
  };

  template <class Real>
  Line<Real> line_of(Real* array, int64_t line, int64_t length, Packing packing,
                     int64_t count) const {
    const int64_t inner = transform_.inner;
    const int64_t start = line / inner * length * inner + line % inner;
    const auto in_vectors = [&](int64_t numbers) {
      return inner == 1 ? numbers - numbers % kWidth : 0;
    };
    if (packing == Packing::kReal) return {array + start, inner, 0, count, 0, in_vectors(count)};
    if (packing == Packing::kComplex) {
      return {array + 2 * start, 2 * inner, 1, count, count, in_vectors(count)};
    }
    return {array + start, 2 * inner, inner, (count + 1) / 2, count / 2, in_vectors(count / 2)};
  }

  static int64_t whole_vectors(int64_t count) { return ceil_div(count, kWidth) * kWidth; }
  // A strip is a vector's worth of columns. The second stage has the longer ones.
  int64_t strip_room() const { return (plan_.second.size + 1) * 2 * kWidth; }

  template <class Body>
  void for_strips(int64_t columns, const Body& body) const {
    const int64_t strips = ceil_div(columns, kWidth);
    parallel_for(strips, 4 * plan_.size / strips, [&](int64_t begin, int64_t end) {
      std::optional<Scratch<T>> own;  // For all threads but one.
      T* memory = begin == 0 ? memory_.data() + 4 * room_ : own.emplace(2 * strip_room()).data();
      const Buffers buffers = {Sequence<T>::of_vectors(memory),
                               Sequence<T>::of_vectors(memory + strip_room())};
      for (int64_t strip = begin; strip < end; ++strip) body(strip * kWidth, buffers);
    });
  }

  // The transposed matrix is stored strip by strip.
  Sequence<T> transposed_strip(Sequence<T> matrix, int64_t column) const {
    const int64_t start = column * whole_vectors(plan_.second.size);
    return {matrix.re + start, matrix.im + start, kWidth};
  }

  static HWY_INLINE void transpose_square(const T* from, int64_t stride, int64_t rows, T* to) {
    Vec<T> square[kWidth];
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) square[i] = i < rows ? load(from + i * stride) : splat(T{0});
    transpose_vectors<T>(square);
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) store<T>(square[i], to + i * kWidth);
  }

  HWY_NOINLINE void first_stage(Sequence<T> x, int64_t column, const Buffers& buffers,
                                Sequence<T> transposed) const {
    const int64_t rows = plan_.first.size;
    const Sequence<T> strip =
        stockham(plan_.first, {x.re + column, x.im + column, plan_.second.size}, buffers);
    for (int64_t row = 0; row < rows; row += kWidth) {
      const int64_t end = std::min(rows, row + kWidth);
      for (int64_t k = row; k < end; ++k) {
        const ComplexVec<T> root =
            times(splat_entry(plan_.coarse, column / kWidestVector * rows + k),
                  load_entries(plan_.fine, k * kWidestVector + column % kWidestVector));
        strip.set(k, times(strip.get(k), root));
      }
      const Sequence<T> to = transposed_strip(transposed, row);
      const int64_t at = row * strip.stride;
      transpose_square(strip.re + at, strip.stride, end - row, to.re + column * kWidth);
      transpose_square(strip.im + at, strip.stride, end - row, to.im + column * kWidth);
    }
  }

  HWY_NOINLINE void second_stage(Sequence<T> transposed, int64_t column, const Buffers& buffers,
                                 Sequence<T> x) const {
    const Sequence<T> to = {x.re + column, x.im + column, plan_.first.size};
    const int64_t width = plan_.first.size - column;
    const Sequence<T> strip = stockham(plan_.second, transposed_strip(transposed, column), buffers,
                                       width >= kWidth ? &to : nullptr);
    if (width >= kWidth) return;
    for (int64_t k = 0; k < plan_.second.size; ++k) {
      const ComplexVec<T> value = strip.get(k);
      store_first<T>(value.re, to.re + k * to.stride, width);
      store_first<T>(value.im, to.im + k * to.stride, width);
    }
  }

  const LineTransform& transform_;
  const FourierPlan<T>& plan_;
  int64_t room_;
  Scratch<T> memory_;
};

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
