// Batch normalisation: sums over each channel, in double, and maps with constants for each channel.
// The compiler vectorises the innermost loops for each instruction set.
#include "op/attrs/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "backends/cpu/elementwise/strided_copy.h"
#include "core/parallel.h"
#include "op/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/nn/batch_norm.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

struct Terms {
  double first;
  double second;
};

// The tensors of a call, as dense [rows, channels, run]. With channels innermost, a run is 1.
class Channels {
 public:
  explicit Channels(const Tensor& model)
      : count(model.shape(1)),
        run_(count > 1 && model.strides()[1] == 1 ? 1 : product(model.shape(), 2, model.ndim())),
        rows_(model.numel() == 0 ? 0 : model.numel() / count / run_) {}

  double size() const { return static_cast<double>(rows_ * run_); }
  int64_t first_element(int64_t channel) const { return channel * run_; }

  Tensor arrange(const Tensor& x) const {
    const Shape& shape = x.shape();
    return with_layout(x, run_ == 1 ? channels_last_strides(shape) : contiguous_strides(shape),
                       x.dtype());
  }

  // Calls body(element, channel) for all elements.
  template <class Body>
  void map(const Body& shared_body) const {
    const int64_t length = run_ == 1 ? count : run_;
    parallel_for(run_ == 1 ? rows_ : rows_ * count, length, [&](int64_t begin, int64_t end) {
      const Body body = shared_body;  // A copy that the stores cannot alias.
      for (int64_t line = begin; line < end; ++line) {
        if (run_ == 1) {
#pragma omp simd
          for (int64_t i = 0; i < length; ++i) body(line * length + i, i);
        } else {
          const int64_t channel = line % count;
#pragma omp simd
          for (int64_t i = 0; i < length; ++i) body(line * length + i, channel);
        }
      }
    });
  }

  // Each channel's sum of the first terms, followed by each one's sum of the second.
  template <class Body>
  std::vector<double> sum(const Body& body) const {
    // The number of shards does not depend on the threads, and so neither does the rounding.
    constexpr int64_t kMostShards = 64;
    const int64_t lines = run_ == 1 ? rows_ : rows_ * count;
    const int64_t elements = rows_ * count * run_;
    const int64_t shards =
        std::clamp<int64_t>(std::min(elements / kWorkPerThread, rows_ * run_ / 64), 1, kMostShards);
    const int64_t pitch = 2 * count + 8;  // Keeps shards off each other's cache lines.
    std::vector<double> sums(shards * pitch);
    parallel_for(shards, elements / shards, [&](int64_t begin, int64_t end) {
      for (int64_t shard = begin; shard < end; ++shard) {
        sum_lines(lines * shard / shards, lines * (shard + 1) / shards, &sums[shard * pitch], body);
      }
    });
    for (int64_t shard = 1; shard < shards; ++shard) {
      for (int64_t i = 0; i < 2 * count; ++i) sums[i] += sums[shard * pitch + i];
    }
    return sums;
  }

  const int64_t count;

 private:
  template <class Body>
  void sum_lines(int64_t begin, int64_t end, double* firsts, const Body body) const {
    double* seconds = firsts + count;
    const int64_t length = run_ == 1 ? count : run_;
    for (int64_t line = begin; line < end; ++line) {
      if (run_ == 1) {
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) {
          firsts[i] += body(line * length + i, i).first;
          seconds[i] += body(line * length + i, i).second;
        }
        continue;
      }
      const int64_t channel = line % count;
      double first = 0;
      double second = 0;
#pragma omp simd reduction(+ : first, second)
      for (int64_t i = 0; i < length; ++i) {
        first += body(line * length + i, channel).first;
        second += body(line * length + i, channel).second;
      }
      firsts[channel] += first;
      seconds[channel] += second;
    }
  }

  int64_t run_;
  int64_t rows_;
};

// Values are centred before they are squared: first on one of themselves, which in double loses
// nothing that a float could hold, and for doubles once more, on the mean so found.
template <class T>
void moments(const OpCall& call) {
  const Channels channels(call.in(0));
  const Tensor arranged = channels.arrange(call.in(0));
  const T* x = host_data<T>(arranged);
  std::vector<double> centres(channels.count);
  for (int64_t c = 0; c < channels.count && channels.size() > 0; ++c) {
    centres[c] = x[channels.first_element(c)];
  }
  for (int pass = 0; pass < (std::is_same_v<T, double> ? 2 : 1); ++pass) {
    const std::vector<double> sums =
        channels.sum([x, centre = centres.data()](int64_t i, int64_t c) {
          const double deviation = x[i] - centre[c];
          return Terms{deviation, deviation * deviation};
        });
    for (int64_t c = 0; c < channels.count; ++c) {
      const double shift = sums[c] / channels.size();
      const double variance = sums[channels.count + c] / channels.size() - shift * shift;
      centres[c] += shift;
      call.output<T>(0)[c] = static_cast<T>(centres[c]);
      call.output<T>(1)[c] = static_cast<T>(std::max(variance, 0.0));
    }
  }
}

