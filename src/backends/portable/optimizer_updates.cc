// Optimizer steps, each in one pass over the parameter, its gradient and its state.
#include "backends/portable/fold.h"
#include "op/attrs/optimizer.h"

namespace oarlock::portable {
namespace {

// `numbers` holds the StepNumbers.
constexpr const char* kHelpers = R"(
#define BEGIN_STEP \
  const double learning_rate = numbers(0) * rate_scale; \
  const p_t decay = (p_t)(own_decay + decay_share * numbers(1)); \
  const p_t beta1 = (p_t)numbers(2), beta2 = (p_t)numbers(3)
#define SCALED(i) \
  ((p(i) == 0 || l1_decay == 0 ? g(i) : g(i) + (p_t)(p(i) > 0 ? l1_decay : -l1_decay)) * \
   (p_t)numbers(5))
#define GRADIENT(i) (decay != 0 ? fma(p(i), decay, SCALED(i)) : SCALED(i))
#define BLEND(mean, kept, value) fma(kept, mean, (1 - kept) * (value))
#define STORE(i, value) { const p_t stored = value; set_p(i, stored); set_rounded(i, stored); }
// Long before this, a power has stopped showing in 1 - power.
#define ADVANCE(power, beta) set_##power(0, power(0) > 1e-30f ? power(0) * (power##_t)(beta) : 0)
// For NAdam and RAdam, whose single numbers are advanced first.
#define STEP_BY_MOMENTS(of_mean, of_gradient, divides, epsilon) \
  const p_t gradient = GRADIENT(i), m = BLEND(first(i), beta1, gradient); \
  const p_t v = BLEND(second(i), beta2, gradient * gradient); \
  const p_t change = fma((p_t)(learning_rate * (of_mean)), m, \
                         (p_t)(learning_rate * (of_gradient)) * gradient); \
  set_first(i, m); \
  set_second(i, v); \
  STORE(i, p(i) - ((divides) ? change / (sqrt(v) + (p_t)(epsilon)) : change))
#define MOMENTUM_AT(power) (numbers(2) * (1 - pow((double)(power), numbers(6)) / 2))
#define STEPS_TAKEN (steps(0) > 0 && isfinite(steps(0)) ? (double)steps(0) : 0.0)
)";

constexpr Source kSgd{
    "sgd_update", "BEGIN_STEP;\nSTORE(i, fma(-(p_t)learning_rate, GRADIENT(i), p(i)));", kHelpers};

constexpr Source kMomentum{"momentum_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), speed = fma(velocity(i), beta1, gradient);
set_velocity(i, speed);
STORE(i, fma(-(p_t)learning_rate, nesterov ? fma(speed, beta1, gradient) : speed, p(i)));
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
  const p_t gradient = GRADIENT(i), m = BLEND(first(i), beta1, gradient);
  const p_t v = BLEND(second(i), beta2, gradient * gradient);
  const p_t divisor = has_largest && largest(i) > v ? largest(i) : v;
  set_first(i, m);
  set_second(i, v);
  set_largest(i, divisor);
  STORE(i, fma(-rate, m / (sqrt(divisor) + epsilon), p(i) * shrink));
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

constexpr Source kAdagrad{"adagrad_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), sum = fma(gradient, gradient, squares(i));
set_squares(i, sum);
STORE(i, fma(-(p_t)learning_rate, gradient / (sqrt(sum) + (p_t)numbers(4)), p(i)));
)",
                          kHelpers};

constexpr Source kAdadelta{"adadelta_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), epsilon = (p_t)numbers(4);
const p_t square = BLEND(gradients(i), beta2, gradient * gradient);
const p_t update = sqrt((updates(i) + epsilon) / (square + epsilon)) * gradient;
set_gradients(i, square);
set_updates(i, BLEND(updates(i), beta2, update * update));
STORE(i, fma(-(p_t)learning_rate, update, p(i)));
)",
                           kHelpers};

constexpr Source kAdamax{"adamax_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), m = BLEND(first(i), beta1, gradient);
const p_t decayed = fma(largest(i), beta2, (p_t)numbers(4));
const p_t divisor = decayed > fabs(gradient) ? decayed : fabs(gradient);
set_first(i, m);
set_largest(i, divisor);
STORE(i, fma(-(p_t)(learning_rate / (1 - (double)power1(0))), m / divisor, p(i)));
)",
                         kHelpers};

// Rounding can make the variance of a steady gradient negative.
constexpr Source kRmsprop{"rmsprop_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), square = BLEND(squares(i), beta2, gradient * gradient);
const p_t m = has_first ? BLEND((p_t)first(i), beta2, gradient) : 0, spread = square - m * m;
const p_t direction = gradient / sqrt((spread < 0 ? 0 : spread) + (p_t)numbers(4));
const p_t speed = fma((p_t)learning_rate, direction, velocity(i) * beta1);
set_squares(i, square);
set_first(i, m);
set_velocity(i, speed);
STORE(i, p(i) - speed);
)",
                          kHelpers};

