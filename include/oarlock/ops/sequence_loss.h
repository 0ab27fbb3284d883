// Losses that sum over all alignments of a label sequence with a longer input. Labels and lengths
// are integers, and whatever lies past a sample's lengths is padding.
#pragma once

#include "oarlock/ops/loss.h"

namespace oarlock {

struct CtcOptions {
  int64_t blank = 0;
  // A mean first divides each loss by its number of labels, or by 1 if there are none.
  LossReduction reduction = LossReduction::kMean;
  bool norm_by_times = false;  // Divides a sample's gradient, but not its loss, by its length.
  bool zero_infinity = false;  // An infinite loss counts as zero.
};

// Connectionist temporal classification, of logits [time, batch, classes] and labels
// [batch, most labels]. As in Paddle, an input that is too short for its labels has no loss.
Tensor ctc_loss(const Tensor& logits, const Tensor& labels, const Tensor& input_lengths,
                const Tensor& label_lengths, const CtcOptions& options = {});

struct RnntOptions {
  int64_t blank = 0;
  // FastEmit: the gradient of the labels' log-probabilities grows by this share.
  double fastemit_lambda = 0.001;
  LossReduction reduction = LossReduction::kMean;
};

// The loss of a transducer, from log-probabilities [batch, time, most labels + 1, classes].
Tensor rnnt_loss(const Tensor& log_probs, const Tensor& labels, const Tensor& input_lengths,
                 const Tensor& label_lengths, const RnntOptions& options = {});

}  // namespace oarlock
