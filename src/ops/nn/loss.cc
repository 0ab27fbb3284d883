#include <cmath>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/loss.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/softmax.h"
#include "op/attrs/normalization.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/loss_reduction.h"
#include "ops/nn/range_check.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

constexpr const char* kName = "cross_entropy";

// `shape`, with only `length` along `axis`.
Shape with_length(Shape shape, int64_t axis, int64_t length) {
  shape[axis] = length;
  return shape;
}

// A shape that lays a vector of one number per class along the class axis of `x`.
Shape class_vector_shape(const Tensor& x, int64_t axis) {
  return with_length(Shape(x.ndim(), 1), axis, x.shape(axis));
}

// Whether each element of `x` is of the labelled class. `labels` has length 1 along `axis`.
Tensor is_labelled(const Tensor& x, const Tensor& labels, int64_t axis) {
  return reshape_exactly(arange(x.shape(axis)).to(x.place()), class_vector_shape(x, axis)) ==
         labels;
}

// An ignored sample may hold anything, and its zero gradient times a NaN would be NaN.
Tensor without_ignored(const Tensor& x, const Tensor& labels, int64_t axis, int64_t ignore_index) {
  return where(reshape_exactly(labels, with_length(x.shape(), axis, 1)) == ignore_index, 1, x);
}

