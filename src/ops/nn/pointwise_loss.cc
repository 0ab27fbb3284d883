// Losses that compare each prediction with its own label.
#include "oarlock/ops/pointwise_loss.h"

#include <cmath>
#include <numbers>

#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/loss.h"
#include "oarlock/ops/rectifiers.h"
#include "oarlock/ops/reduce/sum.h"
#include "op/attrs/binary_loss.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/elementwise/promotion.h"
#include "ops/floating.h"
#include "ops/nn/loss_reduction.h"
#include "ops/nn/range_check.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

constexpr ValueSet kBoth = input(0) | input(1);

// Refuses values outside [0, 1].
const OpDef kCheckedProbabilities{
    .name = "checked_probabilities",
    .infer = infer_like_input,
    .tags = kLeadingBatch,
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

// Refuses labels out of range, and turns ignored ones into 0.
const OpDef kCheckedClasses{
    .name = "checked_classes",
    .infer = infer_like_input,
    .tags = kLeadingBatch,
    .vjp = NoRule::kNotDifferentiable,
};

// Both take a prediction and a constant label.
const OpDef kBinaryCrossEntropy{
    .name = "binary_cross_entropy",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {.aliases = "bce_loss"},
    .saves = {kBoth},
    .vjp =
        [](Vjp& c) {
          const Tensor p = c.in(0);
          const Tensor label = c.in(1);
          c.set(0, fused_if_large(p, [&] {
                  return c.g() * (p - label) / clip(p * (1 - p), kLowestBernoulliVariance, {});
                }));
        },
};

const OpDef kLogisticLoss{
    .name = "logistic_loss",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {AmpClass::kFloat32AtO1, "sigmoid_cross_entropy_with_logits"},
    .saves = {kBoth},
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          const Tensor label = c.in(1);
          c.set(0, fused_if_large(x, [&] {
                  const Tensor error = sigmoid(x) - label;
                  return c.g() * where(label == kIgnoredBinaryLabel, 0, error);
                }));
        },
};

// Sums over a batch do not fit 16 bits, so every loss is computed in float32 at least.
Tensor finish(const Tensor& losses, LossReduction reduction, const Tensor& input) {
  const Tensor result = reduce(losses, reduction);
  return is_half(input.dtype()) ? cast(result, input.dtype()) : result;
}

Tensor constant_label(const Tensor& input, const Tensor& label, std::string_view op) {
  check_alike(input, label, op);
  return without_halves(make_alias(label));
}

Tensor weighted(const Tensor& losses, const Tensor& weight, std::string_view op) {
  return weight.defined() ? losses * wide_floats(weight, op) : losses;
}

// miss^gamma. Its slope may be infinite at 0, so a negligible miss counts as none.
Tensor focus(const Tensor& miss, double gamma) {
  if (gamma == 2) return square(miss);
  const Tensor is_hit = abs(make_alias(miss)) < 1e-15;
  return where(is_hit, std::pow(0.0, gamma), pow(where(is_hit, 1, miss), gamma));
}

const OpDef kKlDiv = fused_composite("kl_div", {.aliases = "kldiv_loss"});

Tensor kl_div_by_name(const Tensor& input, const Tensor& label, std::string_view reduction,
                      bool log_target) {
  return as_one_op(kKlDiv, input, label, [&](const Tensor& input, const Tensor& label) {
    if (reduction != "batchmean") {
      check(reduction == "mean" || reduction == "sum" || reduction == "none", "kl_div",
            "reduction must be 'mean', 'batchmean', 'sum' or 'none', got '{}'", reduction);
      return kl_div(input, label, parse_reduction(reduction, "kl_div"), log_target);
    }
    const Tensor total = kl_div(without_halves(input), label, LossReduction::kSum, log_target);
    return finish(total / (input.ndim() > 0 ? input.shape(0) : 1), LossReduction::kNone, input);
  });
}

