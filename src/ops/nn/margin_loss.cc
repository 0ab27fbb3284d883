#include "oarlock/ops/margin_loss.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/rectifiers.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/similarity.h"
#include "oarlock/ops/softmax.h"
#include "ops/nn/loss_reduction.h"
#include "ops/nn/range_check.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

using enum CheckedOperand;

constexpr AmpTraits kWide{AmpClass::kFloat32AtO1};
const OpDef kMarginRanking = fused_composite("margin_ranking_loss", kWide);
const OpDef kHingeEmbedding = fused_composite("hinge_embedding_loss", kWide);
const OpDef kCosineEmbedding = composite("cosine_embedding_loss", kWide);
const OpDef kSoftMargin = fused_composite("soft_margin_loss", kWide);
const OpDef kTripletMargin = composite("triplet_margin_loss", kWide);
const OpDef kMultiMargin = composite("multi_margin_loss", kWide);
const OpDef kMultiLabelMargin = composite("multi_label_margin_loss", kWide);
const OpDef kMultiLabelSoftMargin = fused_composite("multi_label_soft_margin_loss", kWide);
const OpDef kNpair = composite("npair_loss", kWide);
const OpDef kMarginCrossEntropy = composite("margin_cross_entropy", kWide);

void check_scores(const Tensor& x, const OpDef& op) {
  check(x.ndim() == 2 && x.shape(1) > 0, op.name, "the input must be [samples, classes], got {}",
        x.shape());
}

// A column with the class of each row of `scores`.
Tensor class_column(const Tensor& scores, const Tensor& label, CheckedOperand role,
                    const OpDef& op) {
  check_scores(scores, op);
  const Tensor classes = one_for_each(label, scores.shape(0), "label", op.name);
  return checked_integers(classes, role, 0, scores.shape(1) - 1).unsqueeze(1);
}

Tensor all_classes(const Tensor& scores) { return arange(scores.shape(1)).to(scores.place()); }

// Any label but 1 and -1 has no loss.
Tensor by_sign(const Tensor& label, const Tensor& if_similar, const Tensor& if_not) {
  return where(label == 1, if_similar, where(label == -1, if_not, 0));
}

TensorOrTuple margin_cross_entropy(const Tensor& cosines, const Tensor& label, double factor,
                                   double angle, double offset, double scale, bool return_softmax,
                                   std::optional<std::string_view> reduction) {
  const LossReduction how = parse_reduction(reduction.value_or("none"), kMarginCrossEntropy.name);
  return as_one_op(kMarginCrossEntropy, cosines, [&](const Tensor& cosines) -> TensorOrTuple {
    const Tensor logits = margin_logits(wide_floats(cosines, kMarginCrossEntropy.name), label,
                                        {factor, angle, offset, scale});
    const Tensor column = reshape_exactly(label, {logits.shape(0), 1});
    Tensor loss = cast(cross_entropy(logits, column, {.reduction = how}), cosines.dtype());
    if (!return_softmax) return loss;
    return std::vector<Tensor>{std::move(loss), cast(softmax(logits), cosines.dtype())};
  });
}

