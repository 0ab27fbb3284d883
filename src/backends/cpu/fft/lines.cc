// The steps of a line's transform, written once over two layouts. A layout holds kLines lines in
// each of its two buffers, and has:
//
//   read, write      Move the first elements of those lines between an array and a buffer.
//   transform        The forward transform of the plan's size. It may exchange the buffers.
//   for_each         Calls a body with the index of each vector among the first elements.
//   entry            A table's numbers for the vector at such an index.
//   get_backwards    The vector of the elements from an index downwards.
//   clear            Sets a range of elements to zero.
#include "backends/cpu/fft/lines.h"

#include <algorithm>
#include <bit>

#include "core/parallel.h"
#include "core/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/fft/lines.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/fft/across_lines-inl.h"
#include "backends/cpu/fft/within_line-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Layout>
class LineWorker {
 public:
  LineWorker(const LineTransform& transform, const FourierPlan<T>& plan)
      : transform_(transform),
        plan_(plan),
        layout_(transform, plan),
        x_(layout_.buffer(0)),
        spare_(layout_.buffer(1)) {}

  // Transforms Layout::kLines lines, from `line` on.
  void run(const T* input, int64_t line, T* result) {
    const LineTransform& t = transform_;
    const bool is_paired = t.pairs_samples();
    const bool from_real = t.kind == FourierKind::kFromReal;
    const bool to_real = t.kind == FourierKind::kToReal;
    const Packing signal = is_paired ? Packing::kPaired : Packing::kReal;
    const int64_t kept = std::min(t.result_length, t.full_result());
    // All bins get the inner ones' weight, and the outer ones lose it again.
    const double weight = to_real && is_paired ? t.inner_weight / 2 : t.inner_weight;
    const double scale = t.scale * (from_real && is_paired ? weight / 2 : weight);

    read(input, line, from_real ? signal : t.has_real_input ? Packing::kReal : Packing::kComplex);
    if (to_real) {
      scale_outer_bins(static_cast<T>(1 / weight));
      if (is_paired) mix_with_mirror(plan_.length, t.inverse, !t.inverse);
    }
    transform(is_paired ? to_real : t.inverse);
    if (from_real) {
      if (is_paired) {
        std::copy_n(x_.re, Layout::kLines, x_.re + plan_.length * x_.stride);
        std::copy_n(x_.im, Layout::kLines, x_.im + plan_.length * x_.stride);
        mix_with_mirror(kept, false, t.inverse);
      }
      scale_outer_bins(static_cast<T>(1 / weight));
    }
    layout_.write(x_, to_real ? signal : Packing::kComplex, kept, static_cast<T>(scale), line,
                  result);
  }

 private:
  void read(const T* input, int64_t line, Packing packing) {
    const int64_t count = std::min(transform_.input_length, transform_.full_input());
    const bool has_nyquist_bin =
        transform_.kind == FourierKind::kToReal && transform_.pairs_samples();
    layout_.read(input, line, packing, count, x_);
    Layout::clear(x_, packing == Packing::kPaired ? (count + 1) / 2 : count,
                  plan_.length + (has_nyquist_bin ? 1 : 0));
  }

  // The bins that are their own mirror images. A real signal gives them no imaginary part.
  void scale_outer_bins(T factor) {
    const auto scale_bin = [&](int64_t k) {
      for (int64_t line = 0; line < Layout::kLines; ++line) x_.re[k * x_.stride + line] *= factor;
      std::fill_n(x_.im + k * x_.stride, Layout::kLines, 0);
    };
    scale_bin(0);
    if (transform_.pairs_samples()) scale_bin(plan_.length);
  }

  // Turns the spectrum of paired samples into twice that of the signal. With conjugate roots, it
  // goes the other way.
  void mix_with_mirror(int64_t count, bool conjugates_roots, bool conjugates_result) {
    const T root_sign = conjugates_roots ? -1 : 1;
    const T result_sign = conjugates_result ? -1 : 1;
    Layout::for_each(count, [=, from = x_, to = spare_, length = plan_.length,
                             &roots = plan_.mirror](int64_t k) {
      const ComplexVec<T> here = from.get(k);
      ComplexVec<T> opposite = Layout::get_backwards(from, length - k);
      opposite.im = hn::Neg(opposite.im);
      ComplexVec<T> root = Layout::entry(roots, k);
      root.im = hn::Mul(root.im, splat(root_sign));
      const ComplexVec<T> mixed = plus(plus(here, opposite), times(minus(here, opposite), root));
      to.set(k, {mixed.re, hn::Mul(mixed.im, splat(result_sign))});
    });
    std::swap(x_, spare_);
  }