// Takes the logits, the labels and the gradient of the losses.
const OpDef kCrossEntropyGrad{
    .name = "cross_entropy_grad",
    .infer = infer_like_input,
    .linear_in = {input(2)},
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

void cross_entropy_vjp(Vjp& c) {
  const Tensor x = c.in(0);
  if (c.may_fuse()) return c.set(0, apply(kCrossEntropyGrad, {x, c.in(1), c.g()}, c.attrs));
  const auto& [axis, ignore_index] = c.attrs.as<CrossEntropyAttrs>();
  const Shape column = with_length(x.shape(), axis, 1);
  const Tensor labels = reshape_exactly(c.in(1), column);
  const Tensor error = softmax(without_ignored(x, labels, axis, ignore_index), axis) -
                       cast(is_labelled(x, labels, axis), x.dtype());
  c.set(0, where(labels == ignore_index, 0, error * reshape_exactly(c.g(), column)));
}

// From logits and int64 labels to one loss per label.
const OpDef kCrossEntropy{
    .name = "cross_entropy",
    .infer = [](OpCall& call) { call.add_output(call.in(1).shape(), call.in(0).dtype()); },
    .axes = {.indices = cell(0)},
    .amp = {AmpClass::kFloat32AtO1,
            "cross_entropy2 cross_entropy_with_softmax softmax_with_cross_entropy"},
    .saves = {input(0) | input(1)},
    .vjp = cross_entropy_vjp,
};

// Refuses labels out of range, and turns ignored ones into 0. The attributes are the number of
// classes and the ignored label.
const OpDef kCheckedLabels{
    .name = "checked_labels",
    .infer = [](OpCall& call) { call.add_output(call.in(0).shape(), kInt64); },
    .tags = kLeadingBatch,
    .vjp = NoRule::kNotDifferentiable,
};

// The loss of each sample, before weighting, and what a mean divides by the sum of.
struct Samples {
  Tensor losses;
  Tensor weights;  // Undefined if all count alike.
};

Tensor log_probabilities(const Tensor& x, int64_t axis, bool use_softmax) {
  if (use_softmax) return log_softmax(x, axis);
  constexpr double kLogOfZero = -1e20;  // Paddle's.
  const Tensor impossible = x == 0;
  return where(impossible, kLogOfZero, log(where(impossible, 1, x)));
}

Samples soft_samples(const Tensor& x, Tensor target, int64_t axis,
                     const CrossEntropyOptions& options) {
  if (const double share = options.label_smoothing; share > 0) {
    target = target * (1 - share) + share / static_cast<double>(x.shape(axis));
  }
  Tensor logs = log_probabilities(x, axis, options.use_softmax);
  // A class that is masked out, and not wanted either, costs nothing.
  logs = where((logs == -HUGE_VAL) & (target == 0), 0, logs);
  Samples samples{-sum(logs * target, {axis}, true)};
  if (options.weight.defined()) {
    const Tensor weight = reshape_exactly(options.weight, class_vector_shape(x, axis));
    samples.weights = sum(target * weight, {axis}, true);
  }
  return samples;
}

Samples hard_samples(const Tensor& x, const Tensor& label, int64_t axis,
                     const CrossEntropyOptions& options) {
  const Shape column = with_length(x.shape(), axis, 1);
  Shape dropped = column;
  dropped.erase_at(axis);
  check(label.shape() == dropped || label.shape() == column, kName,
        "for an input of shape {} and axis {}, labels must have shape {} or {}, got {}", x.shape(),
        options.axis, dropped, column, label.shape());
  const int64_t ignore_index = options.ignore_index;
  const bool smoothed = options.label_smoothing > 0;
  Tensor labels = cast(label, kInt64);
  const auto classes = [&] {
    return apply(kCheckedLabels, {labels}, Dims{x.shape(axis), ignore_index});
  };

  Samples samples;
  if (smoothed) {
    labels = reshape_exactly(labels, column);
    samples = soft_samples(without_ignored(x, labels, axis, ignore_index),
                           cast(is_labelled(x, classes(), axis), x.dtype()), axis, options);
  } else if (options.use_softmax) {
    samples.losses = apply(kCrossEntropy, {x, labels}, CrossEntropyAttrs{axis, ignore_index});
  } else {
    const Tensor picked = take_along_axis(x, reshape_exactly(classes(), column), axis);
    const Tensor kept = without_ignored(picked, labels, axis, ignore_index);
    samples.losses = -log_probabilities(reshape_exactly(kept, labels.shape()), axis, false);
  }
  if (smoothed || !options.use_softmax) {
    samples.losses = where(labels == ignore_index, 0, samples.losses);
  }

  if (options.weight.defined()) {
    const Tensor weights = smoothed ? samples.weights : take(options.weight, classes());
    samples.weights = where(labels == ignore_index, 0, weights);
  } else if (ignore_index >= 0 && options.reduction == LossReduction::kMean) {
    samples.weights = cast(labels != ignore_index, x.dtype());
  }
  return samples;
}

TensorOrTuple softmax_with_cross_entropy(const Tensor& logits, const Tensor& label, bool soft_label,
                                         int64_t ignore_index, bool /*numeric_stable_mode*/,
                                         bool return_softmax, int64_t axis) {
  CrossEntropyOptions options{
      .reduction = LossReduction::kNone, .soft_label = soft_label, .axis = axis};
  if (!soft_label) options.ignore_index = ignore_index;
  Tensor loss = as_result(cross_entropy(logits, label, options));
  if (loss.ndim() < logits.ndim()) loss = loss.unsqueeze(axis);
  if (!return_softmax) return loss;
  return std::vector<Tensor>{std::move(loss), softmax(logits, axis)};
}

const Exports kExports{
    "nn.functional.loss",
    {
        {kName,
         +[](const Tensor& input, const Tensor& label, const Tensor& weight, int64_t ignore_index,
             std::string_view reduction, bool soft_label, int64_t axis, bool use_softmax,
             double label_smoothing) {
           return cross_entropy(input, label,
                                {weight, ignore_index, parse_reduction(reduction, kName),
                                 soft_label, axis, use_softmax, label_smoothing});
         },
         "input, label|target, weight=None, ignore_index=-100, reduction='mean', soft_label=False, "
         "axis|dim=-1, use_softmax=True, label_smoothing=0.0, name=None",
         kFunction,
         "The cross-entropy of logits, or without `use_softmax` of probabilities, along `axis`.\n\n"
         "`label` holds class numbers, in the shape of `input` with that axis dropped or of length "
         "1, or with `soft_label` a distribution in the shape of `input`. `label_smoothing` mixes "
         "that share of the uniform distribution into it. `weight` has one factor per class.\n\n"
         "A sample labelled `ignore_index` has no loss. A mean divides by the total weight of the "
         "other samples, except that without `weight` a negative `ignore_index` divides by the "
         "number of all samples, as in Paddle."},
        {"softmax_with_cross_entropy", &softmax_with_cross_entropy,
         "logits, label, soft_label=False, ignore_index=-100, numeric_stable_mode=True, "
         "return_softmax=False, axis=-1",
         kFunction,
         "The cross_entropy of each sample, with length 1 along `axis`.\n\n"
         "With `return_softmax`, the result is the pair of that and the softmax. `ignore_index` is "
         "for hard labels. The computation is stable in either `numeric_stable_mode`."},
        {"mse_loss",
         +[](const Tensor& input, const Tensor& label, std::string_view reduction) {
           return mse_loss(input, label, parse_reduction(reduction, "mse_loss"));
         },
         "input, label|target, reduction='mean', name=None", kFunction,
         "The squared difference, reduced by 'mean', 'sum' or 'none'. The operands broadcast."},
        {"dice_loss", &dice_loss, "input, label, epsilon=1e-05, name=None", kFunction,
         "The mean over samples of 1 - 2 * overlap / (total + epsilon).\n\n"
         "`input` holds probabilities along its last axis, where `label` has one class. The "
         "overlap "
         "sums the labels' probabilities, and the total sums all of them and counts the labels."},
    },
};

const Exports kCommonExports{
    "nn.functional.common",
    {
        {"label_smooth", &label_smooth, "label, prior_dist=None, epsilon=0.1, name=None", kFunction,
         "(1 - epsilon) * label + epsilon * prior_dist.\n\n"
         "The prior is a constant, and by default uniform along the last axis."},
    },
};

}  // namespace