constexpr Source kNadamPowers{"nadam_powers", R"(
const power1_t decayed = power1(0) * (power1_t)0.96;
set_power1(0, decayed);
ADVANCE(power2, numbers(3));
ADVANCE(third, MOMENTUM_AT(decayed));
)",
                              kHelpers};

constexpr Source kNadam{"nadam_update", R"(
BEGIN_STEP;
const double now = MOMENTUM_AT(power1(0)), next = MOMENTUM_AT(power1(0) * 0.96);
const double correction = sqrt(1 - (double)power2(0)), product = third(0);
STEP_BY_MOMENTS(correction * next / (1 - product * next), correction * (1 - now) / (1 - product),
                true, numbers(4) * correction);
)",
                        kHelpers};

// The state has too few digits for the rectification, but enough to tell the number of steps.
constexpr Source kRadamPowers{"radam_powers", R"(
ADVANCE(power1, numbers(2));
const double last = power2(0), taken = last > 1e-30 ? rint(third(0) * (1 - last) / last) + 1 : 0;
const double power = taken > 0 ? pow((double)numbers(3), taken) : 0;
set_power2(0, (power2_t)power);
set_third(0, (third_t)(taken * power / (1 - power)));
)",
                              kHelpers};

constexpr Source kRadam{"radam_update", R"(
BEGIN_STEP;
const double held = power2(0), taken = held > 1e-30 ? rint(third(0) * (1 - held) / held) : 0;
const double power = taken > 0 ? pow((double)numbers(3), taken) : 0;
const double most = 2 / (1 - numbers(3)) - 1, rho = most - 2 * taken * power / (1 - power);
const double ratio = most * (rho - 4) * (rho - 2) / (rho * (most - 4) * (most - 2));
STEP_BY_MOMENTS((rho > 5 ? sqrt((1 - power) * ratio) : 1) / (1 - (double)power1(0)), 0, rho > 5,
                numbers(4));
)",
                        kHelpers};

constexpr Source kAsgd{"asgd_update", R"(
BEGIN_STEP;
const I64 oldest = (I64)fmod(STEPS_TAKEN, (double)kept) * size + i;
const p_t gradient = GRADIENT(i), total = sum(i) - history(oldest) + gradient;
set_sum(i, total);
set_history(oldest, gradient);
STORE(i, fma(-(p_t)(learning_rate / fmin(STEPS_TAKEN + 1, (double)kept)), total, p(i)));
)",
                       kHelpers};

// Whole rounds are dropped before a float32 could no longer count.
constexpr Source kAsgdCount{"asgd_count", R"(
const double taken = STEPS_TAKEN, turn = kept;
set_steps(0, (steps_t)((taken < fmax(8388608.0, turn) ? taken : turn + fmod(taken, turn)) + 1));
)",
                            kHelpers};

constexpr Source kRprop{"rprop_update", R"(
BEGIN_STEP;
const p_t gradient = GRADIENT(i), agreement = gradient * last(i);
const p_t kept = agreement < 0 ? 0 : gradient;
const p_t scaled = sizes(i) * (agreement < 0 ? beta1 : agreement > 0 ? beta2 : 1);
const p_t size = fmin(fmax(scaled, (p_t)numbers(4)), (p_t)numbers(6));
set_last(i, kept);
set_sizes(i, size);
STORE(i, p(i) - (kept > 0 ? size : kept < 0 ? -size : kept));
)",
                        kHelpers};

// The read of these rows has reported any index that is out of range.
constexpr Source kWriteBack{"write_back", R"(
const I64 row = has_rows ? rows(i / width) : 0, at = row * width + i % width;
if (at >= 0 && at < size) set_x(at, values(i));
)"};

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
  launch.real("decay_share", attrs.l2_share).real("l1_decay", attrs.l1_decay);
  launch.tensor("rounded", attrs.has_master != 0 ? call.in(call.inputs.size() - 1) : Tensor());
  return launch;
}

const Tensor& state_of(const OpCall& call, int slot) { return call.in(kFirstStateInput + slot); }

// The slot that only the variant uses.
Tensor variant_state_of(const OpCall& call, int slot) {
  return call.attrs.as<UpdateAttrs>().variant != 0 ? state_of(call, slot) : Tensor();
}

void advance_powers(const OpCall& call, const Tensor& power1, const Tensor& power2) {
  Launch launch(call.place, kAdamPowers);
  launch.tensor("numbers", call.in(2))
      .tensor("power1", power1)
      .tensor("power2", power2)
      .for_each(1);
}

void sgd_kernel(const OpCall& call) { update_launch(call, kSgd).for_each(call.in(0).numel()); }

