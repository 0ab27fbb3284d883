// Optimizer steps, each in one pass over the parameter, its gradient and its state.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/elementwise/tiling.h"
#include "backends/cpu/simd/float_kernel.h"
#include "backends/cpu/simd/flush_subnormals.h"
#include "core/element.h"
#include "core/parallel.h"
#include "op/attrs/optimizer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/optim/updates.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// Threads take whole blocks, so that they share no cache line.
constexpr int64_t kBlock = 1024;

// The numbers of one call that every optimizer uses.
struct Step : StepNumbers {
  explicit Step(const OpCall& call) : StepNumbers(*call.input<StepNumbers>(2)) {
    const auto& attrs = call.attrs.as<UpdateAttrs>();
    learning_rate *= attrs.learning_rate_scale;
    l2_decay = attrs.own_l2_decay + attrs.l2_share * weight_decay;
    l1_decay = attrs.l1_decay * gradient_scale;
    shrink = 1 - attrs.decoupled_share * weight_decay * learning_rate;
    is_variant = attrs.variant != 0;
    has_master = attrs.has_master != 0;
  }

  double l2_decay;
  double l1_decay;
  double shrink;
  bool is_variant;
  bool has_master;
};

// Kept out of line, so that no arithmetic can move across a change of the floating-point mode.
// `rule` is a copy, which the stores cannot alias.
template <class T, class Rule, class... State>
HWY_NOINLINE void update_range(Rule rule, const Step& step, int64_t begin, int64_t end,
                               const T* gradient, T* parameter, State*... state) {
  const bool has_l1_decay = step.l1_decay != 0;
  const bool decays = step.l2_decay != 0;
  const Vec<T> l1_decay = splat<T>(step.l1_decay);
  const Vec<T> l2_decay = splat<T>(step.l2_decay);
  const Vec<T> gradient_scale = splat<T>(step.gradient_scale);
  const auto update = [&](int64_t i, const auto& read, const auto& write) HWY_ATTR {
    Vec<T> p = read(parameter + i);
    Vec<T> g = hn::Mul(read(gradient + i), gradient_scale);
    if (HWY_UNLIKELY(has_l1_decay)) {
      const Vec<T> sign = hn::IfThenZeroElse(hn::Eq(p, splat<T>(0)), hn::CopySign(splat<T>(1), p));
      g = hn::MulAdd(sign, l1_decay, g);
    }
    if (decays) g = hn::MulAdd(p, l2_decay, g);
    [&](auto... values) HWY_ATTR {
      rule(g, p, values...);
      (write(values, state + i), ...);
    }(read(state + i)...);
    write(p, parameter + i);
  };
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) {
    update(
        begin, [](const T* from) HWY_ATTR { return load(from); },
        [](Vec<T> value, T* to) HWY_ATTR { store<T>(value, to); });
  }
  if (const int64_t rest = end - begin; rest > 0) {
    update(
        begin, [=](const T* from) HWY_ATTR { return load_first(from, rest); },
        [=](Vec<T> value, T* to) HWY_ATTR { store_first<T>(value, to, rest); });
  }
}

Patch run_at(void* first) { return {static_cast<char*>(first), 0, 1}; }
Patch run_at(const Tensor& x, int64_t first) {
  return run_at(host_data<char>(x) + first * item_size(x.dtype()));
}

// Elements of `x` as floats: where they lie, or widened into `buffer`.
HWY_NOINLINE float* widened(const Tensor& x, int64_t first, int64_t count, float* buffer) {
  if (x.dtype() == kFloat32) return host_data<float>(x) + first;
  patch_converter(kFloat32, x.dtype())(run_at(buffer), run_at(x, first), 1, count);
  return buffer;
}

// Runs rule(gradient, parameter&, state&...) on vectors.
//
// State decays into the subnormal range wherever gradients stay zero, as behind a dead ReLU, and
// rounding then holds it there, at a hundred cycles per operation. `flush` makes it zero instead.
template <class T, class Rule, class... State>
void update_all(const OpCall& call, const Step& step, bool flush, const Rule& rule,
                State*... state) {
  const int64_t count = call.in(0).numel();
  constexpr int64_t kWork = kBlock * (1 + sizeof...(State));
  parallel_for(ceil_div(count, kBlock), kWork, [&](int64_t begin, int64_t end) HWY_ATTR {
    const FlushSubnormals mode(flush);
    if constexpr (std::is_same_v<T, float>) {
      const Tensor& parameter = call.in(step.has_master ? call.inputs.size() - 1 : 0);
      if (is_half(parameter.dtype())) {
        for (int64_t first = begin * kBlock; first < end * kBlock; first += kBlock) {
          const int64_t size = std::min(kBlock, count - first);
          float buffers[2][kBlock];
          float* values = widened(call.in(0), first, size, buffers[0]);
          update_range<T>(rule, step, 0, size, widened(call.in(1), first, size, buffers[1]), values,
                          (state + first)...);
          patch_converter(parameter.dtype(), kFloat32)(run_at(parameter, first), run_at(values), 1,
                                                       size);
        }
        return;
      }
    }
    update_range<T>(rule, step, begin * kBlock, std::min(end * kBlock, count), call.input<T>(1),
                    call.written<T>(0), state...);
  });
}

