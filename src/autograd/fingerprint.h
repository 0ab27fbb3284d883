// Telling whether a tensor has the values that another had, without keeping those.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// A few random projections of a tensor. A hash would be simpler, but kernels may round differently
// from call to call, as under autotuning.
struct Fingerprint {
  Tensor projections;  // Undefined if none could be taken.
  double tolerance = 0;
  bool skips_masked = false;

  // Reads both, and so waits for their device.
  bool matches(const Fingerprint& other) const;
};

class Fingerprinter {
 public:
  Fingerprint take(const Tensor& x);
  // For comparison with `first`, which is of a tensor with the same shape and dtype.
  Fingerprint take_like(const Tensor& x, const Fingerprint& first);

 private:
  Tensor project(const Tensor& x, bool skips_masked);
  const Tensor& weights_for(const Tensor& values);

  std::vector<Tensor> weights_;  // One for each place and dtype so far.
};

}  // namespace oarlock
