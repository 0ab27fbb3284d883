// Checks gradients against central differences. Each input element is moved on its own. An
// output's elements are weighted at random and summed, so one backward pass serves them all, and a
// rule that misuses its incoming gradient fails too. The next order checks, in the same way, the
// function that maps the inputs and those weights to the gradients.
#include <algorithm>
#include <cmath>
#include <random>

#include "autograd/products.h"
#include "autograd/recorded_rules.h"
#include "oarlock/autograd/derivatives.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/linalg.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"

namespace oarlock {
namespace {

constexpr const char* kName = "gradcheck";

// A tensor's elements in row-major order, a complex one counting as two.
using Parts = std::vector<double>;

int parts_per_element(const Tensor& x) { return is_complex(x.dtype()) ? 2 : 1; }
bool has_parts(const Tensor& x) { return x.defined() && is_inexact(x.dtype()); }
bool is_variable(const Tensor& x) { return has_parts(x) && !x.stop_gradient(); }

Parts parts_of(const Tensor& x) {
  if (!has_parts(x)) return {};
  Parts parts(x.numel() * parts_per_element(x));
  x.copy_to_host(parts.data(), is_complex(x.dtype()) ? kComplex128 : kFloat64);
  return parts;
}

Tensor tensor_of(const Parts& parts, const Tensor& like) {
  return from_host(parts.data(), like.shape(), like.dtype()).to(like.place());
}

void check_precision(const Tensor& x, const std::string& name) {
  check_type(real_dtype(x.dtype()) == kFloat64, kName,
             "{} is {}, but finite differences need float64 or complex128", name, x.dtype());
}

// "the real part of element [0, 2] of input 1"
std::string name_of_part(const Tensor& x, size_t part, const std::string& name) {
  Dims position = x.shape();
  auto rest = static_cast<int64_t>(part) / parts_per_element(x);
  for (int axis = x.ndim() - 1; axis >= 0; --axis) {
    position[axis] = rest % x.shape(axis);
    rest /= x.shape(axis);
  }
  std::string element = x.ndim() == 0 ? name : fmt::format("element {} of {}", position, name);
  if (!is_complex(x.dtype())) return element;
  return fmt::format("the {} part of {}", part % 2 == 0 ? "real" : "imaginary", element);
}

double dot(const Parts& a, const Parts& b) {
  double total = 0;
  for (size_t i = 0; i < a.size(); ++i) total += a[i] == 0 ? 0 : a[i] * b[i];
  return total;
}

// The function of one order, and the point at which it is checked.
struct Problem {
  TensorsFunction function;
  std::vector<Tensor> inputs;  // The variables among them are leaves.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;  // Empty for the user's own function.
};

// One number of one input or output.
struct Position {
  size_t tensor;
  size_t part;
};

class OrderCheck {
 public:
  OrderCheck(Problem problem, int order, const GradcheckOptions& options)
      : problem_(std::move(problem)),
        order_(order),
        options_(options),
        outputs_(problem_.function(problem_.inputs)) {
    std::mt19937_64 random(order);  // Not the library's generator, whose state is the user's.
    for (size_t k = 0; k < outputs_.size(); ++k) {
      if (order == 1) problem_.output_names.push_back(fmt::format("output {}", k));
      if (has_parts(outputs_[k])) check_precision(outputs_[k], problem_.output_names[k]);
      // The weights have either sign, and none is so small that it hides an element.
      for (double& weight : weights_.emplace_back(parts_of(outputs_[k]))) {
        weight = std::ldexp(static_cast<double>(random() >> 11), -53) - 0.5;
        weight += std::copysign(0.5, weight);
      }
    }
    check(std::ranges::any_of(outputs_, has_parts), kName,
          "the function has no floating or complex output");
  }

  std::string find_failure() const {
    for (size_t i = 0; i < problem_.inputs.size(); ++i) {
      if (!is_variable(problem_.inputs[i])) continue;
      if (std::string failure = find_failure_of(i); !failure.empty()) return failure;
    }
    return {};
  }