const Exports kExports{
    "nn.functional.loss",
    {
        {"margin_ranking_loss",
         +[](const Tensor& input, const Tensor& other, const Tensor& label, double margin,
             std::string_view reduction) {
           return margin_ranking_loss(input, other, label, margin, parse_reduction(reduction, {}));
         },
         "input, other, label|target, margin=0.0, reduction='mean', name=None", kFunction,
         "max(margin - label * (input - other), 0). The operands broadcast."},
        {"hinge_embedding_loss",
         +[](const Tensor& input, const Tensor& label, double margin, std::string_view reduction) {
           return hinge_embedding_loss(input, label, margin, parse_reduction(reduction, {}));
         },
         "input, label|target, margin=1.0, reduction='mean', name=None", kFunction,
         "`input` where the label is 1, and max(margin - input, 0) where it is -1."},
        {"cosine_embedding_loss",
         +[](const Tensor& first, const Tensor& second, const Tensor& label, double margin,
             std::string_view reduction) {
           return cosine_embedding_loss(first, second, label, margin,
                                        parse_reduction(reduction, {}));
         },
         "input1, input2, label|target, margin=0, reduction='mean', name=None", kFunction,
         "1 - c where the label is 1, and max(c - margin, 0) where it is -1.\n\n"
         "c is the cosine of the angle between two rows."},
        {"soft_margin_loss",
         +[](const Tensor& input, const Tensor& label, std::string_view reduction) {
           return soft_margin_loss(input, label, parse_reduction(reduction, {}));
         },
         "input, label|target, reduction='mean', name=None", kFunction,
         "log(1 + exp(-label * input)), without overflow."},
        {"triplet_margin_loss",
         +[](const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
             double p, double epsilon, bool swap, std::string_view reduction) {
           return triplet_margin_loss(anchor, positive, negative,
                                      {margin, p, epsilon, swap, parse_reduction(reduction, {})});
         },
         "input|anchor, positive, negative, margin=1.0, p=2, epsilon|eps=1e-06, swap=False, "
         "reduction='mean', name=None",
         kFunction,
         "max(d(input, positive) - d(input, negative) + margin, 0), for `pairwise_distance` d.\n\n"
         "With `swap`, d(positive, negative) replaces the second distance where it is less."},
        {"multi_margin_loss",
         +[](const Tensor& input, const Tensor& label, double p, double margin,
             const Tensor& weight, std::string_view reduction) {
           return multi_margin_loss(input, label, p, margin, weight,
                                    parse_reduction(reduction, {}));
         },
         "input, label|target, p=1, margin=1.0, weight=None, reduction='mean', name=None",
         kFunction,
         "The hinge loss of scores [samples, classes].\n\n"
         "It sums weight[label] * max(margin - input[label] + input[c], 0) ** p over the other "
         "classes c, and divides by the number of all."},
        {"multi_label_margin_loss",
         +[](const Tensor& input, const Tensor& label, std::string_view reduction) {
           return multi_label_margin_loss(input, label, parse_reduction(reduction, {}));
         },
         "input, label|target, reduction='mean', name=None", kFunction,
         "The hinge loss of samples with several classes each.\n\n"
         "A row of `label` lists them, up to its first -1. The loss sums "
         "max(1 - input[y] + input[c], 0) over those classes y and the others c, and divides by "
         "the number of all."},
        {"multi_label_soft_margin_loss",
         +[](const Tensor& input, const Tensor& label, const Tensor& weight,
             std::string_view reduction) {
           return multi_label_soft_margin_loss(input, label, weight,
                                               parse_reduction(reduction, {}));
         },
         "input, label|target, weight=None, reduction='mean', name=None", kFunction,
         "The mean along the last axis of `weight` times the binary cross-entropy of logits."},
        {"npair_loss", &npair_loss, "anchor, positive, labels, l2_reg=0.002", kFunction,
         "The cross-entropy of anchor @ positive.T against the samples of the same label.\n\n"
         "To that it adds l2_reg / 4 times the mean squared length of the rows of each operand."},
    },
};

const Exports kInternalExports{
    {"margin_cross_entropy", &margin_cross_entropy,
     "logits, label, margin1, margin2, margin3, scale, return_softmax, reduction=None", kInternal,
     "nn.functional.margin_cross_entropy, with all classes in this process."},
};

}  // namespace

Tensor margin_ranking_loss(const Tensor& input, const Tensor& other, const Tensor& label,
                           double margin, LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& other, const Tensor& label) {
    return reduce(relu((other - input) * cast(label, input.dtype()) + margin), reduction);
  };
  return computed_wide(kMarginRanking, body, input, other, label);
}

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& label, double margin,
                            LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& label) {
    return reduce(by_sign(label, input, relu(margin - input)), reduction);
  };
  return computed_wide(kHingeEmbedding, body, input, label);
}

Tensor cosine_embedding_loss(const Tensor& first, const Tensor& second, const Tensor& label,
                             double margin, LossReduction reduction) {
  const auto body = [&](const Tensor& x, const Tensor& y, const Tensor& label) {
    check(x.ndim() == y.ndim() && (x.ndim() == 1 || x.ndim() == 2) && label.ndim() == 1,
          kCosineEmbedding.name,
          "needs two vectors or two matrices, and a vector of labels, got {}, {} and {}", x.shape(),
          y.shape(), label.shape());
    constexpr double kEpsilon = 1e-11;  // Paddle's.
    const auto inverse_length = [](const Tensor& v) {
      return rsqrt(square(v).sum({-1}) + kEpsilon);
    };
    const Tensor cosine = (x * y).sum({-1}) * inverse_length(x) * inverse_length(y);
    return reduce(by_sign(label, 1 - cosine, relu(cosine - margin)), reduction);
  };
  return computed_wide(kCosineEmbedding, body, first, second, label);
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& label, LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& label) {
    check_same_shape(input, label, kSoftMargin.name);
    return reduce(-log_sigmoid(input * cast(label, input.dtype())), reduction);
  };
  return computed_wide(kSoftMargin, body, input, label);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletOptions& options) {
  const auto body = [&](const Tensor& anchor, const Tensor& positive, const Tensor& negative) {
    check(options.margin >= 0, kTripletMargin.name, "margin must not be negative, got {}",
          options.margin);
    check_same_shape(anchor, positive, kTripletMargin.name);
    check_same_shape(anchor, negative, kTripletMargin.name);
    const auto distance = [&](const Tensor& x, const Tensor& y) {
      return pairwise_distance(x, y, options.p, options.epsilon);
    };
    Tensor far = distance(anchor, negative);
    if (options.swap) far = minimum(far, distance(positive, negative));
    return reduce(relu(distance(anchor, positive) - far + options.margin), options.reduction);
  };
  return computed_wide(kTripletMargin, body, anchor, positive, negative);
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& label, double p, double margin,
                         const Tensor& weight, LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& weight) {
    const Tensor classes = class_column(input, label, kMultiMarginLabels, kMultiMargin);
    const Tensor misses = relu(input + (margin - take_along_axis(input, classes, 1)));
    Tensor losses =
        where(all_classes(input) == classes, 0, p == 1 ? misses : pow(misses, p)).mean({1});
    if (weight.defined()) {
      check(weight.shape() == Shape{input.shape(1)}, kMultiMargin.name,
            "the weight has shape {}, but there are {} classes", weight.shape(), input.shape(1));
      losses = losses * take(weight, classes.squeeze({1}));
    }
    return reduce(losses, reduction);
  };
  return computed_wide(kMultiMargin, body, input, weight);
}

