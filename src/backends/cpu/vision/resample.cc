// Each row of results is a weighted sum of rows, resampled along its length. With the channels
// outermost, each channel counts as an image of its own.
#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/simd/float_kernel.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/resampling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vision/resample.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// Its terms lie at multiples of `stride`.
template <class T>
struct Sum {
  const int64_t* positions;
  const T* weights;
  int64_t terms;
  int64_t stride;

  // The first product starts the sum, so that a single term is copied with the sign of its zeros.
  template <class Read>
  HWY_INLINE Vec<T> at(const T* from, const Read& read) const {
    Vec<T> sum = read(from + positions[0] * stride) * splat(weights[0]);
    for (int64_t k = 1; k < terms; ++k) {
      sum = hn::MulAdd(read(from + positions[k] * stride), splat(weights[k]), sum);
    }
    return sum;
  }

  HWY_INLINE void write(const T* from, int64_t count, T* to) const {
    if (terms == 0) return void(std::fill_n(to, count, T{0}));
    int64_t i = 0;
    for (; i + kLanes<T> <= count; i += kLanes<T>) {
      store<T>(at(from + i, [](const T* x) HWY_ATTR { return load(x); }), to + i);
    }
    if (i == count) return;
    const auto read_rest = [&](const T* x) HWY_ATTR { return load_first(x, count - i); };
    store_first<T>(at(from + i, read_rest), to + i, count - i);
  }
};

// One row's taps.
template <class T>
class RowTaps {
 public:
  explicit RowTaps(Taps taps)
      : taps_(std::move(taps)), weights_(taps_.weights.begin(), taps_.weights.end()) {
    const auto is_copy = [&](int64_t i) {
      return taps_.starts[i + 1] == taps_.starts[i] + 1 && weights_[taps_.starts[i]] == 1;
    };
    const auto source = [&](int64_t i) { return taps_.positions[taps_.starts[i]]; };
    for (int64_t i = 0, end = 0, count = std::ssize(taps_.starts) - 1; i < count; i = end) {
      for (end = i; end < count && is_copy(end) && source(end) == source(i) + end - i;) ++end;
      if (end - i >= kShortestCopy) copies_.emplace_back(i, end);
      end = std::max(end, i + 1);
    }
    for (size_t i = 0; i + 1 < taps_.starts.size(); ++i) {
      for (int64_t k = taps_.starts[i] + 1; k < taps_.starts[i + 1]; ++k) {
        is_dense_ &= taps_.positions[k] == taps_.positions[k - 1] + 1;
      }
    }
    copies_.emplace_back(std::ssize(taps_.starts) - 1, std::ssize(taps_.starts) - 1);
  }

  void resample(const T* row, int64_t channels, T* to) const {
    int64_t done = 0;
    for (const auto& [first, end] : copies_) {
      channels > 1 ? sum_pixels(row, channels, done, first, to)
                   : sum_elements(row, done, first, to);
      if (first == end) return;
      map_vectors(
          to + first * channels, (end - first) * channels, [](auto x) HWY_ATTR { return x; },
          row + taps_.positions[taps_.starts[first]] * channels);
      done = end;
    }
  }

 private:
  static constexpr int64_t kShortestCopy = 4;

  void sum_pixels(const T* row, int64_t channels, int64_t begin, int64_t end, T* to) const {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = taps_.starts[i];
      Sum<T>{taps_.positions.data() + first, weights_.data() + first, taps_.starts[i + 1] - first,
             channels}
          .write(row, channels, to + i * channels);
    }
  }

  void sum_elements(const T* row, int64_t begin, int64_t end, T* to) const {
    const hn::CappedTag<T, 1> one;  // It rounds as the vectors do.
    const int64_t* starts = taps_.starts.data();
    const int64_t* positions = taps_.positions.data();
    const T* weights = weights_.data();
    for (int64_t i = begin, k = starts[begin]; i < end; ++i) {
      const int64_t last = starts[i + 1];
      if (is_dense_ && last - k >= 2 * kLanes<T>) {
        to[i] = dot(row + positions[k], weights + k, last - k);
        k = last;
        continue;
      }
      T sum = k < last ? row[positions[k]] * weights[k] : 0;
      for (++k; k < last; ++k) {
        sum = hn::GetLane(hn::MulAdd(hn::Set(one, row[positions[k]]), hn::Set(one, weights[k]),
                                     hn::Set(one, sum)));
      }
      k = last;
      to[i] = sum;
    }
  }

  Taps taps_;
  std::vector<T> weights_;
  bool is_dense_ = true;  // Each result's terms are neighbours.
  // The stretches of results that copy neighbouring inputs, and then an empty one at the end.
  std::vector<std::pair<int64_t, int64_t>> copies_;
};

