// Softmax, its logarithm, and cross-entropy. A NaN, or a maximum that is infinite, spreads to the
// whole line through the sum.
#include "backends/cpu/index/labels.h"
#include "backends/cpu/simd/float_kernel.h"
#include "op/attrs/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/nn/softmax.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/lines-inl.h"
#include "backends/cpu/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kExpWork = 3;

// y = softmax(x) * factor
template <class T, class Line>
HWY_INLINE void scaled_softmax(const Line& line, const T* x, T* y, Vec<T> factor) {
  const Vec<T> top = line.max(x);
  const Vec<T> total = line.sum([&](int64_t k) HWY_ATTR {
    const Vec<T> power = vector_exp(hn::Sub(line.at(x, k), top));
    line.put(power, y, k);
    return power;
  });
  const Vec<T> scale = hn::Div(factor, total);
  line.fill(y, [&](int64_t k) HWY_ATTR { return hn::Mul(line.at(y, k), scale); });
}

// Callers subtract `top` first and this after: the sum of the two would lose digits to large
// logits.
template <class T, class Line>
HWY_INLINE Vec<T> sum_of_powers(const Line& line, const T* x, Vec<T> top) {
  return line.sum([&](int64_t k) HWY_ATTR { return vector_exp(hn::Sub(line.at(x, k), top)); });
}

Lines lines_of(const OpCall& call) { return {call.in(0).shape(), call.attrs[0]}; }

template <class T>
void softmax(const OpCall& call) {
  for_all_lines<T, 1>(lines_of(call), kExpWork, {call.input<T>(0)}, call.output<T>(),
                      [](auto line, auto in, T* y)
                          HWY_ATTR { scaled_softmax(line, in[0], y, splat<T>(1)); });
}

template <class T>
void log_softmax(const OpCall& call) {
  const auto body = [](auto line, auto in, T* y) HWY_ATTR {
    const Vec<T> top = line.max(in[0]);
    const Vec<T> shift = vector_log(sum_of_powers(line, in[0], top));
    line.fill(y,
              [&](int64_t k) HWY_ATTR { return hn::Sub(hn::Sub(line.at(in[0], k), top), shift); });
  };
  for_all_lines<T, 1>(lines_of(call), kExpWork, {call.input<T>(0)}, call.output<T>(), body);
}

// The inputs of these two are the forward result and its gradient.

template <class T>
void softmax_grad(const OpCall& call) {
  const auto body = [](auto line, auto in, T* dx) HWY_ATTR {
    const T* y = in[0];
    const T* g = in[1];
    const Vec<T> mean =
        line.sum([&](int64_t k) HWY_ATTR { return hn::Mul(line.at(y, k), line.at(g, k)); });
    line.fill(dx, [&](int64_t k)
                      HWY_ATTR { return hn::Mul(line.at(y, k), hn::Sub(line.at(g, k), mean)); });
  };
  for_all_lines<T, 2>(lines_of(call), 2, {call.input<T>(0), call.input<T>(1)}, call.output<T>(),
                      body);
}

template <class T>
void log_softmax_grad(const OpCall& call) {
  const auto body = [](auto line, auto in, T* dx) HWY_ATTR {
    const T* y = in[0];
    const T* g = in[1];
    const Vec<T> total = line.sum([&](int64_t k) HWY_ATTR { return line.at(g, k); });
    line.fill(dx, [&](int64_t k) HWY_ATTR {
      return hn::NegMulAdd(vector_exp(line.at(y, k)), total, line.at(g, k));
    });
  };
  for_all_lines<T, 2>(lines_of(call), kExpWork, {call.input<T>(0), call.input<T>(1)},
                      call.output<T>(), body);
}

