// Copies with the elements repeated or in another order.
#pragma once

#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor tile(const Tensor& x, const Dims& repeats);
Tensor flip(const Tensor& x, const Dims& axes);
// `repeats` is a count, or a vector with one for each slice. Without an axis, `x` is flattened.
Tensor repeat_interleave(const Tensor& x, const Operand& repeats, std::optional<int64_t> axis = {});
// Without axes, one shift applies to the elements in row-major order.
Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes = {});
// Quarter turns, from the first axis towards the second.
Tensor rot90(const Tensor& x, int64_t turns = 1, const Dims& axes = {0, 1});
// Vector i runs along axis i of the grid; `cartesian` exchanges the first two axes.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, bool cartesian = false);

}  // namespace oarlock