// The inputs of the next two are x, the weight, the bias or gradient, the mean and the variance.
template <class T>
double inverse_deviation(const OpCall& call, int64_t channel) {
  return 1 / std::sqrt(call.input<T>(4)[channel] + call.attrs.as<BatchNormAttrs>().epsilon);
}

template <class T>
std::vector<T> scales_of(const OpCall& call) {
  const T* weight = call.input<T>(1);
  std::vector<T> scales(call.in(4).numel());
  for (int64_t c = 0; c < std::ssize(scales); ++c) {
    scales[c] = static_cast<T>((weight != nullptr ? weight[c] : 1) * inverse_deviation<T>(call, c));
  }
  return scales;
}

template <class T>
void normalise(const OpCall& call) {
  const Channels channels(call.out());
  const Tensor arranged = channels.arrange(call.in(0));
  const std::vector<T> scales = scales_of<T>(call);
  const std::vector<T> zeros(call.in(2).defined() ? 0 : channels.count);
  const T* x = host_data<T>(arranged);
  const T* bias = call.in(2).defined() ? call.input<T>(2) : zeros.data();
  const T* mean = call.input<T>(3);
  const T* scale = scales.data();
  T* y = call.output<T>();
  channels.map([=](int64_t i, int64_t c) { y[i] = (x[i] - mean[c]) * scale[c] + bias[c]; });
}

template <class T>
void gradients(const OpCall& call) {
  const Channels channels(call.out());
  const Tensor arranged_x = channels.arrange(call.in(0));
  const Tensor arranged_g = channels.arrange(call.in(2));
  const T* x = host_data<T>(arranged_x);
  const T* g = host_data<T>(arranged_g);
  const T* mean = call.input<T>(3);
  const std::vector<double> sums = channels.sum([=](int64_t i, int64_t c) {
    return Terms{g[i], static_cast<double>(g[i]) * (x[i] - mean[c])};
  });
  const std::vector<T> scales = scales_of<T>(call);
  std::vector<T> offsets(channels.count);
  std::vector<T> slopes(channels.count);
  for (int64_t c = 0; c < channels.count; ++c) {
    const double inverse = inverse_deviation<T>(call, c);
    const double weight_grad = sums[channels.count + c] * inverse;
    call.output<T>(1)[c] = static_cast<T>(weight_grad);
    call.output<T>(2)[c] = static_cast<T>(sums[c]);
    offsets[c] = static_cast<T>(sums[c] / channels.size());
    slopes[c] = static_cast<T>(weight_grad * inverse / channels.size());
  }
  const T* scale = scales.data();
  const T* offset = offsets.data();
  const T* slope = slopes.data();
  T* x_grad = call.output<T>();
  if (call.attrs.as<BatchNormAttrs>().from_batch == 0) {
    channels.map([=](int64_t i, int64_t c) { x_grad[i] = g[i] * scale[c]; });
    return;
  }
  channels.map([=](int64_t i, int64_t c) {
    x_grad[i] = (g[i] - offset[c] - (x[i] - mean[c]) * slope[c]) * scale[c];
  });
}

bool is_float(const OpCall& call) { return call.out().dtype() == kFloat32; }
void run_moments(const OpCall& call) { (is_float(call) ? moments<float> : moments<double>)(call); }
void run_normalise(const OpCall& call) {
  (is_float(call) ? normalise<float> : normalise<double>)(call);
}
void run_gradients(const OpCall& call) {
  (is_float(call) ? gradients<float> : gradients<double>)(call);
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(run_moments);
HWY_EXPORT(run_normalise);
HWY_EXPORT(run_gradients);

const RegisterKernels kKernels{
    {"batch_norm_moments", kFloats,
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(run_moments)
       (call);
     },
     input(0), true},
    {"batch_norm", kFloats,
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(run_normalise)
       (call);
     },
     input(0), true},
    {"batch_norm_grad", kFloats,
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(run_gradients)
       (call);
     },
     input(0) | input(2), true},
};

}  // namespace
}  // namespace oarlock::cpu
#endif