// For OARLOCK_DEFINE_FLOAT_KERNEL: float32 also where the parameter has 16 bits.
struct WorkingType {
  const OpCall& call;
  DType dtype() const { return call.dtype; }
};

template <class T>
T* state_of(const OpCall& call, int slot) {
  return call.written<T>(kFirstStateInput + slot);
}

// A running mean, moved towards `value`.
template <class T>
HWY_INLINE Vec<T> blend(Vec<T> mean, T kept, Vec<T> value) {
  return hn::MulAdd(splat(kept), mean, hn::Mul(splat<T>(1 - kept), value));
}

// NaN in `value` is kept.
template <class V>
HWY_INLINE V at_least(V value, V least) {
  return hn::IfThenElse(hn::Gt(least, value), least, value);
}

template <class T>
void advance(T& power, T beta) {
  // Long before this, a power has stopped showing in 1 - power.
  constexpr T kNegligible = 1e-30;
  power = power > kNegligible ? power * beta : 0;
}

template <class T>
void sgd_update(const OpCall& call) {
  const Step step(call);
  const auto rule = [rate = static_cast<T>(step.learning_rate)](Vec<T> g, Vec<T>& p)
                        HWY_ATTR { p = hn::NegMulAdd(splat(rate), g, p); };
  update_all<T>(call, step, false, rule);
}

template <class T>
void momentum_update(const OpCall& call) {
  const Step step(call);
  const T rate = step.learning_rate;
  const T kept = step.beta1;
  const bool nesterov = step.is_variant;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& velocity) HWY_ATTR {
    velocity = hn::MulAdd(velocity, splat(kept), g);
    const Vec<T> direction = nesterov ? hn::MulAdd(velocity, splat(kept), g) : velocity;
    p = hn::NegMulAdd(splat(rate), direction, p);
  };
  update_all<T>(call, step, true, rule, state_of<T>(call, 0));
}

template <class T>
void adam_update(const OpCall& call) {
  const Step step(call);
  const auto state = [&](int i) { return state_of<T>(call, i); };
  T& beta1_power = *state(2);
  T& beta2_power = *state(3);
  const T beta1 = step.beta1;
  const T beta2 = step.beta2;
  const T shrink = step.shrink;
  // Both bias corrections fold into the rate and epsilon.
  const double correction = std::sqrt(1 - double{beta2_power});
  const T rate = step.learning_rate * correction / (1 - double{beta1_power});
  const T epsilon = step.epsilon * correction;
  // Beside a smaller epsilon, the root of a subnormal second moment would not be negligible.
  const bool flush = epsilon >= 1e-12;

  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& first, Vec<T>& second,
                        auto&... largest) HWY_ATTR {
    first = blend(first, beta1, g);
    second = blend(second, beta2, hn::Mul(g, g));
    Vec<T> divisor = second;
    ((divisor = largest = at_least(second, largest)), ...);
    const Vec<T> direction = hn::Div(first, hn::Add(hn::Sqrt(divisor), splat(epsilon)));
    p = hn::NegMulAdd(splat(rate), direction, hn::Mul(p, splat(shrink)));
  };
  if (step.is_variant) {
    update_all<T>(call, step, flush, rule, state(0), state(1), state(4));
  } else {
    update_all<T>(call, step, flush, rule, state(0), state(1));
  }
  advance(beta1_power, beta1);
  advance(beta2_power, beta2);
}

template <class T>
void adagrad_update(const OpCall& call) {
  const Step step(call);
  const T rate = step.learning_rate;
  const T epsilon = step.epsilon;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& squares) HWY_ATTR {
    squares = hn::MulAdd(g, g, squares);
    p = hn::NegMulAdd(splat(rate), hn::Div(g, hn::Add(hn::Sqrt(squares), splat(epsilon))), p);
  };
  update_all<T>(call, step, false, rule, state_of<T>(call, 0));
}

