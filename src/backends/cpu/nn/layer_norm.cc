#include "backends/cpu/simd/float_kernel.h"
#include "op/attrs/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/nn/layer_norm.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

Lines lines_of(const OpCall& call) {
  return {call.in(0).shape(), call.attrs.as<LayerNormAttrs>().first_axis, call.in(0).ndim()};
}

// From x, weight and bias to the result, and each line's mean and reciprocal standard deviation.
template <class T>
void layer_norm(const OpCall& call) {
  const Lines lines = lines_of(call);
  const T epsilon = call.attrs.as<LayerNormAttrs>().epsilon;
  const bool centres = call.attrs.as<LayerNormAttrs>().centres != 0;
  const T length = lines.length;
  const T* weight = call.input<T>(1);
  const T* bias = call.input<T>(2);
  T* means = call.output<T>(1);
  T* scales = call.output<T>(2);
  const auto body = [=](auto line, auto in, T* y) HWY_ATTR {
    const T* x = in[0];
    const auto element = [&](int64_t k) HWY_ATTR { return line.at(x, k); };
    const Vec<T> mean = centres ? hn::Div(line.sum(element), splat(length)) : splat<T>(0);
    const Vec<T> squares = line.sum([&](int64_t k) HWY_ATTR {
      const Vec<T> centred = hn::Sub(line.at(x, k), mean);
      return hn::Mul(centred, centred);
    });
    const Vec<T> variance = hn::MulAdd(squares, splat(1 / length), splat(epsilon));
    const Vec<T> scale = hn::Div(splat<T>(1), hn::Sqrt(variance));
    line.set_own(mean, means);
    line.set_own(scale, scales);
    line.fill(y, [&](int64_t k) HWY_ATTR {
      Vec<T> value = hn::Mul(hn::Sub(line.at(x, k), mean), scale);
      if (weight != nullptr) value = hn::Mul(value, line.shared(weight, k));
      return bias != nullptr ? hn::Add(value, line.shared(bias, k)) : value;
    });
  };
  for_all_lines<T, 1>(lines, 2, {call.input<T>(0)}, call.output<T>(), body);
}

// The inputs of layer_norm_grad.
template <class T>
struct Backward {
  Lines lines;
  const T* x;
  const T* g;
  const T* weight;
  const T* means;
  const T* scales;
  bool centres;
};

template <class T>
void input_gradient(const Backward<T>& saved, int64_t begin, int64_t end, T* out) {
  const T share = 1 / static_cast<T>(saved.lines.length);
  const auto body = [=, weight = saved.weight](auto line, auto in, T* dx) HWY_ATTR {
    const Vec<T> mean = line.own(saved.means);
    const Vec<T> scale = line.own(saved.scales);
    const auto normalized = [&](int64_t k) HWY_ATTR {
      return hn::Mul(hn::Sub(line.at(in[0], k), mean), scale);
    };
    const auto weighted = [&](int64_t k) HWY_ATTR {
      const Vec<T> g = line.at(in[1], k);
      return weight != nullptr ? hn::Mul(g, line.shared(weight, k)) : g;
    };
    const auto product = [&](int64_t k) HWY_ATTR { return hn::Mul(weighted(k), normalized(k)); };
    const Vec<T> offset = saved.centres ? hn::Mul(line.sum(weighted), splat(share)) : splat<T>(0);
    const Vec<T> slope = hn::Mul(line.sum(product), splat(share));
    line.fill(dx, [&](int64_t k) HWY_ATTR {
      return hn::Mul(hn::NegMulAdd(normalized(k), slope, hn::Sub(weighted(k), offset)), scale);
    });
  };
  for_lines<T, 2>(saved.lines, begin, end, {saved.x, saved.g}, out, body);
}

