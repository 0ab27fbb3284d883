// Adagrad, Adadelta, Adamax, RMSProp, Lamb, NAdam, RAdam and Rprop.
#include "core/check.h"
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
  return {.op = &kAdagradUpdate,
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
  return {.op = &kAdadeltaUpdate,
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
      .op = &kAdamaxUpdate,
      .slot_count = 3,
      .single_slots = 0b100,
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
      .op = &kRmspropUpdate,
      .slot_count = 3,
      .numbers = {.beta1 = options_.momentum, .beta2 = options_.rho, .epsilon = options_.epsilon},
      .is_variant = options_.centered};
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
      .op = &kAdamUpdate,
      .slot_count = 4,
      .single_slots = 0b1100,
      .numbers = {.beta1 = options_.beta1, .beta2 = options_.beta2, .epsilon = options_.epsilon},
      .decoupled_decay = true,
      .adapts = options_.always_adapt ? Rule::Adapts::kAll : Rule::Adapts::kDecaying};
}

NAdam::NAdam(const std::vector<Tensor>& parameters, const NAdamOptions& options)
    : Optimizer("NAdam", parameters) {
  set_options(options);
}

void NAdam::set_options(const NAdamOptions& options) {
  check_not_negative(name_, "the learning rate", options.learning_rate);
  check_betas(name_, options.beta1, options.beta2);
  check_not_negative(name_, "epsilon", options.epsilon);
  check_not_negative(name_, "momentum_decay", options.momentum_decay);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> NAdam::slots() const {
  return {{"momentum_decay_pow", 1, true},
          {"beta2_pow", 1, true},
          {"mu_product", 1, true},
          {"moment1"},
          {"moment2"}};
}

Optimizer::Rule NAdam::rule() const {
  return {.op = &kNadamUpdate,
          .slot_count = 5,
          .single_slots = 0b111,
          .numbers = {.beta1 = options_.beta1,
                      .beta2 = options_.beta2,
                      .epsilon = options_.epsilon,
                      .extra = options_.momentum_decay}};
}

RAdam::RAdam(const std::vector<Tensor>& parameters, const RAdamOptions& options)
    : Optimizer("RAdam", parameters) {
  set_options(options);
}

void RAdam::set_options(const RAdamOptions& options) {
  check_not_negative(name_, "the learning rate", options.learning_rate);
  check_betas(name_, options.beta1, options.beta2);
  check_not_negative(name_, "epsilon", options.epsilon);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> RAdam::slots() const {
  return {
      {"beta1_pow", 1, true}, {"beta2_pow", 1, true}, {"rho", 1, true}, {"moment1"}, {"moment2"}};
}

Optimizer::Rule RAdam::rule() const {
  return {
      .op = &kRadamUpdate,
      .slot_count = 5,
      .single_slots = 0b111,
      .numbers = {.beta1 = options_.beta1, .beta2 = options_.beta2, .epsilon = options_.epsilon}};
}

Rprop::Rprop(const std::vector<Tensor>& parameters, const RpropOptions& options)
    : Optimizer("Rprop", parameters) {
  set_options(options);
}

void Rprop::set_options(const RpropOptions& options) {
  check(0 < options.smallest_step && options.smallest_step <= options.learning_rate &&
            options.learning_rate <= options.largest_step,
        name_, "learning_rate_range [{}, {}] must be positive, and hold the learning rate {}",
        options.smallest_step, options.largest_step, options.learning_rate);
  check(0 < options.shrink && options.shrink < 1 && options.grow > 1, name_,
        "the etas must be in (0, 1) and above 1, got {} and {}", options.shrink, options.grow);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Rprop::slots() const {
  return {{"prevs"}, {"learning_rates", options_.learning_rate}};
}

Optimizer::Rule Rprop::rule() const {
  return {.op = &kRpropUpdate,
          .slot_count = 2,
          .numbers = {.beta1 = options_.shrink,
                      .beta2 = options_.grow,
                      .epsilon = options_.smallest_step,
                      .extra = options_.largest_step}};
}

}  // namespace oarlock::optim