const Exports kExports{
    "nn.functional.loss",
    {
        {"l1_loss",
         +[](const Tensor& input, const Tensor& label, std::string_view reduction) {
           return l1_loss(input, label, parse_reduction(reduction, "l1_loss"));
         },
         "input, label|target, reduction='mean', name=None", kFunction,
         "|input - label|, reduced by 'mean', 'sum' or 'none'. The operands broadcast."},
        {"square_error_cost", &square_error_cost, "input, label|target", kFunction,
         "The squared difference of each pair."},
        {"smooth_l1_loss",
         +[](const Tensor& input, const Tensor& label, std::string_view reduction, double delta,
             bool is_huber) {
           return smooth_l1_loss(input, label, parse_reduction(reduction, "smooth_l1_loss"), delta,
                                 is_huber);
         },
         "input, label|target, reduction='mean', delta: no_grad=1.0, is_huber=True, name=None",
         kFunction,
         "d * d / 2 for a distance d up to `delta`, and delta * (d - delta / 2) beyond it.\n\n"
         "Unless `is_huber`, that is divided by `delta`."},
        {"binary_cross_entropy",
         +[](const Tensor& input, const Tensor& label, const Tensor& weight,
             std::string_view reduction) {
           return binary_cross_entropy(input, label, weight,
                                       parse_reduction(reduction, "binary_cross_entropy"));
         },
         "input, label|target, weight=None, reduction='mean', name=None", kFunction,
         "-weight * (label * log(input) + (1 - label) * log(1 - input)).\n\n"
         "`input` must lie in [0, 1]. No logarithm counts as less than -100. `label` is a "
         "constant."},
        {"binary_cross_entropy_with_logits",
         +[](const Tensor& logit, const Tensor& label, const Tensor& weight,
             std::string_view reduction, const Tensor& pos_weight) {
           const LossReduction how = parse_reduction(reduction, "binary_cross_entropy_with_logits");
           return binary_cross_entropy_with_logits(logit, label, weight, how, pos_weight);
         },
         "logit, label|target, weight=None, reduction='mean', pos_weight=None, name=None",
         kFunction,
         "binary_cross_entropy of sigmoid(logit), exact for logits of any size.\n\n"
         "`pos_weight` scales the term of the positive class. It and `label` are constants. A "
         "label of -100 has no loss, but counts in a mean."},
        {"log_loss", &log_loss, "input, label|target, epsilon|eps=0.0001, name=None", kFunction,
         "-label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon)."},
        {"sigmoid_focal_loss",
         +[](const Tensor& logit, const Tensor& label, const Tensor& normalizer, double alpha,
             double gamma, std::string_view reduction) {
           return sigmoid_focal_loss(logit, label, normalizer, alpha, gamma,
                                     parse_reduction(reduction, "sigmoid_focal_loss"));
         },
         "logit, label|target, normalizer=None, alpha=0.25, gamma=2.0, reduction='sum', name=None",
         kFunction,
         "The binary cross-entropy of logits, times the wrong class's probability to the "
         "`gamma`.\n\n"
         "Positive labels weigh `alpha`, and negative ones 1 - alpha. Each loss is divided by "
         "`normalizer`. `label` is a constant."},
        {"kl_div", &kl_div_by_name,
         "input, label|target, reduction='mean', log_target=False, name=None", kFunction,
         "label * (log(label) - input), for log-probabilities as `input`.\n\n"
         "With `log_target`, `label` holds logarithms too. It is a constant. The reduction "
         "'batchmean' divides the sum by the length of the first axis."},
        {"nll_loss",
         +[](const Tensor& input, const Tensor& label, const Tensor& weight, int64_t ignore_index,
             std::string_view reduction) {
           return nll_loss(input, label, weight, ignore_index,
                           parse_reduction(reduction, "nll_loss"));
         },
         "input, label|target, weight=None, ignore_index=-100, reduction='mean', name=None",
         kFunction,
         "Minus the log-probability of each sample's class, along axis 1 of `input`.\n\n"
         "`weight` has a constant factor for each class. A sample labelled `ignore_index` has no "
         "loss, and a mean divides by the total weight of the others."},
        {"poisson_nll_loss",
         +[](const Tensor& input, const Tensor& label, bool log_input, bool full, double epsilon,
             std::string_view reduction) {
           return poisson_nll_loss(
               input, label,
               {log_input, full, epsilon, parse_reduction(reduction, "poisson_nll_loss")});
         },
         "input, label|target, log_input=True, full=False, epsilon|eps=1e-08, reduction='mean', "
         "name=None",
         kFunction,
         "rate - label * log(rate), where the rate is exp(input) or else `input`.\n\n"
         "Without `log_input`, the logarithm is that of input + epsilon. `full` adds Stirling's "
         "approximation of log(label!) for labels above 1."},
        {"gaussian_nll_loss",
         +[](const Tensor& input, const Tensor& label, const Tensor& variance, bool full,
             double epsilon, std::string_view reduction) {
           return gaussian_nll_loss(input, label, variance, full, epsilon,
                                    parse_reduction(reduction, "gaussian_nll_loss"));
         },
         "input, label|target, variance|var, full=False, epsilon|eps=1e-06, reduction='mean', "
         "name=None",
         kFunction,
         "(log(v) + (input - label) ** 2 / v) / 2, for v = max(variance, epsilon).\n\n"
         "`full` adds log(2 pi) / 2. The variance must not be negative. It may lack the last axis "
         "of `input`, or have length 1 there."},
    },
};

}  // namespace