template <class T>
void adadelta_update(const OpCall& call) {
  const Step step(call);
  const T rate = step.learning_rate;
  const T rho = step.beta2;
  const T epsilon = step.epsilon;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& gradients, Vec<T>& updates) HWY_ATTR {
    gradients = blend(gradients, rho, hn::Mul(g, g));
    const Vec<T> ratio =
        hn::Div(hn::Add(updates, splat(epsilon)), hn::Add(gradients, splat(epsilon)));
    const Vec<T> update = hn::Mul(hn::Sqrt(ratio), g);
    updates = blend(updates, rho, hn::Mul(update, update));
    p = hn::NegMulAdd(splat(rate), update, p);
  };
  update_all<T>(call, step, false, rule, state_of<T>(call, 0), state_of<T>(call, 1));
}

template <class T>
void adamax_update(const OpCall& call) {
  const Step step(call);
  T& power = *state_of<T>(call, 2);
  const T rate = step.learning_rate / (1 - double{power});
  const T beta1 = step.beta1;
  const T beta2 = step.beta2;
  const T epsilon = step.epsilon;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& mean, Vec<T>& largest) HWY_ATTR {
    mean = blend(mean, beta1, g);
    largest = at_least(hn::Abs(g), hn::MulAdd(largest, splat(beta2), splat(epsilon)));
    p = hn::NegMulAdd(splat(rate), hn::Div(mean, largest), p);
  };
  update_all<T>(call, step, false, rule, state_of<T>(call, 0), state_of<T>(call, 1));
  advance(power, beta1);
}

template <class T>
void rmsprop_update(const OpCall& call) {
  const Step step(call);
  const auto state = [&](int i) { return state_of<T>(call, i); };
  const T rate = step.learning_rate;
  const T kept = step.beta1;
  const T rho = step.beta2;
  const T epsilon = step.epsilon;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& velocity, Vec<T>& square,
                        auto&... mean) HWY_ATTR {
    Vec<T> spread = square = blend(square, rho, hn::Mul(g, g));
    ((mean = blend(mean, rho, g)), ...);
    // Rounding can make the variance of a steady gradient negative.
    ((spread = at_least(hn::Sub(square, hn::Mul(mean, mean)), splat<T>(0))), ...);
    const Vec<T> direction = hn::Div(g, hn::Sqrt(hn::Add(spread, splat(epsilon))));
    velocity = hn::MulAdd(splat(rate), direction, hn::Mul(velocity, splat(kept)));
    p = hn::Sub(p, velocity);
  };
  if (step.is_variant) {
    update_all<T>(call, step, false, rule, state(0), state(1), state(2));
  } else {
    update_all<T>(call, step, false, rule, state(0), state(1));
  }
}

// A step of (of_mean * first moment + of_gradient * gradient) / (root of the second + epsilon).
struct MomentWeights {
  double of_mean;
  double of_gradient;
  bool divides = true;
  double epsilon = 0;
};

// For NAdam and RAdam, whose last two slots are the moments.
template <class T>
void step_by_moments(const OpCall& call, const Step& step, const MomentWeights& weights) {
  const T beta1 = step.beta1;
  const T beta2 = step.beta2;
  const T of_mean = step.learning_rate * weights.of_mean;
  const T of_gradient = step.learning_rate * weights.of_gradient;
  const T epsilon = weights.epsilon;
  const bool divides = weights.divides;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& first, Vec<T>& second) HWY_ATTR {
    first = blend(first, beta1, g);
    second = blend(second, beta2, hn::Mul(g, g));
    const Vec<T> change = hn::MulAdd(splat(of_mean), first, hn::Mul(splat(of_gradient), g));
    p = hn::Sub(p, divides ? hn::Div(change, hn::Add(hn::Sqrt(second), splat(epsilon))) : change);
  };
  update_all<T>(call, step, epsilon >= 1e-12, rule, state_of<T>(call, 3), state_of<T>(call, 4));
}

template <class T>
void nadam_update(const OpCall& call) {
  constexpr double kBase = 0.96;
  const Step step(call);
  T& decay_power = *state_of<T>(call, 0);
  T& beta2_power = *state_of<T>(call, 1);
  T& product = *state_of<T>(call, 2);
  const auto momentum_at = [&](double power) {
    return step.beta1 * (1 - std::pow(power, step.extra) / 2);
  };
  // As in Paddle, a float32 power stops falling after some 2,500 steps, and the momentum rising.
  decay_power *= static_cast<T>(kBase);
  const double momentum = momentum_at(decay_power);
  const double next = momentum_at(decay_power * kBase);
  advance<T>(beta2_power, step.beta2);
  advance<T>(product, momentum);
  const double correction = std::sqrt(1 - double{beta2_power});
  step_by_moments<T>(call, step,
                     {.of_mean = correction * next / (1 - product * next),
                      .of_gradient = correction * (1 - momentum) / (1 - double{product}),
                      .epsilon = step.epsilon * correction});
}

