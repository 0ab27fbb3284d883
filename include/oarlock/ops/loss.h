#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// How the losses of the samples are combined.
enum class LossReduction : uint8_t { kMean, kSum, kNone };

struct CrossEntropyOptions {
  Tensor weight = {};  // One factor per class. A mean divides by the weights' sum.
  // A sample with this label has no loss. As in Paddle, a mean without `weight` still counts it
  // if this is negative.
  int64_t ignore_index = -100;
  LossReduction reduction = LossReduction::kMean;
  bool soft_label = false;  // `label` has the shape of `input`, and holds probabilities.
  int64_t axis = -1;        // The axis of the classes.
  bool use_softmax = true;  // False if `input` holds probabilities instead of logits.
  double label_smoothing = 0;
};

// Hard labels are integers, in the shape of `input` with the class axis dropped or of length 1.
Tensor cross_entropy(const Tensor& input, const Tensor& label,
                     const CrossEntropyOptions& options = {});
Tensor mse_loss(const Tensor& input, const Tensor& label,
                LossReduction reduction = LossReduction::kMean);

// The mean over samples of 1 - 2 * overlap / (total + epsilon). `input` holds probabilities along
// its last axis, where `label` has one class.
Tensor dice_loss(const Tensor& input, const Tensor& label, double epsilon = 1e-5);

// (1 - epsilon) * label + epsilon * prior. The prior is a constant, and by default uniform along
// the last axis.
Tensor label_smooth(const Tensor& label, const Tensor& prior = {}, double epsilon = 0.1);

}  // namespace oarlock