  Problem next_problem() const {
    Problem next{.inputs = problem_.inputs, .input_names = problem_.input_names};
    std::vector<size_t> variables;
    for (size_t i = 0; i < problem_.inputs.size(); ++i) {
      if (!is_variable(problem_.inputs[i])) continue;
      variables.push_back(i);
      next.output_names.push_back("the gradient of " + problem_.input_names[i]);
    }
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const Tensor& y = outputs_[k];
      next.inputs.push_back(has_parts(y) ? tensor_of(weights_[k], y).set_stop_gradient(false)
                                         : Tensor());
      next.input_names.push_back("the incoming gradient of " + problem_.output_names[k]);
    }
    next.function = [function = problem_.function, variables,
                     count = std::ssize(problem_.inputs)](const std::vector<Tensor>& all) {
      std::vector<Tensor> targets;
      targets.reserve(variables.size());
      for (const size_t i : variables) targets.push_back(all[i]);
      return pull_back(function({all.begin(), all.begin() + count}), targets,
                       {all.begin() + count, all.end()}, /*create_graph=*/true);
    };
    return next;
  }

 private:
  std::string find_failure_of(size_t input) const {
    // A rule may take another path when it is recorded, and the next order builds on that one.
    struct Pass {
      size_t output;
      bool recorded;
      Parts gradient;
    };
    std::vector<Pass> passes;
    for (const bool recorded : {false, true}) {
      for (size_t k = 0; k < outputs_.size() && (!recorded || order_ < options_.order); ++k) {
        if (weights_[k].empty()) continue;
        passes.push_back({k, recorded, gradient_of(input, k, weights_[k], recorded)});
      }
    }
    const Parts values = parts_of(problem_.inputs[input]);
    for (size_t part = 0; part < values.size(); ++part) {
      const std::vector<Parts> slopes = slopes_along({input, part}, values);
      for (const auto& [output, recorded, gradient] : passes) {
        if (agree(gradient[part], dot(weights_[output], slopes[output]))) continue;
        return explain({input, part}, output, slopes[output], recorded);
      }
    }
    if (order_ == 1) check_is_used(input);
    return {};
  }

  // Otherwise a function that reads the original tensor, not its argument, would always pass.
  void check_is_used(size_t input) const {
    const auto is_reached_from = [&](const Tensor& y) {
      return is_variable(y) &&
             grad({y}, {problem_.inputs[input]}, {.allow_unused = true})[0].defined();
    };
    check(std::ranges::any_of(outputs_, is_reached_from), kName,
          "no output depends on input {}. The function must use the tensor that it is given; to "
          "leave an input unchecked, set its stop_gradient",
          input);
  }

  Parts gradient_of(size_t input, size_t output, const Parts& weights, bool recorded) const {
    const Tensor& y = outputs_[output];
    return parts_of(pull_back({y}, {problem_.inputs[input]}, {tensor_of(weights, y)}, recorded)[0]);
  }

  std::vector<Parts> evaluate(const std::vector<Tensor>& inputs) const {
    const std::vector<Tensor> outputs = problem_.function(inputs);
    check(outputs.size() == outputs_.size(), kName,
          "the function gave {} outputs, and then {} at a point nearby", outputs_.size(),
          outputs.size());
    std::vector<Parts> values;
    for (size_t k = 0; k < outputs.size(); ++k) {
      values.push_back(parts_of(outputs[k]));
      check(values[k].size() == weights_[k].size(), kName, "{} has another size at a point nearby",
            problem_.output_names[k]);
    }
    return values;
  }

  // How every output changes with one number of an input, which holds `values`.
  std::vector<Parts> slopes_along(Position moved, Parts values) const {
    const auto evaluate_at = [&](double value) {
      values[moved.part] = value;
      std::vector<Tensor> inputs = problem_.inputs;
      inputs[moved.tensor] = tensor_of(values, inputs[moved.tensor]).set_stop_gradient(false);
      return evaluate(inputs);
    };
    const double high = values[moved.part] + options_.eps;
    const double low = values[moved.part] - options_.eps;
    check(high != low || std::isinf(high), kName, "eps={} is too small to change {}, which is {}",
          options_.eps, name_of_input(moved), high);
    std::vector<Parts> slopes = evaluate_at(high);
    const std::vector<Parts> below = evaluate_at(low);
    for (size_t k = 0; k < slopes.size(); ++k) {
      for (size_t i = 0; i < slopes[k].size(); ++i) {
        double& value = slopes[k][i];
        // A constant may be infinite.
        value = value == below[k][i] ? 0 : (value - below[k][i]) / (high - low);
      }
    }
    return slopes;
  }

  bool agree(double computed, double measured) const {
    return std::isfinite(measured) &&
           std::abs(computed - measured) <= options_.atol + options_.rtol * std::abs(measured);
  }