void momentum_kernel(const OpCall& call) {
  update_launch(call, kMomentum)
      .tensor("velocity", state_of(call, 0))
      .integer("nesterov", call.attrs.as<UpdateAttrs>().variant)
      .for_each(call.in(0).numel());
}

void adam_kernel(const OpCall& call) {
  constexpr int64_t kMostForOneGroup = 8 * kLanes;
  const auto state = [&](int i) { return state_of(call, i); };
  const int64_t count = call.in(0).numel();
  const int64_t groups = count <= kMostForOneGroup ? 1 : ceil_div(count, 2 * kLanes);
  Launch launch = update_launch(call, kAdam);
  launch.tensor("first", state(0))
      .tensor("second", state(1))
      .tensor("largest", variant_state_of(call, 4));
  launch.tensor("power1", state(2)).tensor("power2", state(3));
  launch.real("decoupled_share", call.attrs.as<UpdateAttrs>().decoupled_share);
  launch.integer("count", count).integer("groups", groups).run(groups);
  if (groups > 1) advance_powers(call, state(2), state(3));
}

void adagrad_kernel(const OpCall& call) {
  update_launch(call, kAdagrad).tensor("squares", state_of(call, 0)).for_each(call.in(0).numel());
}

void adadelta_kernel(const OpCall& call) {
  update_launch(call, kAdadelta)
      .tensor("gradients", state_of(call, 0))
      .tensor("updates", state_of(call, 1))
      .for_each(call.in(0).numel());
}

void adamax_kernel(const OpCall& call) {
  update_launch(call, kAdamax)
      .tensor("first", state_of(call, 0))
      .tensor("largest", state_of(call, 1))
      .tensor("power1", state_of(call, 2))
      .for_each(call.in(0).numel());
  advance_powers(call, state_of(call, 2), {});
}

void rmsprop_kernel(const OpCall& call) {
  update_launch(call, kRmsprop)
      .tensor("velocity", state_of(call, 0))
      .tensor("squares", state_of(call, 1))
      .tensor("first", variant_state_of(call, 2))
      .for_each(call.in(0).numel());
}

void step_by_moments(const OpCall& call, const Source& powers, const Source& update) {
  const auto with_singles = [&](Launch& launch) -> Launch& {
    return launch.tensor("power1", state_of(call, 0))
        .tensor("power2", state_of(call, 1))
        .tensor("third", state_of(call, 2));
  };
  with_singles(Launch(call.place, powers).tensor("numbers", call.in(2))).for_each(1);
  with_singles(update_launch(call, update).tensor("first", state_of(call, 3)))
      .tensor("second", state_of(call, 4))
      .for_each(call.in(0).numel());
}

void nadam_kernel(const OpCall& call) { step_by_moments(call, kNadamPowers, kNadam); }
void radam_kernel(const OpCall& call) { step_by_moments(call, kRadamPowers, kRadam); }

void asgd_kernel(const OpCall& call) {
  const int64_t kept = state_of(call, 1).shape()[0];
  update_launch(call, kAsgd)
      .tensor("sum", state_of(call, 0))
      .tensor("history", state_of(call, 1))
      .tensor("steps", state_of(call, 2))
      .integer("kept", kept)
      .integer("size", call.in(0).numel())
      .for_each(call.in(0).numel());
  Launch(call.place, kAsgdCount)
      .tensor("steps", state_of(call, 2))
      .integer("kept", kept)
      .for_each(1);
}

void rprop_kernel(const OpCall& call) {
  update_launch(call, kRprop)
      .tensor("last", state_of(call, 0))
      .tensor("sizes", state_of(call, 1))
      .for_each(call.in(0).numel());
}

void write_back_kernel(const OpCall& call) {
  const int64_t count = call.in(1).numel();
  if (count == 0) return;
  Launch(call.place, kWriteBack)
      .tensor("x", call.in(0))
      .tensor("values", call.in(1))
      .tensor("rows", call.in(2))
      .integer("width", call.in(2).defined() ? count / call.in(2).numel() : count)
      .integer("size", call.in(0).numel())
      .for_each(count);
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
    {"adagrad_update", kFloats, adagrad_kernel},
    {"adadelta_update", kFloats, adadelta_kernel},
    {"adamax_update", kFloats, adamax_kernel},
    {"rmsprop_update", kFloats, rmsprop_kernel},
    {"nadam_update", kFloats, nadam_kernel},
    {"radam_update", kFloats, radam_kernel},
    {"asgd_update", kFloats, asgd_kernel},
    {"rprop_update", kFloats, rprop_kernel},
    {"write_back", kAnyFloats, write_back_kernel},
    {"add_squares", kAnyFloats, add_squares_kernel},
    {"add_then_dot", kFloats, add_then_dot_kernel},
};

}  // namespace
}  // namespace oarlock::portable