template <class T>
void cross_entropy(const OpCall& call) {
  const Lines lines = lines_of(call);
  const int64_t ignored = call.attrs.as<CrossEntropyAttrs>().ignore_index;
  const T* x = call.input<T>(0);
  const auto* labels = call.input<int64_t>(1);
  T* losses = call.output<T>();
  // The logarithms are taken apart, a vector at a time, where a row would take one per vector.
  const Scratch<T> totals(lines.count);
  const auto body = [&](auto line, auto in, T* /*out*/) HWY_ATTR {
    const Vec<T> top = line.max(in[0]);
    line.set_own(top, losses);
    line.set_own(sum_of_powers(line, in[0], top), totals.data());
  };
  split_lines<T>(lines, kExpWork, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_lines<T, 1>(lines, begin, end, {x}, nullptr, body);
    const auto logarithm = [](Vec<T> total) HWY_ATTR { return vector_log(total); };
    map_vectors(&totals[begin], end - begin, logarithm, &totals[begin]);
    for (int64_t i = begin; i < end; ++i) {
      losses[i] = counts(labels[i], lines.length, ignored)
                      ? losses[i] - x[lines.start(i) + labels[i] * lines.stride] + totals[i]
                      : 0;
    }
  });
}

// The inputs are the logits, the labels and the gradient of the losses.
template <class T>
void cross_entropy_grad(const OpCall& call) {
  const Lines lines = lines_of(call);
  const int64_t ignored = call.attrs.as<CrossEntropyAttrs>().ignore_index;
  const auto* labels = call.input<int64_t>(1);
  const T* g = call.input<T>(2);
  T* dx = call.output<T>();
  const auto body = [&](auto line, auto in, T* out)
                        HWY_ATTR { scaled_softmax(line, in[0], out, line.own(g)); };
  split_lines<T>(lines, kExpWork, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_lines<T, 1>(lines, begin, end, {call.input<T>(0)}, dx, body);
    for (int64_t i = begin; i < end; ++i) {
      T* line = dx + lines.start(i);
      if (counts(labels[i], lines.length, ignored)) {
        line[labels[i] * lines.stride] -= g[i];
      } else {
        for (int64_t k = 0; k < lines.length; ++k) line[k * lines.stride] = 0;
      }
    }
  });
}

}  // namespace

OARLOCK_DEFINE_FLOAT_KERNEL(softmax, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(softmax_grad, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(log_softmax, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(log_softmax_grad, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(cross_entropy, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(cross_entropy_grad, call.in(0))

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(softmax_kernel);
HWY_EXPORT(softmax_grad_kernel);
HWY_EXPORT(log_softmax_kernel);
HWY_EXPORT(log_softmax_grad_kernel);
HWY_EXPORT(cross_entropy_kernel);
HWY_EXPORT(cross_entropy_grad_kernel);

// Writes each label that counts, and class 0 for the others.
void checked_labels_kernel(const OpCall& call) {
  const auto* labels = call.input<int64_t>(0);
  auto* out = call.output<int64_t>();
  for (int64_t i = 0; i < call.out().numel(); ++i) {
    out[i] = counts(labels[i], call.attrs[0], call.attrs[1]) ? labels[i] : 0;
  }
}

void check_labels(const Tensor& labels, int64_t classes, int64_t ignore_index) {
  for (int64_t i = 0; i < labels.numel(); ++i) {
    counts(host_data<int64_t>(labels)[i], classes, ignore_index);
  }
}

void check_entropy_labels(const OpCall& call) {
  const auto& attrs = call.attrs.as<CrossEntropyAttrs>();
  check_labels(call.in(1), call.in(0).shape()[attrs.axis], attrs.ignore_index);
}

void check_lone_labels(const OpCall& call) {
  check_labels(call.in(0), call.attrs[0], call.attrs[1]);
}

template <void (*kCheck)(const OpCall&)>
Kernel checking(Kernel kernel, ValueSet checked) {
  kernel.check_values = kCheck;
  kernel.checked = checked;
  return kernel;
}

const RegisterKernels kKernels{
    OARLOCK_FLOAT_KERNEL(softmax),
    OARLOCK_FLOAT_KERNEL(softmax_grad),
    OARLOCK_FLOAT_KERNEL(log_softmax),
    OARLOCK_FLOAT_KERNEL(log_softmax_grad),
    checking<check_entropy_labels>(OARLOCK_FLOAT_KERNEL(cross_entropy), input(1)),
    OARLOCK_FLOAT_KERNEL(cross_entropy_grad),
    checking<check_lone_labels>({"checked_labels", dtypes(kInt64), checked_labels_kernel},
                                input(0)),
};

}  // namespace
}  // namespace oarlock::cpu
#endif