template <class T>
void radam_update(const OpCall& call) {
  const Step step(call);
  T& beta1_power = *state_of<T>(call, 0);
  T& beta2_power = *state_of<T>(call, 1);
  T& shortfall = *state_of<T>(call, 2);
  advance<T>(beta1_power, step.beta1);
  // The length below is a difference of large numbers, for which the state has too few digits. But
  // it has enough to tell the number of steps.
  double power = 0;
  double count = 0;
  if (beta2_power > 1e-30) {
    count = std::round(shortfall * (1 - double{beta2_power}) / beta2_power) + 1;
    power = std::pow(step.beta2, count);
  }
  const double missing = count * power / (1 - power);
  beta2_power = power;
  shortfall = missing;
  const double longest = 2 / (1 - step.beta2) - 1;
  const double length = longest - 2 * missing;  // Of the moving average that the second moment is.
  MomentWeights weights{1 / (1 - double{beta1_power}), 0, length > 5, step.epsilon};
  if (weights.divides) {
    const auto variance = [](double rho) { return rho / ((rho - 4) * (rho - 2)); };
    weights.of_mean *= std::sqrt((1 - power) * variance(longest) / variance(length));
  }
  step_by_moments<T>(call, step, weights);
}

template <class T>
void asgd_update(const OpCall& call) {
  const Step step(call);
  const auto kept = static_cast<double>(call.in(kFirstStateInput + 1).shape()[0]);
  T& steps = *state_of<T>(call, 2);
  const double taken = steps > 0 && std::isfinite(steps) ? steps : 0;
  const double oldest = std::fmod(taken, kept);
  const T rate = step.learning_rate / std::min(taken + 1, kept);
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& sum, Vec<T>& replaced) HWY_ATTR {
    sum = hn::Add(hn::Sub(sum, replaced), g);
    replaced = g;
    p = hn::NegMulAdd(splat(rate), sum, p);
  };
  update_all<T>(call, step, false, rule, state_of<T>(call, 0),
                state_of<T>(call, 1) + static_cast<int64_t>(oldest) * call.in(0).numel());
  // Whole rounds are dropped before a float32 could no longer count.
  steps = (taken < std::max(0x1p23, kept) ? taken : kept + oldest) + 1;
}

template <class T>
void rprop_update(const OpCall& call) {
  const Step step(call);
  const T shrink = step.beta1;
  const T grow = step.beta2;
  const T smallest = step.epsilon;
  const T largest = step.extra;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& last, Vec<T>& size) HWY_ATTR {
    const Vec<T> zero = splat<T>(0);
    const Vec<T> agreement = hn::Mul(g, last);
    const auto turned = hn::Lt(agreement, zero);
    const Vec<T> kept = hn::IfThenElse(hn::Gt(agreement, zero), splat(grow), splat<T>(1));
    size = hn::Mul(size, hn::IfThenElse(turned, splat(shrink), kept));
    size = hn::Min(hn::Max(size, splat(smallest)), splat(largest));
    last = hn::IfThenZeroElse(turned, g);
    // Zero stays zero, and NaN stays NaN.
    p = hn::Sub(p, hn::IfThenElse(hn::Gt(hn::Abs(last), zero), hn::CopySign(size, last), last));
  };
  update_all<T>(call, step, false, rule, state_of<T>(call, 0), state_of<T>(call, 1));
}

// In double precision, where no square of a float32 overflows or is subnormal.
template <class T>
HWY_INLINE Vec<double> load_as_double(const T* from) {
  if constexpr (std::is_same_v<T, double>) {
    return load(from);
  } else {
    return hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Rebind<T, Tag<double>>(), from));
  }
}

