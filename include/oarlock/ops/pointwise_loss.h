// Losses that compare each prediction with its own label. As in Paddle, labels get a gradient only
// from l1_loss, square_error_cost, smooth_l1_loss and the Poisson and Gaussian losses.
#pragma once

#include "oarlock/ops/loss.h"

namespace oarlock {

// The operands broadcast.
Tensor l1_loss(const Tensor& input, const Tensor& label,
               LossReduction reduction = LossReduction::kMean);
// (input - label)^2, with no reduction.
Tensor square_error_cost(const Tensor& input, const Tensor& label);
// d^2 / 2 for distances d up to `delta`, then linear. Unless `is_huber`, it is divided by `delta`.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& label,
                      LossReduction reduction = LossReduction::kMean, double delta = 1,
                      bool is_huber = true);
// `input` holds probabilities, whose logarithms count as -100 at least.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& label, const Tensor& weight = {},
                            LossReduction reduction = LossReduction::kMean);
// `pos_weight` scales the loss of the positive class. A label of -100 has no loss.
Tensor binary_cross_entropy_with_logits(const Tensor& logit, const Tensor& label,
                                        const Tensor& weight = {},
                                        LossReduction reduction = LossReduction::kMean,
                                        const Tensor& pos_weight = {});
// -label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon), with no reduction.
Tensor log_loss(const Tensor& input, const Tensor& label, double epsilon = 1e-4);
// The binary cross-entropy of logits, times the wrong class's probability to the power `gamma`.
// `alpha` weighs the positive class, and `normalizer`, if given, divides the losses.
Tensor sigmoid_focal_loss(const Tensor& logit, const Tensor& label, const Tensor& normalizer = {},
                          double alpha = 0.25, double gamma = 2,
                          LossReduction reduction = LossReduction::kSum);
// label * (log(label) - input), where `input` holds log-probabilities, and with `log_target` so
// does `label`.
Tensor kl_div(const Tensor& input, const Tensor& label,
              LossReduction reduction = LossReduction::kMean, bool log_target = false);
// `input` is [N, C, ...] and holds log-probabilities; `label` is [N, ...], and `weight` [C].
Tensor nll_loss(const Tensor& input, const Tensor& label, const Tensor& weight = {},
                int64_t ignore_index = -100, LossReduction reduction = LossReduction::kMean);

struct PoissonOptions {
  bool log_input = true;  // `input` is the logarithm of the rate, and not the rate.
  bool full = false;      // Adds Stirling's approximation of log(label!), for labels above 1.
  double epsilon = 1e-8;  // Added to a rate before its logarithm is taken.
  LossReduction reduction = LossReduction::kMean;
};
// rate - label * log(rate)
Tensor poisson_nll_loss(const Tensor& input, const Tensor& label,
                        const PoissonOptions& options = {});

// (log(v) + (input - label)^2 / v) / 2, for v = max(variance, epsilon), and with `full` plus
// log(2 pi) / 2. The variance may lack the last axis of `input`, or have length 1 there.
Tensor gaussian_nll_loss(const Tensor& input, const Tensor& label, const Tensor& variance,
                         bool full = false, double epsilon = 1e-6,
                         LossReduction reduction = LossReduction::kMean);

}  // namespace oarlock