Tensor multi_label_margin_loss(const Tensor& input, const Tensor& label, LossReduction reduction) {
  const auto body = [&](const Tensor& input) {
    check_scores(input, kMultiLabelMargin);
    check_same_shape(input, label, kMultiLabelMargin.name);
    const Tensor listed = checked_integers(label, kMultiLabelMarginLabels, -1, input.shape(1) - 1);
    const Tensor counts = cumsum(cast(listed < 0, kInt64), 1) == 0;
    const Tensor classes = maximum(listed, 0);
    const Tensor samples = arange(input.shape(0)).to(input.place()).unsqueeze(1);
    const Tensor coordinates = stack({samples.expand(classes.shape()), classes}, 2);
    const Tensor is_other =
        scatter_nd_add(zeros_like(classes), coordinates, cast(counts, kInt64)) == 0;
    // A row for each label of each sample, against all classes.
    const Tensor owners = masked_select(samples.expand(classes.shape()), counts);
    const Tensor own = masked_select(take_along_axis(input, classes, 1), counts);
    const Tensor misses = relu(index_select(input, owners, 0) + (1 - own).unsqueeze(1));
    const Tensor of_labels = where(index_select(is_other, owners, 0), misses, 0).sum({1});
    const Tensor none = zeros({input.shape(0)}, input.dtype()).to(input.place());
    const Tensor sums = index_add(none, owners, 0, of_labels);
    return reduce(sums / input.shape(1), reduction);
  };
  return computed_wide(kMultiLabelMargin, body, input);
}

Tensor multi_label_soft_margin_loss(const Tensor& input, const Tensor& label, const Tensor& weight,
                                    LossReduction reduction) {
  const auto body = [&](const Tensor& input, const Tensor& label, const Tensor& weight) {
    check_same_shape(input, label, kMultiLabelSoftMargin.name);
    const Tensor y = cast(label, input.dtype());
    const Tensor losses = (y - 1) * log_sigmoid(-input) - y * log_sigmoid(input);
    return reduce((weight.defined() ? losses * weight : losses).mean({-1}), reduction);
  };
  return computed_wide(kMultiLabelSoftMargin, body, input, label, weight);
}

Tensor npair_loss(const Tensor& anchor, const Tensor& positive, const Tensor& labels,
                  double l2_reg) {
  const auto body = [&](const Tensor& anchor, const Tensor& positive, const Tensor& labels) {
    check(anchor.ndim() == 2 && anchor.numel() > 0, kNpair.name,
          "the anchors must be a matrix with elements, got {}", anchor.shape());
    check_same_shape(anchor, positive, kNpair.name);
    const Tensor classes = one_for_each(labels, anchor.shape(0), "labels", kNpair.name);
    const Tensor is_alike = cast(classes.unsqueeze(1) == classes, anchor.dtype());
    const Tensor entropy = cross_entropy(matmul(anchor, positive, false, true),
                                         is_alike / is_alike.sum({1}, true), {.soft_label = true});
    return entropy + (square(anchor) + square(positive)).sum({1}).mean() * (l2_reg / 4);
  };
  return computed_wide(kNpair, body, anchor, positive, labels);
}

Tensor margin_logits(const Tensor& cosines, const Tensor& label, const AngularMargin& margin) {
  const auto body = [&](const Tensor& cosines) {
    const Tensor classes =
        class_column(cosines, label, kMarginCrossEntropyLabels, kMarginCrossEntropy);
    Tensor own = take_along_axis(cosines, classes, 1);
    if (margin.factor != 1 || margin.angle != 0) {
      // A cosine of normalised vectors may be rounded to just outside the domain.
      own = cos(acos(hardtanh(own)) * margin.factor + margin.angle);
    }
    return where(all_classes(cosines) == classes, own - margin.offset, cosines) * margin.scale;
  };
  return computed_wide(kMarginCrossEntropy, body, cosines);
}

}  // namespace oarlock