template <class T>
double sum_of_squares(const T* x, int64_t count) {
  constexpr int64_t kChains = 4;
  Vec<double> sums[kChains];
  for (Vec<double>& sum : sums) sum = splat(0.0);
  int64_t i = 0;
  for (; i + kChains * kLanes<double> <= count; i += kChains * kLanes<double>) {
    for (int64_t chain = 0; chain < kChains; ++chain) {
      const Vec<double> value = load_as_double(x + i + chain * kLanes<double>);
      sums[chain] = hn::MulAdd(value, value, sums[chain]);
    }
  }
  double total = sum_of_lanes(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  for (; i < count; ++i) total += double{x[i]} * x[i];
  return total;
}

// Adds up sum_of(first, size) over parts that do not depend on the number of threads.
template <class Function>
double sum_in_parts(int64_t count, const Function& sum_of) {
  constexpr int64_t kPart = 8 * kBlock;
  SmallVector<double, 32> sums(ceil_div(count, kPart));
  parallel_for(sums.size(), kPart, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t part = begin; part < end; ++part) {
      sums[part] = sum_of(part * kPart, std::min(kPart, count - part * kPart));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

template <class T>
double squared_norm(const T* x, int64_t count) {
  return sum_in_parts(
      count, [=](int64_t first, int64_t size) HWY_ATTR { return sum_of_squares(x + first, size); });
}

template <class T>
void add_squares(const OpCall& call) {
  *call.written<double>(1) += squared_norm(call.input<T>(0), call.in(0).numel());
}

template <class T>
double add_then_dot_part(T* x, T factor, const T* y, const T* z, int64_t count) {
  Vec<T> sum = splat<T>(0);
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const Vec<T> value = hn::MulAdd(splat(factor), load(y + i), load(x + i));
    store<T>(value, x + i);
    sum = hn::MulAdd(value, load(z + i), sum);
  }
  double total = sum_of_lanes(sum);
  for (; i < count; ++i) {
    x[i] += factor * y[i];
    total += double{x[i]} * z[i];
  }
  return total;
}

template <class T>
void add_then_dot(const OpCall& call) {
  double& number = *call.written<double>(3);
  const T factor = number;
  number = sum_in_parts(call.in(0).numel(), [&](int64_t first, int64_t size) HWY_ATTR {
    return add_then_dot_part(call.written<T>(0) + first, factor, call.input<T>(1) + first,
                             call.input<T>(2) + first, size);
  });
}

}  // namespace

OARLOCK_DEFINE_FLOAT_KERNEL(sgd_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(momentum_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(adam_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(adagrad_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(adadelta_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(adamax_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(rmsprop_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(nadam_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(radam_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(asgd_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(rprop_update, WorkingType{call})
OARLOCK_DEFINE_FLOAT_KERNEL(add_squares, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(add_then_dot, call.in(0))

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(sgd_update_kernel);
HWY_EXPORT(momentum_update_kernel);
HWY_EXPORT(adam_update_kernel);
HWY_EXPORT(adagrad_update_kernel);
HWY_EXPORT(adadelta_update_kernel);
HWY_EXPORT(adamax_update_kernel);
HWY_EXPORT(rmsprop_update_kernel);
HWY_EXPORT(nadam_update_kernel);
HWY_EXPORT(radam_update_kernel);
HWY_EXPORT(asgd_update_kernel);
HWY_EXPORT(rprop_update_kernel);
HWY_EXPORT(add_squares_kernel);
HWY_EXPORT(add_then_dot_kernel);

void write_back_kernel(const OpCall& call) {
  const Tensor& values = call.in(1);
  if (values.numel() == 0) return;
  const auto* rows = call.input<int64_t>(2);
  const int64_t count = rows != nullptr ? call.in(2).numel() : 1;
  visit_dtype(call.dtype, [&]<class T>(T /*element*/) {
    const int64_t width = values.numel() / count;
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(call.input<T>(1) + i * width, width,
                  call.written<T>(0) + (rows != nullptr ? rows[i] * width : 0));
    }
  });
}

const RegisterKernels kKernels{
    OARLOCK_FLOAT_KERNEL(sgd_update),
    OARLOCK_FLOAT_KERNEL(momentum_update),
    OARLOCK_FLOAT_KERNEL(adam_update),
    OARLOCK_FLOAT_KERNEL(adagrad_update),
    OARLOCK_FLOAT_KERNEL(adadelta_update),
    OARLOCK_FLOAT_KERNEL(adamax_update),
    OARLOCK_FLOAT_KERNEL(rmsprop_update),
    OARLOCK_FLOAT_KERNEL(nadam_update),
    OARLOCK_FLOAT_KERNEL(radam_update),
    OARLOCK_FLOAT_KERNEL(asgd_update),
    OARLOCK_FLOAT_KERNEL(rprop_update),
    OARLOCK_FLOAT_KERNEL(add_squares),
    OARLOCK_FLOAT_KERNEL(add_then_dot),
    Kernel{.op = "write_back", .dtypes = kFloats | kHalves, .run = write_back_kernel},
};

}  // namespace
}  // namespace oarlock::cpu
#endif
