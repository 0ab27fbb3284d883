#include "core/check.h"
#include "optim/rule.h"

namespace oarlock::optim {

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : Optimizer("SGD", parameters) {
  set_options(options);
}

void SGD::set_options(const SGDOptions& options) {
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
}

std::vector<Optimizer::Slot> SGD::slots() const { return {}; }

Optimizer::Rule SGD::rule() const { return {.op = &kSgdUpdate, .skips_unlisted_rows = true}; }

Momentum::Momentum(const std::vector<Tensor>& parameters, const MomentumOptions& options)
    : Optimizer("Momentum", parameters) {
  set_options(options);
}

void Momentum::set_options(const MomentumOptions& options) {
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Momentum::slots() const { return {{"velocity"}}; }

Optimizer::Rule Momentum::rule() const {
  return {.op = &kMomentumUpdate,
          .slot_count = 1,
          .numbers = {.beta1 = options_.momentum, .gradient_scale = options_.rescale_grad},
          .is_variant = options_.use_nesterov};
}

ASGD::ASGD(const std::vector<Tensor>& parameters, const ASGDOptions& options)
    : Optimizer("ASGD", parameters) {
  set_options(options);
}

void ASGD::set_options(const ASGDOptions& options) {
  check(options.batch_num > 0, name_, "batch_num must be positive, got {}", options.batch_num);
  set_common(
      {options.learning_rate, options.weight_decay, options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> ASGD::slots() const {
  return {{"d"}, {.name = "y", .history = options_.batch_num}, {"m", 0, true}};
}

Optimizer::Rule ASGD::rule() const {
  return {
      .op = &kAsgdUpdate, .slot_count = 3, .single_slots = 0b100, .history = options_.batch_num};
}

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled)
    : Optimizer(decoupled ? "AdamW" : "Adam", parameters), decoupled_(decoupled) {
  set_options(options);
}

void Adam::set_options(const AdamOptions& options) {
  check(options.beta1 >= 0 && options.beta1 < 1 && options.beta2 >= 0 && options.beta2 < 1, name_,
        "beta1 and beta2 must be in [0, 1), got {} and {}", options.beta1, options.beta2);
  check(options.epsilon >= 0, name_, "epsilon must not be negative, got {}", options.epsilon);
  set_common({options.learning_rate, options.weight_decay.value_or(decoupled_ ? 0.01 : 0),
              options.clip_norm, options.multi_precision});
  options_ = options;
}

std::vector<Optimizer::Slot> Adam::slots() const {
  std::vector<Slot> slots{{"moment1"},
                          {"moment2"},
                          {"beta1_pow_acc", options_.beta1, true},
                          {"beta2_pow_acc", options_.beta2, true}};
  if (options_.amsgrad) slots.push_back({"moment2_max"});
  return slots;
}

Optimizer::Rule Adam::rule() const {
  return {
      .op = &kAdamUpdate,
      .slot_count = options_.amsgrad ? 5U : 4U,
      .single_slots = 0b1100,
      .numbers = {.beta1 = options_.beta1, .beta2 = options_.beta2, .epsilon = options_.epsilon},
      .decoupled_decay = decoupled_,
      .is_variant = options_.amsgrad,
      .skips_unlisted_rows = options_.lazy_mode,
      .refuses_sparse_decay = !decoupled_};
}

}  // namespace oarlock::optim
