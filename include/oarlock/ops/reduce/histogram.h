// Histograms. A bin holds its lower edge, and the last one its upper edge too.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

struct HistogramOptions {
  int64_t bins = 100;
  // The range, outside which nothing counts. If they are equal, it is that of the elements.
  double min = 0;
  double max = 0;
  Tensor weight = {};    // What each element counts for. It gets no gradient.
  bool density = false;  // Scales the result to an integral of 1.
};
// Of all elements, in bins of one width. Counts are int64, and weights and densities float32.
Tensor histogram(const Tensor& x, const HistogramOptions& options = {});
// bins + 1 edges, in float32. If `min` and `max` are both 0, the range is that of the elements.
Tensor histogram_bin_edges(const Tensor& x, int64_t bins = 100, double min = 0, double max = 0);

// Of points whose coordinates lie along the last axis of `x`, with ascending edges for each
// coordinate. The result has the dtype of `x`, and only `weights` get a gradient.
Tensor histogramdd(const Tensor& x, const std::vector<Tensor>& edges, bool density = false,
                   const Tensor& weights = {});
// Edges for bins of one width. `ranges` has two ends for each coordinate, by default the points'.
std::vector<Tensor> histogramdd_edges(const Tensor& x, const Dims& bins,
                                      const std::vector<double>& ranges = {});

}  // namespace oarlock
