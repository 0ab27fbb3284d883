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
      : taps_(std::move(taps)), weights_(taps_.weights.begin(), taps_.weights.end()) {}

  void resample(const T* row, int64_t channels, T* to) const {
    const int64_t* starts = taps_.starts.data();
    const int64_t* positions = taps_.positions.data();
    const T* weights = weights_.data();
    for (int64_t i = 0, count = std::ssize(taps_.starts) - 1; i < count; ++i) {
      const int64_t first = starts[i];
      const int64_t end = starts[i + 1];
      if (channels > 1 || first == end) {
        Sum<T>{positions + first, weights + first, end - first, channels}.write(row, channels,
                                                                                to + i * channels);
        continue;
      }
      const hn::CappedTag<T, 1> one;  // It rounds as the vectors do.
      auto sum = hn::Set(one, row[positions[first]] * weights[first]);
      for (int64_t k = first + 1; k < end; ++k) {
        sum = hn::MulAdd(hn::Set(one, row[positions[k]]), hn::Set(one, weights[k]), sum);
      }
      to[i] = hn::GetLane(sum);
    }
  }

 private:
  Taps taps_;
  std::vector<T> weights_;
};

// Where rows grow, they are resampled first: each is then done once, and serves several results.
template <class T>
class Resampler {
 public:
  Resampler(const ResampleAttrs& attrs, int64_t channels)
      : channels_(channels),
        depths_(taps(attrs, 0)),
        rows_(taps(attrs, 1)),
        columns_(taps(attrs, 2)) {
    for (int i = 0; i < kWindowAxes; ++i) {
      from_[i] = attrs.adjoint != 0 ? attrs.axes[i].output : attrs.axes[i].input;
      to_[i] = attrs.adjoint != 0 ? attrs.axes[i].input : attrs.axes[i].output;
    }
  }

  int64_t row_length() const { return to_[2] * channels_; }
  int64_t work_per_row() const {
    return 2 * std::max(from_[2], to_[2]) * std::max<int64_t>(channels_, 4) *
           ceil_div(from_[0] * from_[1], to_[0] * to_[1]);
  }

  void run(const T* x, int64_t begin, int64_t end, T* y) const {
    const int64_t length = from_[2] * channels_;
    const Scratch<T> rows(std::max(length, kKeptRows * row_length()));
    std::array<int64_t, kKeptRows> kept;
    kept.fill(-1);
    std::vector<int64_t> positions;
    std::vector<T> weights;
    for (int64_t row = begin; row < end; ++row) {
      list_terms(row, positions, weights);
      const int64_t terms = std::ssize(positions);
      T* to = y + row * row_length();
      const auto are_close = [&] { return positions.back() - positions.front() < kKeptRows; };
      if (to_[1] <= from_[1] || terms == 0 || from_[0] > 1 || !are_close()) {
        const bool is_copy = terms == 1 && weights[0] == 1;
        if (!is_copy) Sum<T>{positions.data(), weights.data(), terms, length}.write(x, length, rows.data());
        columns_.resample(is_copy ? x + positions[0] * length : rows.data(), channels_, to);
        kept.fill(-1);
        continue;
      }
      for (int64_t& position : positions) {
        const int64_t slot = position % kKeptRows;
        if (std::exchange(kept[slot], position) != position) {
          columns_.resample(x + position * length, channels_, &rows[slot * row_length()]);
        }
        position = slot;
      }
      Sum<T>{positions.data(), weights.data(), terms, row_length()}.write(rows.data(), row_length(), to);
    }
  }

 private:
  static constexpr int64_t kKeptRows = 4;

  static Taps taps(const ResampleAttrs& attrs, int axis) {
    return (attrs.adjoint != 0 ? adjoint_taps_of : taps_of)(attrs.axes[axis]);
  }

  void list_terms(int64_t index, std::vector<int64_t>& positions, std::vector<T>& weights) const {
    const int64_t row = take_coordinate(index, to_[1]);
    const int64_t depth = take_coordinate(index, to_[0]);
    positions.clear();
    weights.clear();
    for (int64_t d = depths_.starts[depth]; d < depths_.starts[depth + 1]; ++d) {
      for (int64_t h = rows_.starts[row]; h < rows_.starts[row + 1]; ++h) {
        positions.push_back((index * from_[0] + depths_.positions[d]) * from_[1] + rows_.positions[h]);
        weights.push_back(static_cast<T>(depths_.weights[d] * rows_.weights[h]));
      }
    }
  }

  int64_t channels_;
  Taps depths_;
  Taps rows_;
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
