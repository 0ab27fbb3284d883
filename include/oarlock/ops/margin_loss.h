// Losses that want scores or distances to differ by a margin.
#pragma once

#include "oarlock/ops/loss.h"

namespace oarlock {

// max(margin - label * (input - other), 0). The operands broadcast.
Tensor margin_ranking_loss(const Tensor& input, const Tensor& other, const Tensor& label,
                           double margin = 0, LossReduction reduction = LossReduction::kMean);
// `input` where the label is 1, and max(margin - input, 0) where it is -1.
Tensor hinge_embedding_loss(const Tensor& input, const Tensor& label, double margin = 1,
                            LossReduction reduction = LossReduction::kMean);
// For the cosine c of each pair of rows: 1 - c where the label is 1, max(c - margin, 0) where -1.
Tensor cosine_embedding_loss(const Tensor& first, const Tensor& second, const Tensor& label,
                             double margin = 0, LossReduction reduction = LossReduction::kMean);
// log(1 + exp(-label * input))
Tensor soft_margin_loss(const Tensor& input, const Tensor& label,
                        LossReduction reduction = LossReduction::kMean);

struct TripletOptions {
  double margin = 1;
  double p = 2;  // With `epsilon`, as in pairwise_distance.
  double epsilon = 1e-6;
  bool swap = false;  // The negative's distance from the positive counts, if it is less.
  LossReduction reduction = LossReduction::kMean;
};
// max(distance to the positive - distance to the negative + margin, 0)
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletOptions& options = {});

// The next three take scores [N, C], and a sample's loss is a sum that is divided by C.

// weight[label] * max(margin - input[label] + input[c], 0)^p, over the other classes c.
Tensor multi_margin_loss(const Tensor& input, const Tensor& label, double p = 1, double margin = 1,
                         const Tensor& weight = {}, LossReduction reduction = LossReduction::kMean);
// max(1 - input[y] + input[c], 0), over the classes y in a row of `label` before its first -1, and
// the other classes c.
Tensor multi_label_margin_loss(const Tensor& input, const Tensor& label,
                               LossReduction reduction = LossReduction::kMean);
// weight * the binary cross-entropy of each logit.
Tensor multi_label_soft_margin_loss(const Tensor& input, const Tensor& label,
                                    const Tensor& weight = {},
                                    LossReduction reduction = LossReduction::kMean);

// The cross-entropy of anchor @ positive^T against the samples of the same label, plus l2_reg / 4
// times the mean squared lengths of both.
Tensor npair_loss(const Tensor& anchor, const Tensor& positive, const Tensor& labels,
                  double l2_reg = 0.002);

// ArcFace and its kin: the label's cos(t) becomes cos(factor * t + angle) - offset.
struct AngularMargin {
  double factor = 1;
  double angle = 0.5;
  double offset = 0;
  double scale = 64;  // Of all cosines, afterwards.
};
// The logits for cross_entropy, from cosines [N, C] and a class for each sample.
Tensor margin_logits(const Tensor& cosines, const Tensor& label, const AngularMargin& margin = {});

}  // namespace oarlock
