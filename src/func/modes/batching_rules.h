// How one call of an op runs on whole batches: by a rule of its own, by the op's traits, or else in
// a loop over the samples.
#pragma once

#include "op/op.h"

namespace oarlock {

struct BatchedCall {
  // Input i along a leading axis, whether it is batched or not.
  Tensor batch(int i) const;
  bool batches_only(ValueSet set) const;

  const OpCall& sample;  // As the function made it. If the op can infer, it has its outputs.
  int64_t size;
  Tensors inputs = {};  // Those that are batched have a leading axis.
  SmallVector<bool, 8> is_batched = {};
  bool draws_for_each = false;  // The op is random, and each sample gets numbers of its own.
};

// The results, each along a leading axis.
Tensors run_batched(const BatchedCall& call);
// The same without the loop: empty if only that would do.
Tensors apply_batching_rule(const BatchedCall& call);

// For an op in whose `samples` axis 0 counts independent samples. Empty if others are batched.
Tensors by_merging_samples(const BatchedCall& call, ValueSet samples);

Shape with_leading(int64_t size, Shape shape);
// A view with a leading axis.
Tensor repeated(const Tensor& x, int64_t count);
// Adds axes after the leading one, so that the samples broadcast with tensors of that rank.
Tensor with_sample_rank(const Tensor& batch, int rank);

}  // namespace oarlock