  void multiply(const ComplexTable<T>& table, int64_t count) {
    Layout::for_each(
        count, [x = x_, &table](int64_t k) { x.set(k, times(x.get(k), Layout::entry(table, k))); });
  }

  void exchange_parts() {
    x_ = x_.with_parts_exchanged();
    spare_ = spare_.with_parts_exchanged();
  }

  void transform(bool inverse) {
    if (inverse) exchange_parts();
    if (plan_.size == plan_.length) {
      layout_.transform(x_, spare_);
    } else {
      convolve_with_chirp();
    }
    if (inverse) exchange_parts();
  }

  // Bluestein's method: j k = (j j + k k - (k - j) (k - j)) / 2 makes the transform a convolution,
  // which may be padded to a size with small factors.
  void convolve_with_chirp() {
    multiply(plan_.chirp, plan_.length);
    Layout::clear(x_, plan_.length, plan_.size);
    layout_.transform(x_, spare_);
    multiply(plan_.filter, plan_.size);
    exchange_parts();
    layout_.transform(x_, spare_);
    exchange_parts();
    multiply(plan_.chirp, plan_.length);
  }

  const LineTransform& transform_;
  const FourierPlan<T>& plan_;
  Layout layout_;
  Sequence<T> x_;
  Sequence<T> spare_;
};

template <class T, class Layout>
void run_groups(const LineTransform& transform, const FourierPlan<T>& plan, const T* input,
                T* result) {
  const int64_t groups = ceil_div(transform.outer * transform.inner, Layout::kLines);
  const auto run = [&](int64_t begin, int64_t end) {
    LineWorker<T, Layout> worker(transform, plan);
    for (int64_t i = begin; i < end; ++i) worker.run(input, i * Layout::kLines, result);
  };
  // A few long lines are better shared by all threads, one after another.
  if (Layout::kLines == 1 && groups < available_threads() && plan.size >= groups * kWorkPerThread) {
    return run(0, groups);
  }
  parallel_for(groups, 4 * Layout::kLines * plan.size, run);
}

// Across lines, few of them leave lanes idle, and long ones leave the cache.
bool is_faster_within_line(const LineTransform& transform, int64_t size) {
  if (transform.outer * transform.inner < kWidestVector / 2) return size >= 128;
  return transform.inner == 1 && size >= 4096;
}

template <class T>
void transform_all(const LineTransform& transform, const T* input, T* result) {
  const bool is_paired = transform.pairs_samples();
  const int64_t length = is_paired ? transform.points / 2 : transform.points;
  const bool is_within_line = is_faster_within_line(transform, smooth_size(length));
  const auto plan = fourier_plan<T>({length, is_paired, is_within_line});
  if (transform.result_length > transform.full_result()) {
    const int64_t lines = transform.outer * transform.inner;
    std::fill_n(result, lines * transform.result_length * transform.result_parts(), 0);
  }
  if (is_within_line) {
    run_groups<T, WithinLine<T>>(transform, *plan, input, result);
  } else {
    run_groups<T, AcrossLines<T>>(transform, *plan, input, result);
  }
}

}  // namespace

void transform_floats(const LineTransform& transform, const float* input, float* result) {
  transform_all(transform, input, result);
}
void transform_doubles(const LineTransform& transform, const double* input, double* result) {
  transform_all(transform, input, result);
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(transform_floats);
HWY_EXPORT(transform_doubles);

void transform_lines(const LineTransform& transform, const float* input, float* result) {
  HWY_DYNAMIC_DISPATCH(transform_floats)(transform, input, result);
}
void transform_lines(const LineTransform& transform, const double* input, double* result) {
  HWY_DYNAMIC_DISPATCH(transform_doubles)(transform, input, result);
}

}  // namespace oarlock::cpu
#endif
