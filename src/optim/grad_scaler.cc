#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_set>

#include "core/upcalls.h"
#include "distributed/shards.h"
#include "lazy/context.h"
#include "oarlock/amp.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/autocast/state.h"
#include "ops/floating.h"
#include "ops/sparse/row_sparse.h"
#include "optim/rule.h"

namespace oarlock::amp {
namespace {

constexpr const char* kName = "GradScaler";
constexpr std::string_view kEffect = "it used a GradScaler for more than scaling a loss";
const OpHandle kDivide("divide");

// The scale is a float32, and must be able to divide.
bool is_usable_scale(double scale) {
  return scale >= std::numeric_limits<float>::min() && scale <= std::numeric_limits<float>::max();
}

void check_order(bool condition, std::string_view mistake) {
  if (!condition)
    fail(ErrorKind::kPreconditionNotMet, kName, "{} since the last update()", mistake);
}

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options) {
  set_options(options);
  const EagerScope at_once;
  scale_ = make_scalar(1.0, kFloat32);
  set_state({options.init_loss_scaling});
}

void GradScaler::set_options(const GradScalerOptions& options) {
  check(options.incr_ratio > 1, kName, "incr_ratio must be above 1, got {}", options.incr_ratio);
  check(options.decr_ratio > 0 && options.decr_ratio < 1, kName,
        "decr_ratio must lie between 0 and 1, got {}", options.decr_ratio);
  check(options.incr_every_n_steps > 0 && options.decr_every_n_nan_or_inf > 0, kName,
        "incr_every_n_steps and decr_every_n_nan_or_inf must be positive, got {} and {}",
        options.incr_every_n_steps, options.decr_every_n_nan_or_inf);
  note_effect(kEffect);
  options_ = options;
}

GradScaler::State GradScaler::state() const {
  note_effect(kEffect);
  return {scale_.item(), incr_count_, decr_count_};
}

void GradScaler::set_state(const State& state) {
  check(is_usable_scale(state.scale), kName, "the scale must be positive and fit float32, got {}",
        state.scale);
  check(state.incr_count >= 0 && state.decr_count >= 0, kName,
        "incr_count and decr_count must not be negative, got {} and {}", state.incr_count,
        state.decr_count);
  note_effect(kEffect);
  const auto scale = static_cast<float>(state.scale);
  if (scale != scale_.item()) scale_.copy_(scale);
  incr_count_ = state.incr_count;
  decr_count_ = state.decr_count;
}

Tensor GradScaler::scale(const Tensor& loss) const {
  check_type(is_floating(loss.dtype()), kName, "the loss must be floating, got {}", loss.dtype());
  const AutoCastOff off;
  // A copy, since the graph saves it and may outlive an update.
  if (loss.place().is_cpu()) return without_halves(loss) * clone(scale_);
  if (is_capturing()) refresh_in_replays(scale_, [scale = scale_] { return scale; });
  return without_halves(loss) * scale_.to(loss.place());
}

GradScaler::Turn* GradScaler::turn_of(const void* key) {
  const auto found = std::ranges::find(turns_, key, &Turn::key);
  return found != turns_.end() ? &*found : nullptr;
}

void GradScaler::unscale(const void* key, const std::vector<Tensor>& parameters) {
  if (const Turn* turn = turn_of(key)) {
    check_order(false, turn->has_stepped ? "step() was called before unscale_()"
                                         : "this optimizer's gradients were already unscaled");
  }
  note_effect(kEffect);
  const NoGrad no_grad;
  const AutoCastOff off;
  std::map<uint8_t, Tensor> scales;  // By place.
  distributed::ShardedSum squares;
  std::unordered_set<const TensorImpl*> seen;
  for (const Tensor& parameter : parameters) {
    if (parameter.stop_gradient() || !seen.insert(&parameter.impl()).second) continue;
    Tensor gradient = parameter.grad();
    if (!gradient.defined()) continue;
    check_type(is_floating(gradient.dtype()), kName, "gradients must be floating, got {}",
               gradient.dtype());
    if (gradient.is_selected_rows()) gradient = values_of(gradient);
    Tensor& scale = scales[gradient.place().id];
    if (!scale.defined()) scale = scale_.to(gradient.place());
    if (is_half(gradient.dtype())) {  // The scale itself may be too large for 16 bits.
      optim::scale_in_float32(*kDivide, gradient, scale);
    } else {
      gradient.divide_(scale);
    }
    // One pass and no temporary: any Inf or NaN shows in the sum.
    apply_all(kAddSquares, {gradient, squares.subtotal_for(parameter, gradient.place())});
  }
  turns_.push_back({key, squares.total()});
}

bool GradScaler::Turn::read() {
  if (squares.defined()) is_finite = std::isfinite(squares.item());
  squares = {};
  return is_finite;
}

bool GradScaler::allow_step(const void* key, const std::vector<Tensor>& parameters) {
  note_effect(kEffect);
  if (turn_of(key) == nullptr) unscale(key, parameters);
  Turn& turn = *turn_of(key);
  check_order(!turn.has_stepped, "step() was already called with this optimizer");
  const bool is_finite = turn.read();
  turn.has_stepped = true;
  // A fixed scale needs no update().
  if (!options_.use_dynamic_loss_scaling) {
    std::erase_if(turns_, [&](const Turn& other) { return other.key == key; });
  }
  return is_finite;
}

void GradScaler::unscale(const optim::Optimizer& optimizer) {
  unscale(&optimizer, optimizer.parameters());
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  const bool is_allowed = allow_step(&optimizer, optimizer.parameters());
  if (is_allowed) optimizer.step();
  return is_allowed;
}

void GradScaler::update() {
  note_effect(kEffect);
  std::vector<Turn> turns = std::exchange(turns_, {});
  if (!options_.use_dynamic_loss_scaling) return;
  const bool is_finite = std::ranges::all_of(turns, &Turn::read);
  const State now = state();
  const int64_t count = (is_finite ? now.incr_count : now.decr_count) + 1;
  State next{now.scale};
  if (count < (is_finite ? options_.incr_every_n_steps : options_.decr_every_n_nan_or_inf)) {
    (is_finite ? next.incr_count : next.decr_count) = count;
  } else {
    const double scale = now.scale * (is_finite ? options_.incr_ratio : options_.decr_ratio);
    if (is_usable_scale(scale)) next.scale = scale;
  }
  set_state(next);
}

}  // namespace oarlock::amp
