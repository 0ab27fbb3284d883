// Differentiable collectives, and layers whose weights are split between ranks.
#pragma once

#include <cstdint>

#include "oarlock/distributed/group.h"
#include "oarlock/tensor.h"

namespace oarlock::distributed {

// These differentiate the sum of all ranks' losses. Parts are joined and split along `axis`.
Tensor sum_over_ranks(const Tensor& x, const Group& group = {});
Tensor concat_over_ranks(const Tensor& x, int64_t axis = 0, const Group& group = {});
Tensor sum_and_split(const Tensor& x, int64_t axis = 0, const Group& group = {});
// Part j of rank i becomes part i of rank j.
Tensor exchange_parts(const Tensor& x, int64_t axis = 0, const Group& group = {});

// The rest is for ranks that compute one loss together, and each hold all of it. A tensor is then
// *shared*, the same on every rank, or *private*.

// Shared to private: `x` itself, whose gradient is summed over the ranks.
Tensor to_private(const Tensor& x, const Group& group = {});
// Private to shared: the sum over the ranks.
Tensor sum_to_shared(const Tensor& x, const Group& group = {});
// Shared to private: this rank's part.
Tensor split_to_private(const Tensor& x, int64_t axis = -1, const Group& group = {});
// Private to shared: all parts.
Tensor concat_to_shared(const Tensor& x, int64_t axis = -1, const Group& group = {});

// Says that a parameter is this rank's part of a larger one. Clipping by the global norm and
// GradScaler then look at all parts.
void mark_as_shard(const Tensor& parameter, const Group& group = {});
bool is_shard(const Tensor& parameter);

// x @ weight + bias, where this rank holds a run of the columns of both.
Tensor column_parallel_linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                              bool gather_output = true, const Group& group = {});
// The same, where it holds a run of the weight's rows, and all of the bias. With
// `input_is_parallel`, `x` has only the matching columns.
Tensor row_parallel_linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                           bool input_is_parallel = false, const Group& group = {});
// An embedding of which each rank holds an equally long run of rows.
Tensor vocab_parallel_embedding(const Tensor& ids, const Tensor& weight, const Group& group = {});
// Each sample's softmax cross-entropy, in a last axis of length 1. Each rank holds an equally long
// run of the classes, in the last axis of `logits`. It communicates on the compute stream.
Tensor parallel_cross_entropy(const Tensor& logits, const Tensor& label,
                              int64_t ignore_index = -100, const Group& group = {});

}  // namespace oarlock::distributed