Tensor l1_loss(const Tensor& input, const Tensor& label, LossReduction reduction) {
  return reduce(abs(input - label), reduction);
}

const OpDef kSmoothL1Loss =
    fused_composite("smooth_l1_loss", {AmpClass::kFloat32AtO1, "huber_loss"});

Tensor smooth_l1_loss(const Tensor& input, const Tensor& label, LossReduction reduction,
                      double delta, bool is_huber) {
  return as_one_op(kSmoothL1Loss, input, label, [&](const Tensor& input, const Tensor& label) {
    constexpr const char* kName = "smooth_l1_loss";
    check(delta > 0 || (delta == 0 && is_huber), kName, "delta must be positive, got {}", delta);
    check_floating(input, kName);
    if (input.dtype() != label.dtype() && is_floating(label.dtype())) {
      const DType dtype = promoted_dtype(input, label);
      return smooth_l1_loss(cast(input, dtype), cast(label, dtype), reduction, delta, is_huber);
    }
    check_alike(input, label, kName);
    const Tensor error = without_halves(input) - without_halves(label);
    const Tensor slope = clip(error, -delta, delta);
    return finish((is_huber ? slope : slope / delta) * (error - slope * 0.5), reduction, input);
  });
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& label, const Tensor& weight,
                            LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& label, const Tensor& weight) {
    constexpr const char* kName = "binary_cross_entropy";
    const Tensor p = apply(kCheckedProbabilities, {wide_floats(input, kName)});
    const Tensor losses = apply(kBinaryCrossEntropy, {p, constant_label(input, label, kName)});
    return finish(weighted(losses, weight, kName), reduction, input);
  };
  return as_one_op(kBinaryCrossEntropy, input, label, weight, body);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logit, const Tensor& label,
                                        const Tensor& weight, LossReduction reduction,
                                        const Tensor& pos_weight) {
  const auto body = [&](const Tensor& logit, const Tensor& label, const Tensor& weight,
                        const Tensor& pos_weight) {
    constexpr const char* kName = "binary_cross_entropy_with_logits";
    const Tensor x = wide_floats(logit, kName);
    const Tensor y = constant_label(logit, label, kName);
    Tensor losses = apply(kLogisticLoss, {x, y});
    if (pos_weight.defined()) {
      const Tensor extra = wide_floats(make_alias(pos_weight), kName) - 1;
      losses = losses - where(y == kIgnoredBinaryLabel, 0, y) * extra * log_sigmoid(x);
    }
    return finish(weighted(losses, weight, kName), reduction, logit);
  };
  return as_one_op(kLogisticLoss, logit, label, weight, pos_weight, body);
}

Tensor kl_div(const Tensor& input, const Tensor& label, LossReduction reduction, bool log_target) {
  return as_one_op(kKlDiv, input, label, [&](const Tensor& input, const Tensor& label) {
    const Tensor x = wide_floats(input, "kl_div");
    const Tensor target = wide_floats(make_alias(label), "kl_div");
    check(x.shape() == target.shape(), "kl_div", "the input has shape {}, but the label {}",
          x.shape(), target.shape());
    const Tensor y = log_target ? exp(target) : target;
    // An impossible class costs nothing, even if its logarithms are -inf.
    const Tensor is_impossible = y <= 0;
    const Tensor log_y =
        log_target ? where(is_impossible, 0, target) : log(where(is_impossible, 1, y));
    return finish(y * (log_y - where(is_impossible, 0, x)), reduction, input);
  });
}

const OpDef kNllLoss = composite("nll_loss", {AmpClass::kFloat32AtO1});

Tensor nll_loss(const Tensor& input, const Tensor& label, const Tensor& weight,
                int64_t ignore_index, LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& label, const Tensor& weight) {
    constexpr const char* kName = "nll_loss";
    check_floating(input, kName);
    check(input.ndim() >= 2, kName, "the input must be [N, C, ...], got {}", input.shape());
    check(is_integer(label.dtype()), kName, "labels must be integers, got {}", label.dtype());
    Shape column = input.shape();
    column[1] = 1;
    Shape samples = column;
    samples.erase_at(1);
    check(label.shape() == samples || label.shape() == column, kName,
          "for an input of shape {}, labels must have shape {}, got {}", input.shape(), samples,
          label.shape());
    const Tensor labels = reshape_exactly(cast(label, kInt64), samples);
    const Tensor classes = apply(kCheckedClasses, {labels}, Dims{input.shape(1), ignore_index});
    const Tensor counts = labels != ignore_index;
    const Tensor picked = take_along_axis(input, reshape_exactly(classes, column), 1);
    Tensor losses = -where(counts, without_halves(reshape_exactly(picked, samples)), 0);
    Tensor shares = cast(counts, losses.dtype());
    if (weight.defined()) {
      check_floating(weight, kName);
      check(weight.shape() == Shape{input.shape(1)}, kName,
            "the weight has shape {}, but there are {} classes", weight.shape(), input.shape(1));
      shares = shares * take(cast(make_alias(weight), losses.dtype()), classes);
      losses = losses * shares;
    }
    if (reduction != LossReduction::kMean) return finish(losses, reduction, input);
    const Tensor total = sum(shares);
    return cast(sum(losses) / where(total == 0, 1, total), input.dtype());
  };
  return as_one_op(kNllLoss, input, label, weight, body);
}

