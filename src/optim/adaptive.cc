// The optimizers that have no kernel of their own, and are made of ordinary ops.
#include "ops/common.h"
#include "optim/rule.h"

namespace oarlock::optim {
namespace {

void check_not_negative(const char* optimizer, const char* option, double value) {
  check(value >= 0, optimizer, "{} must not be negative, got {}", option, value);
}

void check_rho(const char* optimizer, double rho) {
  check(rho >= 0 && rho <= 1, optimizer, "rho must be in [0, 1], got {}", rho);
}

void check_betas(const char* optimizer, double beta1, double beta2) {
  check(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1, optimizer,
        "beta1 and beta2 must be in [0, 1), got {} and {}", beta1, beta2);
}

// Moves a running mean towards `value`, and returns it.
const Tensor& blend(const Tensor& mean, const Tensor& kept, const Tensor& value) {
  return mean.multiply_(kept).add_(value * (1 - kept));
}

// 1 - beta^steps, for this step. Advances the power.
Tensor next_correction(const Tensor& power, const Tensor& beta) {
  Tensor correction = 1 - power[0];
  power.multiply_(beta);
  return correction;
}

void adagrad(const Update& u) {
  const Tensor& squares = u.state[0].add_(square(u.gradient));
  u.parameter.subtract_(u.gradient * u.learning_rate / (sqrt(squares) + u.epsilon));
}

void adadelta(const Update& u) {
  const Tensor& gradient_square = blend(u.state[0], u.beta2, square(u.gradient));
  const Tensor& update_square = u.state[1];
  const Tensor update =
      sqrt((update_square + u.epsilon) / (gradient_square + u.epsilon)) * u.gradient;
  blend(update_square, u.beta2, square(update));
  u.parameter.subtract_(update * u.learning_rate);
}

void adamax(const Update& u) {
  const Tensor& mean = blend(u.state[0], u.beta1, u.gradient);
  const Tensor& largest = u.state[1];
  largest.copy_(maximum(abs(u.gradient), largest * u.beta2 + u.epsilon));
  u.parameter.subtract_(mean / largest * (u.learning_rate / next_correction(u.state[2], u.beta1)));
}

template <bool kCentered>
void rmsprop(const Update& u) {
  Tensor spread = blend(u.state[1], u.beta2, square(u.gradient));
  if constexpr (kCentered) {
    // Rounding can make the variance of a steady gradient negative.
    spread = maximum(spread - square(blend(u.state[2], u.beta2, u.gradient)), 0);
  }
  const Tensor& velocity = u.state[0];
  velocity.multiply_(u.beta1).add_(u.gradient * u.learning_rate / sqrt(spread + u.epsilon));
  u.parameter.subtract_(velocity);
}

template <bool kAlwaysAdapt>
void lamb(const Update& u) {
  const Tensor first =
      blend(u.state[0], u.beta1, u.gradient) / next_correction(u.state[2], u.beta1);
  const Tensor second =
      blend(u.state[1], u.beta2, square(u.gradient)) / next_correction(u.state[3], u.beta2);
  Tensor direction = first / (sqrt(second) + u.epsilon);
  const bool decays = u.decoupled_decay.defined();
  if (decays) direction = direction + u.parameter * u.decoupled_decay;
  Tensor rate = u.learning_rate;
  if (decays || kAlwaysAdapt) {
    const Tensor size = norm(u.parameter);
    const Tensor length = norm(direction);
    const Tensor has_ratio = logical_and(size > 0, length > 0);
    rate = rate * where(has_ratio, size, 1.0) / where(has_ratio, length, 1.0);
  }
  u.parameter.subtract_(direction * rate);
}

}  // namespace

Adagrad::Adagrad(const std::vector<Tensor>& parameters, const AdagradOptions& options)
    : Optimizer("Adagrad", parameters) {
  set_options(options);
}

void Adagrad::set_options(const AdagradOptions& options) {
  check_not_negative(name_, "initial_accumulator_value", options.initial_accumulator_value);
  check_not_negative(name_, "epsilon", options.epsilon);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Adagrad::slots() const {
  return {{"moment", options_.initial_accumulator_value}};
}

Optimizer::Rule Adagrad::rule() const {
  return {.composite = adagrad,
          .slot_count = 1,
          .numbers = {.epsilon = options_.epsilon},
          .skips_unlisted_rows = true};
}

Adadelta::Adadelta(const std::vector<Tensor>& parameters, const AdadeltaOptions& options)
    : Optimizer("Adadelta", parameters) {
  set_options(options);
}

void Adadelta::set_options(const AdadeltaOptions& options) {
  check_rho(name_, options.rho);
  check_not_negative(name_, "epsilon", options.epsilon);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Adadelta::slots() const {
  return {{"_avg_squared_grad"}, {"_avg_squared_update"}};
}

Optimizer::Rule Adadelta::rule() const {
  return {.composite = adadelta,
          .slot_count = 2,
          .numbers = {.beta2 = options_.rho, .epsilon = options_.epsilon}};
}

Adamax::Adamax(const std::vector<Tensor>& parameters, const AdamaxOptions& options)
    : Optimizer("Adamax", parameters) {
  set_options(options);
}

void Adamax::set_options(const AdamaxOptions& options) {
  check_betas(name_, options.beta1, options.beta2);
  check_not_negative(name_, "epsilon", options.epsilon);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Adamax::slots() const {
  return {{"moment"}, {"inf_norm"}, {"beta1_pow_acc", options_.beta1, true}};
}

Optimizer::Rule Adamax::rule() const {
  return {
      .composite = adamax,
      .slot_count = 3,
      .numbers = {.beta1 = options_.beta1, .beta2 = options_.beta2, .epsilon = options_.epsilon}};
}

RMSProp::RMSProp(const std::vector<Tensor>& parameters, const RMSPropOptions& options)
    : Optimizer("RMSProp", parameters) {
  set_options(options);
}

void RMSProp::set_options(const RMSPropOptions& options) {
  check_rho(name_, options.rho);
  check_not_negative(name_, "momentum", options.momentum);
  check_not_negative(name_, "epsilon", options.epsilon);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> RMSProp::slots() const {
  return {{"momentum"}, {"mean_square"}, {"mean_grad"}};
}

Optimizer::Rule RMSProp::rule() const {
  return {
      .composite = options_.centered ? rmsprop<true> : rmsprop<false>,
      .slot_count = 3,
      .numbers = {.beta1 = options_.momentum, .beta2 = options_.rho, .epsilon = options_.epsilon}};
}

Lamb::Lamb(const std::vector<Tensor>& parameters, const LambOptions& options)
    : Optimizer("Lamb", parameters) {
  set_options(options);
}

void Lamb::set_options(const LambOptions& options) {
  check_betas(name_, options.beta1, options.beta2);
  check_not_negative(name_, "epsilon", options.epsilon);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Lamb::slots() const {
  return {{"moment1"},
          {"moment2"},
          {"beta1_pow_acc", options_.beta1, true},
          {"beta2_pow_acc", options_.beta2, true}};
}

Optimizer::Rule Lamb::rule() const {
  return {
      .composite = options_.always_adapt ? lamb<true> : lamb<false>,
      .slot_count = 4,
      .numbers = {.beta1 = options_.beta1, .beta2 = options_.beta2, .epsilon = options_.epsilon},
      .decoupled_decay = true};
}

}  // namespace oarlock::optim