// Where rows grow, they are resampled first: each is then done once, and serves several results.
template <class T>
class Resampler {
 public:
  Resampler(const ResampleAttrs& attrs, int64_t channels)
      : channels_(channels), columns_(taps(attrs, 2)) {
    for (int i = 0; i < kWindowAxes; ++i) {
      from_[i] = attrs.adjoint != 0 ? attrs.axes[i].output : attrs.axes[i].input;
      to_[i] = attrs.adjoint != 0 ? attrs.axes[i].input : attrs.axes[i].output;
    }
    list_rows(taps(attrs, 0), taps(attrs, 1));
  }

  int64_t row_length() const { return to_[2] * channels_; }
  int64_t work_per_row() const {
    return 2 * std::max(from_[2], to_[2]) * std::max<int64_t>(channels_, 4) *
           ceil_div(from_[0] * from_[1] + 1, rows_per_image());
  }

  void run(const T* x, int64_t begin, int64_t end, T* y) const {
    const int64_t length = from_[2] * channels_;
    const Scratch<T> rows(std::max(length, kKeptRows * row_length()));
    std::array<int64_t, kKeptRows> kept;
    kept.fill(-1);
    std::vector<int64_t> slots;
    int64_t image = begin;
    int64_t row = take_coordinate(image, rows_per_image());
    for (T* to = y + begin * row_length(); begin < end; ++begin, ++row, to += row_length()) {
      if (row == rows_per_image()) {
        row = 0;
        ++image;
        kept.fill(-1);
      }
      const T* source = x + image * from_[0] * from_[1] * length;
      const int64_t first = rows_.starts[row];
      const Sum<T> sum{rows_.positions.data() + first, weights_.data() + first,
                       rows_.starts[row + 1] - first, length};
      if (sum.terms == 0) {
        std::fill_n(to, row_length(), T{0});
      } else if (sum.terms == 1 && sum.weights[0] == 1 && to_[1] < 2 * from_[1]) {
        columns_.resample(source + sum.positions[0] * length, channels_, to);
      } else if (to_[1] <= from_[1] || from_[0] > 1 || sum.terms > kKeptRows ||
                 std::abs(sum.positions[sum.terms - 1] - sum.positions[0]) >= kKeptRows) {
        sum.write(source, length, rows.data());
        columns_.resample(rows.data(), channels_, to);
        kept.fill(-1);
      } else {
        slots.resize(sum.terms);
        for (int64_t k = 0; k < sum.terms; ++k) {
          const int64_t position = sum.positions[k];
          slots[k] = position % kKeptRows;
          if (std::exchange(kept[slots[k]], position) == position) continue;
          columns_.resample(source + position * length, channels_, &rows[slots[k] * row_length()]);
        }
        Sum<T>{slots.data(), sum.weights, sum.terms, row_length()}.write(rows.data(), row_length(),
                                                                         to);
      }
    }
  }

 private:
  static constexpr int64_t kKeptRows = 4;

  static Taps taps(const ResampleAttrs& attrs, int axis) {
    return (attrs.adjoint != 0 ? adjoint_taps_of : taps_of)(attrs.axes[axis]);
  }

  int64_t rows_per_image() const { return to_[0] * to_[1]; }

  // The taps of depths and rows together.
  void list_rows(const Taps& depths, const Taps& rows) {
    for (int64_t depth = 0; depth < to_[0]; ++depth) {
      for (int64_t row = 0; row < to_[1]; ++row) {
        for (int64_t d = depths.starts[depth]; d < depths.starts[depth + 1]; ++d) {
          for (int64_t h = rows.starts[row]; h < rows.starts[row + 1]; ++h) {
            rows_.positions.push_back(depths.positions[d] * from_[1] + rows.positions[h]);
            weights_.push_back(static_cast<T>(depths.weights[d] * rows.weights[h]));
          }
        }
        rows_.starts.push_back(std::ssize(weights_));
      }
    }
  }

  int64_t channels_;
  Taps rows_;
  std::vector<T> weights_;
  RowTaps<T> columns_;
  std::array<int64_t, kWindowAxes> from_;
  std::array<int64_t, kWindowAxes> to_;
};

template <class T>
void resample(const OpCall& call) {
  const Tensor& y = call.out();
  if (y.numel() == 0) return;
  const Shape& shape = call.in(0).shape();
  const bool is_planar = y.strides()[1] != 1;
  const Tensor x = with_layout(
      call.in(0), is_planar ? contiguous_strides(shape) : channels_last_strides(shape), y.dtype());
  const Resampler<T> resampler(call.attrs.as<ResampleAttrs>(), is_planar ? 1 : shape[1]);
  parallel_for(y.numel() / resampler.row_length(), resampler.work_per_row(),
               [&](int64_t begin, int64_t end) {
                 resampler.run(host_data<T>(x), begin, end, call.output<T>());
               });
}

OARLOCK_DEFINE_FLOAT_KERNEL(resample, call.out())

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(resample_kernel);
const RegisterKernels kKernels{with_strided(OARLOCK_FLOAT_KERNEL(resample), input(0))};

}  // namespace
}  // namespace oarlock::cpu
#endif