// Adds these rows' share of the weight's gradient to `totals`, and after it that of the bias's.
template <class T>
void add_parameter_gradients(const Backward<T>& saved, int64_t begin, int64_t end, double* totals) {
  const int64_t length = saved.lines.length;
  const auto add_columns = [&](int64_t k, int64_t count, const auto& read) HWY_ATTR {
    Vec<T> for_weight = splat<T>(0);
    Vec<T> for_bias = splat<T>(0);
    for (int64_t row = begin; row < end; ++row) {
      const Vec<T> g = read(saved.g + row * length + k);
      const Vec<T> centred = hn::Sub(read(saved.x + row * length + k), splat(saved.means[row]));
      for_weight = hn::MulAdd(g, hn::Mul(centred, splat(saved.scales[row])), for_weight);
      for_bias = hn::Add(for_bias, g);
    }
    T sums[2][kLanes<T>];
    store<T>(for_weight, sums[0]);
    store<T>(for_bias, sums[1]);
    for (int64_t lane = 0; lane < count; ++lane) totals[k + lane] += sums[0][lane];
    for (int64_t lane = 0; lane < count; ++lane) totals[length + k + lane] += sums[1][lane];
  };
  int64_t k = 0;
  for (; k + kLanes<T> <= length; k += kLanes<T>) {
    add_columns(k, kLanes<T>, [](const T* from) HWY_ATTR { return load(from); });
  }
  if (const int64_t rest = length - k; rest > 0) {
    add_columns(k, rest, [=](const T* from) HWY_ATTR { return load_first(from, rest); });
  }
}

template <class T>
void layer_norm_grad(const OpCall& call) {
  // Both gradients of a block of rows are taken while it is in the cache.
  constexpr int64_t kBlockRows = 16;
  const Backward<T> saved{lines_of(call),
                          call.input<T>(0),
                          call.input<T>(1),
                          call.input<T>(2),
                          call.input<T>(3),
                          call.input<T>(4),
                          call.attrs.as<LayerNormAttrs>().centres != 0};
  const int64_t length = saved.lines.length;
  const int64_t rows = saved.lines.count;
  if (length == 0) return;
  T* dx = call.output<T>(0);
  const bool for_parameters = call.out(1).defined();
  const int64_t blocks = ceil_div(rows, kBlockRows);
  const int64_t parts = std::clamp<int64_t>(blocks, 1, planned_threads());
  const Scratch<double> totals(for_parameters ? parts * 2 * length : 0);
  parallel_for(parts, 3 * rows * length / parts, [&](int64_t first, int64_t last) HWY_ATTR {
    for (int64_t part = first; part < last; ++part) {
      double* own_totals = for_parameters ? &totals[part * 2 * length] : nullptr;
      if (for_parameters) std::fill_n(own_totals, 2 * length, 0);
      for (int64_t block = blocks * part / parts; block < blocks * (part + 1) / parts; ++block) {
        const int64_t begin = block * kBlockRows;
        const int64_t end = std::min(begin + kBlockRows, rows);
        if (dx != nullptr) input_gradient(saved, begin, end, dx);
        if (for_parameters) add_parameter_gradients(saved, begin, end, own_totals);
      }
    }
  });
  if (!for_parameters) return;
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t k = 0; k < 2 * length; ++k) totals[k] += totals[part * 2 * length + k];
  }
  std::copy_n(totals.data(), length, call.output<T>(1));
  std::copy_n(totals.data() + length, length, call.output<T>(2));
}

}  // namespace

OARLOCK_DEFINE_FLOAT_KERNEL(layer_norm, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(layer_norm_grad, call.in(0))

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(layer_norm_kernel);
HWY_EXPORT(layer_norm_grad_kernel);

Kernel serving(const char* op, Kernel kernel) {
  kernel.op = op;
  return kernel;
}

const RegisterKernels kKernels{
    OARLOCK_FLOAT_KERNEL(layer_norm),
    serving("rms_norm", OARLOCK_FLOAT_KERNEL(layer_norm)),
    OARLOCK_FLOAT_KERNEL(layer_norm_grad),
};

}  // namespace
}  // namespace oarlock::cpu
#endif