const OpDef kLogLoss = fused_composite("log_loss", {AmpClass::kFloat32AtO1});

Tensor log_loss(const Tensor& input, const Tensor& label, double epsilon) {
  return as_one_op(kLogLoss, input, label, [&](const Tensor& input, const Tensor& label) {
    const Tensor p = wide_floats(input, "log_loss");
    const Tensor y = constant_label(input, label, "log_loss");
    return cast((y - 1) * log(1 - p + epsilon) - y * log(p + epsilon), input.dtype());
  });
}

Tensor square_error_cost(const Tensor& input, const Tensor& label) {
  return fused_if_large(input, [&] { return square(input - label); });
}

Tensor sigmoid_focal_loss(const Tensor& logit, const Tensor& label, const Tensor& normalizer,
                          double alpha, double gamma, LossReduction reduction) {
  const auto body = [&](const Tensor& logit, const Tensor& label, const Tensor& normalizer) {
    constexpr const char* kName = "sigmoid_focal_loss";
    const Tensor x = wide_floats(logit, kName);
    const Tensor y = constant_label(logit, label, kName);
    const Tensor miss = y * sigmoid(-x) + (1 - y) * sigmoid(x);
    const Tensor balance = y * (2 * alpha - 1) + (1 - alpha);
    Tensor losses = apply(kLogisticLoss, {x, y}) * balance * focus(miss, gamma);
    if (normalizer.defined()) {
      check(normalizer.ndim() <= 1, kName, "the normalizer must have at most one axis, got {}",
            normalizer.shape());
      losses = losses / wide_floats(normalizer, kName);
    }
    return finish(losses, reduction, logit);
  };
  return as_one_op(kLogisticLoss, logit, label, normalizer, body);
}

const OpDef kPoissonNllLoss = fused_composite("poisson_nll_loss", {AmpClass::kFloat32AtO1});

Tensor poisson_nll_loss(const Tensor& input, const Tensor& label, const PoissonOptions& options) {
  const auto body = [&](const Tensor& x, const Tensor& label) {
    check(options.epsilon > 0, kPoissonNllLoss.name, "epsilon must be positive, got {}",
          options.epsilon);
    check_same_shape(x, label, kPoissonNllLoss.name);
    const Tensor y = cast(label, x.dtype());
    Tensor losses = options.log_input ? exp(x) - y * x : x - y * log(x + options.epsilon);
    if (options.full) {
      const Tensor n = where(y > 1, y, 1);
      losses = losses + where(y > 1, n * log(n) - n + log(n * (2 * std::numbers::pi)) / 2, 0);
    }
    return reduce(losses, options.reduction);
  };
  return computed_wide(kPoissonNllLoss, body, input, label);
}

const OpDef kGaussianNllLoss = fused_composite("gaussian_nll_loss", {AmpClass::kFloat32AtO1});

Tensor gaussian_nll_loss(const Tensor& input, const Tensor& label, const Tensor& variance,
                         bool full, double epsilon, LossReduction reduction) {
  const auto body = [&](const Tensor& x, const Tensor& y, const Tensor& variance) {
    Tensor v = variance.ndim() + 1 == x.ndim() ? variance.unsqueeze(-1) : variance;
    Shape shared = x.shape();
    if (x.ndim() > 0) shared[x.ndim() - 1] = 1;
    check(v.shape() == x.shape() || v.shape() == shared, kGaussianNllLoss.name,
          "the variance {} does not fit the input {}", variance.shape(), x.shape());
    v = clip(checked_non_negative(cast(v, x.dtype()), CheckedOperand::kGaussianVariance), epsilon,
             {});
    const Tensor doubled = log(v) + square(x - y) / v;
    return reduce((full ? doubled + std::log(2 * std::numbers::pi) : doubled) * 0.5, reduction);
  };
  return computed_wide(kGaussianNllLoss, body, input, label, variance);
}

}  // namespace oarlock
