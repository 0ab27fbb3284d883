// Choosing among tensors, shards and combinations.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// Row i of the result is row i of inputs[index[i]].
Tensor multiplex(const std::vector<Tensor>& inputs, const Tensor& index);
// Each id's position in one of `shards` equal runs of [0, count), or `ignore_value` outside it.
Tensor shard_index(const Tensor& ids, int64_t count, int64_t shards, int64_t shard,
                   int64_t ignore_value = -1);
// A row for each way to take one element of every vector. A single vector stays one.
Tensor cartesian_prod(const std::vector<Tensor>& vectors);
// A row for each way to take `length` elements of a vector, in their order.
Tensor combinations(const Tensor& x, int64_t length = 2, bool with_replacement = false);

}  // namespace oarlock
