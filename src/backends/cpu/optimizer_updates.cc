// Optimizer steps, each in one pass over the parameter, its gradient and its state.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/float_kernel.h"
#include "backends/cpu/flush_subnormals.h"
#include "core/parallel.h"
#include "dispatch/attrs/optimizer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/optimizer_updates.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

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
    shrink = 1 - attrs.decoupled_share * weight_decay * learning_rate;
  }

  double l2_decay;
  double shrink;
};

// Kept out of line, so that no arithmetic can move across a change of the floating-point mode.
// `rule` is a copy, which the stores cannot alias.
template <class T, class Rule, class... State>
HWY_NOINLINE void update_range(Rule rule, const Step& step, int64_t begin, int64_t end,
                               const T* gradient, T* parameter, State*... state) {
  const bool decays = step.l2_decay != 0;
  const Vec<T> l2_decay = splat<T>(step.l2_decay);
  const Vec<T> gradient_scale = splat<T>(step.gradient_scale);
  const auto update = [&](int64_t i, const auto& read, const auto& write) HWY_ATTR {
    Vec<T> p = read(parameter + i);
    Vec<T> g = hn::Mul(read(gradient + i), gradient_scale);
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
    update_range<T>(rule, step, begin * kBlock, std::min(end * kBlock, count), call.input<T>(1),
                    call.written<T>(0), state...);
  });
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
  const bool nesterov = call.attrs.as<UpdateAttrs>().use_nesterov != 0;
  const auto rule = [=](Vec<T> g, Vec<T>& p, Vec<T>& velocity) HWY_ATTR {
    velocity = hn::MulAdd(velocity, splat(kept), g);
    const Vec<T> direction = nesterov ? hn::MulAdd(velocity, splat(kept), g) : velocity;
    p = hn::NegMulAdd(splat(rate), direction, p);
  };
  update_all<T>(call, step, true, rule, call.written<T>(kFirstStateInput));
}

template <class T>
void adam_update(const OpCall& call) {
  const Step step(call);
  const auto state = [&](int i) { return call.written<T>(kFirstStateInput + i); };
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
    first = hn::MulAdd(splat(beta1), first, hn::Mul(splat(1 - beta1), g));
    second = hn::MulAdd(splat(beta2), second, hn::Mul(splat(1 - beta2), hn::Mul(g, g)));
    Vec<T> divisor = second;
    ((divisor = largest = hn::IfThenElse(hn::Gt(largest, second), largest, second)), ...);
    const Vec<T> direction = hn::Div(first, hn::Add(hn::Sqrt(divisor), splat(epsilon)));
    p = hn::NegMulAdd(splat(rate), direction, hn::Mul(p, splat(shrink)));
  };
  if (call.inputs.size() > kFirstStateInput + 4) {
    update_all<T>(call, step, flush, rule, state(0), state(1), state(4));
  } else {
    update_all<T>(call, step, flush, rule, state(0), state(1));
  }
  // Long before this, a power has stopped showing in 1 - power.
  constexpr T kNegligible = 1e-30;
  beta1_power = beta1_power > kNegligible ? beta1_power * beta1 : 0;
  beta2_power = beta2_power > kNegligible ? beta2_power * beta2 : 0;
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

OARLOCK_DEFINE_FLOAT_KERNEL(sgd_update, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(momentum_update, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(adam_update, call.in(0))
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
HWY_EXPORT(add_squares_kernel);
HWY_EXPORT(add_then_dot_kernel);

const RegisterKernels kKernels{
    OARLOCK_FLOAT_KERNEL(sgd_update),   OARLOCK_FLOAT_KERNEL(momentum_update),
    OARLOCK_FLOAT_KERNEL(adam_update),  OARLOCK_FLOAT_KERNEL(add_squares),
    OARLOCK_FLOAT_KERNEL(add_then_dot),
};

}  // namespace
}  // namespace oarlock::cpu
#endif
