// Optimizer steps, each in one pass over the parameter, its gradient and its state.
#include "backends/portable/fold.h"
#include "dispatch/attrs/optimizer.h"

namespace oarlock::portable {
namespace {

// `numbers` holds the StepNumbers.
constexpr const char* kHelpers = R"(
#define BEGIN_STEP \
  const double learning_rate = numbers(0) * rate_scale; \
  const p_t decay = (p_t)(own_decay + decay_share * numbers(1)); \
  const p_t beta1 = (p_t)numbers(2), beta2 = (p_t)numbers(3)
#define GRADIENT(i) \
  (decay != 0 ? fma(p(i), decay, g(i) * (p_t)numbers(5)) : g(i) * (p_t)numbers(5))
// Long before this, a power has stopped showing in 1 - power.
#define ADVANCE(power, beta) set_##power(0, power(0) > 1e-30f ? power(0) * (power##_t)(beta) : 0)
)";

constexpr Source kSgd{
    "sgd_update", "BEGIN_STEP;\nset_p(i, fma(-(p_t)learning_rate, GRADIENT(i), p(i)));", kHelpers};

constexpr Source kMomentum{"momentum_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), speed = fma(velocity(i), beta1, gradient);
set_velocity(i, speed);
set_p(i, fma(-(p_t)learning_rate, nesterov ? fma(speed, beta1, gradient) : speed, p(i)));
)",
                           kHelpers};

// A lone group also advances the powers, once all of its lanes have read them.
constexpr Source kAdam{"adam_update", R"(
BEGIN_STEP;
const double correction = sqrt(1 - (double)power2(0));
const p_t rate = (p_t)(learning_rate * correction / (1 - (double)power1(0)));
const p_t epsilon = (p_t)(numbers(4) * correction);
const p_t shrink = (p_t)(1 - decoupled_share * numbers(1) * learning_rate);
for (I64 i = GROUP * LANES + LANE; i < count; i += groups * LANES) {
  const p_t gradient = GRADIENT(i), m = fma(beta1, first(i), (1 - beta1) * gradient);
  const p_t v = fma(beta2, second(i), (1 - beta2) * (gradient * gradient));
  const p_t divisor = has_largest && largest(i) > v ? largest(i) : v;
  set_first(i, m);
  set_second(i, v);
  set_largest(i, divisor);
  set_p(i, fma(-rate, m / (sqrt(divisor) + epsilon), p(i) * shrink));
}
BARRIER;
if (groups == 1 && LANE == 0) {
  ADVANCE(power1, beta1);
  ADVANCE(power2, beta2);
}
)",
                       kHelpers};

constexpr Source kAdamPowers{
    "adam_powers", "ADVANCE(power1, numbers(2));\nADVANCE(power2, numbers(3));", kHelpers};

constexpr Fold kAddSquares{1, kFromZero, "t[0] = (double)x(at[0]) * x(at[0]);", kAddStates,
                           "set_total(0, total(0) + s[0]);"};
// The number is the factor until every term is taken, and then their sum.
constexpr Fold kAddThenDot{1, kFromZero, R"(
    const x_t value = fma((x_t)number(0), y(at[0]), x(at[0]));
    set_x(at[0], value);
    t[0] = (double)value * z(at[0]);)",
                           kAddStates, "set_number(0, s[0]);"};

Launch update_launch(const OpCall& call, const Source& source) {
  const auto& attrs = call.attrs.as<UpdateAttrs>();
  Launch launch(call.place, source);
  launch.tensor("p", call.in(0)).tensor("g", call.in(1)).tensor("numbers", call.in(2));
  launch.real("rate_scale", attrs.learning_rate_scale).real("own_decay", attrs.own_l2_decay);
  launch.real("decay_share", attrs.l2_share);
  return launch;
}

void sgd_kernel(const OpCall& call) { update_launch(call, kSgd).for_each(call.in(0).numel()); }

void momentum_kernel(const OpCall& call) {
  update_launch(call, kMomentum)
      .tensor("velocity", call.in(kFirstStateInput))
      .integer("nesterov", call.attrs.as<UpdateAttrs>().use_nesterov)
      .for_each(call.in(0).numel());
}

void adam_kernel(const OpCall& call) {
  constexpr int64_t kMostForOneGroup = 8 * kLanes;
  const auto state = [&](int i) {
    return kFirstStateInput + i < call.inputs.size() ? call.in(kFirstStateInput + i) : Tensor();
  };
  const auto with_powers = [&](Launch& launch) -> Launch& {
    return launch.tensor("power1", state(2)).tensor("power2", state(3));
  };
  const int64_t count = call.in(0).numel();
  const int64_t groups = count <= kMostForOneGroup ? 1 : ceil_div(count, 2 * kLanes);
  Launch launch = update_launch(call, kAdam);
  launch.tensor("first", state(0)).tensor("second", state(1)).tensor("largest", state(4));
  launch.real("decoupled_share", call.attrs.as<UpdateAttrs>().decoupled_share);
  with_powers(launch).integer("count", count).integer("groups", groups).run(groups);
  if (groups > 1)
    with_powers(Launch(call.place, kAdamPowers).tensor("numbers", call.in(2))).for_each(1);
}

void fold_all(Launch& launch, const Fold& fold, const Tensor& x) {
  run_fold(launch.tensor("x", x), fold, kFloat64, {x.numel()}, std::array{Dims{1}},
           axes_between(0, 1));
}

void add_squares_kernel(const OpCall& call) {
  fold_all(fold_launch(call.place).tensor("total", call.in(1)), kAddSquares, call.in(0));
}

void add_then_dot_kernel(const OpCall& call) {
  Launch launch = fold_launch(call.place);
  launch.tensor("y", call.in(1)).tensor("z", call.in(2)).tensor("number", call.in(3));
  fold_all(launch, kAddThenDot, call.in(0));
}

const RegisterPortable kKernels{
    {"sgd_update", kFloats, sgd_kernel},
    {"momentum_update", kFloats, momentum_kernel},
    {"adam_update", kFloats, adam_kernel},
    {"add_squares", kAnyFloats, add_squares_kernel},
    {"add_then_dot", kFloats, add_then_dot_kernel},
};

}  // namespace
}  // namespace oarlock::portable