Tensor cross_entropy(const Tensor& input, const Tensor& label, const CrossEntropyOptions& options) {
  return as_one_op(kCrossEntropy, input, label, [&](const Tensor& input, const Tensor& label) {
    check_type(is_floating(input.dtype()), kName, "needs a floating input, got {}", input.dtype());
    check_type(!is_complex(label.dtype()), kName, "needs real labels, got {}", label.dtype());
    check(input.ndim() > 0, kName, "the input must have an axis of classes, but it is 0-d");
    const int axis = normalize_axis(options.axis, input.ndim(), kName);
    const int64_t classes = input.shape(axis);
    check(classes > 0, kName, "the input of shape {} has no classes", input.shape());
    check(options.label_smoothing >= 0 && options.label_smoothing <= 1, kName,
          "label_smoothing must be between 0 and 1, got {}", options.label_smoothing);
    const Tensor& weight = options.weight;
    if (weight.defined()) {
      check(weight.shape() == Shape{classes}, kName,
            "the weight has shape {}, but there are {} classes", weight.shape(), classes);
      check_type(is_floating(weight.dtype()), kName, "needs a floating weight, got {}",
                 weight.dtype());
    }

    // With smoothing, Paddle goes by the labels' shape and not by soft_label.
    const bool soft = options.label_smoothing > 0
                          ? label.shape() == input.shape() && is_floating(label.dtype())
                          : options.soft_label;
    if (soft) {
      check(label.shape() == input.shape(), kName,
            "soft labels must have the input's shape {}, got {}", input.shape(), label.shape());
      check(options.ignore_index == CrossEntropyOptions().ignore_index, kName,
            "soft labels cannot be ignored, but ignore_index is {}", options.ignore_index);
    }
    // Counts and sums over a batch do not fit 16 bits.
    const Tensor x = is_half(input.dtype()) ? cast(input, kFloat32) : input;
    auto [losses, weights] = soft ? soft_samples(x, cast(label, x.dtype()), axis, options)
                                  : hard_samples(x, label, axis, options);
    if (weight.defined()) losses = losses * weights;
    if (options.reduction == LossReduction::kMean && weights.defined()) {
      const Tensor total = sum(cast(weights, losses.dtype()));
      losses = sum(losses) / where(total == 0, 1, total);
    } else {
      losses = reduce(losses, options.reduction);
    }
    return is_half(input.dtype()) ? cast(losses, input.dtype()) : losses;
  });
}

Tensor mse_loss(const Tensor& input, const Tensor& label, LossReduction reduction) {
  return fused_if_large(input, [&] { return reduce(square(input - label), reduction); });
}

const OpDef kDiceLoss = composite("dice_loss", {AmpClass::kFloat32AtO1});

Tensor dice_loss(const Tensor& input, const Tensor& label, double epsilon) {
  const auto body = [&](const Tensor& x) {
    const int last = x.ndim() - 1;
    check(last >= 1 && label.shape() == with_length(x.shape(), last, 1), kDiceLoss.name,
          "needs an input [N, ..., classes] and labels [N, ..., 1], got {} and {}", x.shape(),
          label.shape());
    const Tensor classes =
        checked_integers(label, CheckedOperand::kDiceLabels, 0, x.shape(last) - 1);
    const auto per_sample = [](const Tensor& y) { return sum(y.flatten(1), {1}); };
    const auto count = static_cast<double>(product(x.shape(), 1, last));
    return 1 -
           2 * (per_sample(take_along_axis(x, classes, last)) / (per_sample(x) + (count + epsilon)))
                   .mean();
  };
  return computed_wide(kDiceLoss, body, input);
}

const OpDef kLabelSmooth = fused_composite("label_smooth");

Tensor label_smooth(const Tensor& label, const Tensor& prior, double epsilon) {
  const auto body = [&](const Tensor& label, const Tensor& prior) {
    check(epsilon >= 0 && epsilon <= 1, kLabelSmooth.name,
          "epsilon must be between 0 and 1, got {}", epsilon);
    check(label.ndim() > 0, kLabelSmooth.name, "the labels must have an axis of classes");
    if (!prior.defined()) {
      return scale(label, 1 - epsilon, epsilon / static_cast<double>(label.shape(-1)));
    }
    return label * (1 - epsilon) + make_alias(prior).expand(label.shape()) * epsilon;
  };
  return computed_wide(kLabelSmooth, body, label, prior);
}

}  // namespace oarlock
