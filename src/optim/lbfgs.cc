#include "oarlock/optim/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "distributed/shards.h"
#include "lazy/context.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/row_sparse.h"
#include "ops/common.h"
#include "optim/line_search.h"
#include "optim/quasi_newton.h"

namespace oarlock::optim {
namespace {

constexpr std::string_view kName = "LBFGS";
// A step along which the gradient changed less than this says nothing reliable about curvature.
constexpr double kLeastCurvature = 1e-10;
constexpr int64_t kMostTrials = 26;

DType working_dtype(const std::vector<Tensor>& parameters) {
  DType dtype = kFloat32;
  for (const Tensor& parameter : parameters) {
    check_type(is_floating(parameter.dtype()), kName,
               "only floating parameters can be updated, got {}", parameter.dtype());
    if (parameter.dtype() == kFloat64) dtype = kFloat64;
  }
  return dtype;
}

// Of the exception in flight.
bool is_out_of_memory() {
  try {
    throw;
  } catch (const Error& error) {
    return error.kind() == ErrorKind::kResourceExhausted;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

// The closure as a function of one flat vector.
class LBFGS::Objective {
 public:
  Objective(const std::vector<Tensor>& parameters, const std::function<Tensor()>& closure)
      : parameters_(parameters), closure_(closure), dtype_(working_dtype(parameters)) {
    position = flat(parameters);
    buffer_ = position.clone();
    int64_t start = 0;
    for (const Tensor& parameter : parameters) {
      const Tensor piece = narrow(buffer_, 0, start, parameter.numel());
      start += parameter.numel();
      if (parameter.stop_gradient()) continue;
      pieces_.emplace_back(parameter, reshape_exactly(piece, parameter.shape()));
    }
  }

  void place(const Tensor& point) const {
    buffer_.copy_(point);
    for (const auto& [parameter, piece] : pieces_) parameter.copy_(piece.astype(parameter.dtype()));
  }

  // The loss and its gradient, where the parameters now are.
  std::pair<Tensor, Tensor> evaluate() {
    const Tensor loss = arithmetic_.as_caller(closure_);
    check_type(loss.defined(), kName, "the closure must return the loss");
    check(loss.numel() == 1, kName, "the loss must be one number, but has the shape {}",
          loss.shape());
    ++evaluations;
    std::vector<Tensor> gradients;
    for (const Tensor& parameter : parameters_) {
      const Tensor gradient = parameter.stop_gradient() ? Tensor() : parameter.grad();
      gradients.push_back(gradient.defined() ? to_dense(gradient) : zeros_like(parameter));
    }
    return {loss, flat(gradients)};
  }

  LinePoint along(const Tensor& direction, double length) {
    place(position + direction * length);
    const auto [loss, gradient] = evaluate();
    return {length, loss.item<double>(), dot_product(gradient, direction), gradient};
  }

  Tensor position;  // The last accepted point.
  int64_t evaluations = 0;

 private:
  Tensor flat(std::vector<Tensor> tensors) const {
    for (Tensor& x : tensors) x = reshape_exactly(x.astype(dtype_), {x.numel()});
    return concat(tensors);
  }

  OwnArithmetic arithmetic_;
  const std::vector<Tensor>& parameters_;
  const std::function<Tensor()>& closure_;
  DType dtype_;
  Tensor buffer_;
  std::vector<std::pair<Tensor, Tensor>>
      pieces_;  // A trainable parameter, and its part of buffer_.
};

LBFGS::LBFGS(std::vector<Tensor> parameters, const LBFGSOptions& options) {
  set_options(options);
  for (Tensor& parameter : parameters) {
    if (distributed::shard_group_of(parameter) != nullptr) {
      fail(ErrorKind::kUnimplemented, kName, "parameters cannot be split between ranks");
    }
    const auto is_same = [&](const Tensor& other) { return other.is_same(parameter); };
    if (std::ranges::none_of(parameters_, is_same)) parameters_.push_back(std::move(parameter));
  }
  working_dtype(parameters_);  // Refuses other dtypes now, not at the first step.
}

void LBFGS::set_options(const LBFGSOptions& options) {
  check(options.history_size > 0, kName, "history_size must be positive, got {}",
        options.history_size);
  options_ = options;
}

void LBFGS::clear_grad(bool set_to_zero) {
  for (const Tensor& parameter : parameters_) {
    if (!parameter.stop_gradient()) parameter.clear_gradient(set_to_zero);
  }
}

void LBFGS::set_state(LBFGSState state) {
  if (state.iterations > 0) {
    const DType dtype = working_dtype(parameters_);
    int64_t size = 0;
    for (const Tensor& parameter : parameters_) size += parameter.numel();
    const auto convert = [&](Tensor& x, int64_t count) {
      check(x.defined(), kName, "the state is incomplete");
      check(x.numel() == count, kName, "the state is for {} numbers, but the parameters have {}",
            x.numel(), count);
      if (x.dtype() != dtype) x = x.detach().astype(dtype);
    };
    check(state.changes.size() == state.steps.size() && state.rho.size() == state.steps.size(),
          kName, "the parts of the state's history differ in length");
    convert(state.direction, size);
    convert(state.gradient, size);
    convert(state.scale, 1);
    for (Tensor& x : state.steps) convert(x, size);
    for (Tensor& x : state.changes) convert(x, size);
    for (Tensor& x : state.rho) convert(x, 1);
  }
  state_ = std::move(state);
}

Tensor LBFGS::step(const std::function<Tensor()>& closure) {
  note_effect("it stepped LBFGS");
  stop_reason_.reset();
  Objective objective(parameters_, closure);
  const Tensor start = objective.position;
  LBFGSState before = state_;
  try {
    auto [loss, gradient] = objective.evaluate();
    stop_reason_ = descend(objective, loss.item<double>(), std::move(gradient));
    state_.evaluations += objective.evaluations;
    return loss;
  } catch (...) {
    state_.evaluations += objective.evaluations;
    if (is_out_of_memory()) {
      state_ = std::move(before);
      objective.position = start;
    }
    objective.place(objective.position);  // Undoes the line search's last trial.
    throw;
  }
}

StopReason LBFGS::descend(Objective& objective, double loss, Tensor gradient) {
  if (std::isfinite(loss) && largest_magnitude(gradient) <= options_.tolerance_grad) {
    return StopReason::kToleranceGrad;
  }
  for (int64_t iteration = 1; iteration <= options_.max_iter; ++iteration) {
    remember(gradient);
    LbfgsDirection found = lbfgs_direction(gradient, state_.steps, state_.changes, state_.rho,
                                           state_.scale.item<double>());
    const Tensor& direction = found.direction;
    double length = options_.learning_rate;
    if (state_.iterations == 0) length /= std::max(1.0, abs(gradient).sum().item<double>());
    ++state_.iterations;
    state_.direction = direction;
    state_.length = 0;
    state_.gradient = gradient;
    state_.loss = loss;
    state_.weights = std::move(found.weights);
    if (!std::isfinite(loss) || !std::isfinite(found.slope)) return StopReason::kNotFinite;
    if (found.slope > -options_.tolerance_change || found.slope == 0) {
      return StopReason::kToleranceChange;
    }

    const double reach = largest_magnitude(direction);
    const bool searches = options_.strong_wolfe;
    if (searches) {
      const LinePoint point =
          strong_wolfe([&](double trial) { return objective.along(direction, trial); },
                       {0, loss, found.slope, gradient}, length, kFinestStep / reach, kMostTrials);
      length = point.length;
      loss = point.loss;
      gradient = point.gradient;
    }
    objective.position = objective.position + direction * length;
    state_.length = length;
    objective.place(objective.position);
    if (searches && length == 0) return StopReason::kLineSearch;
    if (!searches) {
      if (iteration == options_.max_iter) break;
      const auto [value, next] = objective.evaluate();
      loss = value.item<double>();
      gradient = next;
    }

    if (!std::isfinite(loss)) return StopReason::kNotFinite;
    if (largest_magnitude(gradient) <= options_.tolerance_grad) return StopReason::kToleranceGrad;
    if (reach * std::abs(length) <= options_.tolerance_change ||
        std::abs(loss - state_.loss) < options_.tolerance_change) {
      return StopReason::kToleranceChange;
    }
    // In this form, a max_iter that stands for no limit cannot overflow.
    const bool is_spent = options_.max_eval
                              ? objective.evaluations >= *options_.max_eval
                              : objective.evaluations - options_.max_iter / 4 >= options_.max_iter;
    if (iteration < options_.max_iter && is_spent) return StopReason::kMaxEval;
  }
  return StopReason::kMaxIter;
}

// Adds the last step, and the change of the gradient along it, to the history.
void LBFGS::remember(const Tensor& gradient) {
  if (state_.iterations == 0) {
    state_ = {.evaluations = state_.evaluations,
              .scale = ones({}, gradient.dtype()).to(gradient.place())};
    return;
  }
  const Tensor step = state_.direction * state_.length;
  const Tensor change = gradient - state_.gradient;
  const Tensor curvature = (change * step).sum();
  const auto amount = curvature.item<double>();
  if (amount <= kLeastCurvature || !std::isfinite(amount)) return;
  const Tensor rho = 1 / curvature;
  state_.scale = curvature / square(change).sum();
  push_latest(state_.steps, step, options_.history_size);
  push_latest(state_.changes, change, options_.history_size);
  push_latest(state_.rho, rho, options_.history_size);
}

}  // namespace oarlock::optim