  // Halves the output until one element is left, keeping the half that is further off.
  size_t worst_part(Position moved, size_t output, const Parts& slopes, bool recorded) const {
    const auto error_between = [&](size_t begin, size_t end) {
      Parts weights(slopes.size());
      for (size_t i = begin; i < end; ++i) weights[i] = weights_[output][i];
      const double computed = gradient_of(moved.tensor, output, weights, recorded)[moved.part];
      const double measured = dot(weights, slopes);
      // A gradient that is not finite spoils both halves; prefer the half whose values change.
      if (!std::isfinite(measured)) return HUGE_VAL;
      return std::abs(std::isfinite(computed) ? computed - measured : measured);
    };
    size_t begin = 0;
    for (size_t end = slopes.size(); end - begin > 1;) {
      const size_t middle = (begin + end) / 2;
      if (error_between(begin, middle) >= error_between(middle, end)) {
        end = middle;
      } else {
        begin = middle;
      }
    }
    return begin;
  }

  bool is_repeatable() const {
    const std::vector<Parts> again = evaluate(problem_.inputs);
    for (size_t k = 0; k < again.size(); ++k) {
      const Parts first = parts_of(outputs_[k]);
      for (size_t i = 0; i < first.size(); ++i) {
        if (std::abs(first[i] - again[k][i]) >
            options_.atol * options_.eps + 1e-12 * std::abs(first[i]))
          return false;
      }
    }
    return true;
  }

  std::string explain(Position moved, size_t output, const Parts& slopes, bool recorded) const {
    if (!is_repeatable()) {
      return fmt::format(
          "at order {}, the function gives different results for the same inputs. If it draws "
          "random numbers, set the seed inside it",
          order_);
    }
    const size_t part = worst_part(moved, output, slopes, recorded);
    const std::string& name = problem_.output_names[output];
    const auto describe = [&](const std::string& what, double computed, double measured) {
      return fmt::format(
          "at order {}, the derivative of {} with respect to {} is {:.9g} by backward{}, but "
          "{:.9g} by finite differences",
          order_, what, name_of_input(moved), computed, recorded ? " with create_graph" : "",
          measured);
    };
    Parts unit(slopes.size());
    unit[part] = 1;
    const double computed = gradient_of(moved.tensor, output, unit, recorded)[moved.part];
    if (!agree(computed, slopes[part])) {
      return describe(name_of_part(outputs_[output], part, name), computed, slopes[part]);
    }
    const Parts& weights = weights_[output];
    return describe("a weighted sum of " + name,
                    gradient_of(moved.tensor, output, weights, recorded)[moved.part],
                    dot(weights, slopes)) +
           ". The gradient may not be linear in the incoming one";
  }

  std::string name_of_input(Position at) const {
    return name_of_part(problem_.inputs[at.tensor], at.part, problem_.input_names[at.tensor]);
  }

  Problem problem_;
  int order_;
  GradcheckOptions options_;
  std::vector<Tensor> outputs_;
  std::vector<Parts> weights_;  // One list per output; empty if that has no gradient.
};

Problem first_problem(const TensorsFunction& function, const std::vector<Tensor>& inputs) {
  Problem problem{[&](const std::vector<Tensor>& xs) { return function(clones_of(xs)); }};
  for (const Tensor& x : inputs) {
    problem.input_names.push_back(fmt::format("input {}", problem.inputs.size()));
    if (is_variable(x)) check_precision(x, problem.input_names.back());
    problem.inputs.push_back(is_variable(x) ? x.detach().set_stop_gradient(false) : x);
  }
  check(std::ranges::any_of(inputs, is_variable), kName,
        "no floating or complex input has stop_gradient=False, so there is nothing to check");
  return problem;
}

}  // namespace

GradcheckResult gradcheck(const TensorsFunction& function, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options) {
  check(options.order >= 1, kName, "order must be at least 1, got {}", options.order);
  check(options.eps > 0 && std::isfinite(options.eps), kName,
        "eps must be positive and finite, got {}", options.eps);
  check(options.atol >= 0 && options.rtol >= 0, kName,
        "atol and rtol must not be negative or NaN, got {} and {}", options.atol, options.rtol);
  const GradMode recording(true);
  const RulePolicyScope policy(RulePolicy::kTrust);
  Problem problem = first_problem(function, inputs);
  for (int order = 1;; ++order) {
    const OrderCheck current(std::move(problem), order, options);
    std::string failure = current.find_failure();
    if (!failure.empty() || order == options.order) return {std::move(failure)};
    problem = current.next_problem();
  }
}

}  // namespace oarlock
