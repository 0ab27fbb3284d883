#pragma once

#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// These return views: a write to the result is a write to `x`.

// One size may be -1, and 0 copies that axis of `x`. Copies only if the strides allow no view.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor flatten(const Tensor& x, int64_t start_axis = 0, int64_t stop_axis = -1);
Tensor squeeze(const Tensor& x, const Dims& axes = {});
Tensor unsqueeze(const Tensor& x, const Dims& axes);
Tensor transpose(const Tensor& x, const Dims& perm);
Tensor swapaxes(const Tensor& x, int64_t first, int64_t second);
Tensor moveaxis(const Tensor& x, int64_t source, int64_t destination);
// -1 keeps an axis. The result cannot be written to.
Tensor expand(const Tensor& x, const Shape& shape);
// `length` elements along `axis`, from `start`.
Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length);
// Python's start:end and start:end:step, on each of `axes`.
Tensor slice(const Tensor& x, const Dims& axes, const Dims& starts, const Dims& ends);
Tensor strided_slice(const Tensor& x, const Dims& axes, const Dims& starts, const Dims& ends,
                     const Dims& steps);
// `count` equal pieces.
std::vector<Tensor> split(const Tensor& x, int64_t count, int64_t axis = 0);
// Pieces of the given lengths, one of which may be -1.
std::vector<Tensor> split_sections(const Tensor& x, const Dims& sections, int64_t axis = 0);
std::vector<Tensor> unbind(const Tensor& x, int64_t axis = 0);
// Between complex numbers and a last axis of their two parts. as_complex copies only if the parts
// do not lie as a complex number's do.
Tensor as_complex(const Tensor& x);
Tensor as_real(const Tensor& x);
// The same bytes as another dtype, to which the last axis adapts; `x` itself if it has that one.
Tensor bit_cast(const Tensor& x, DType dtype);

// These copy.

Tensor concat(const std::vector<Tensor>& tensors, int64_t axis = 0);
Tensor stack(const std::vector<Tensor>& tensors, int64_t axis = 0);
Tensor tile(const Tensor& x, const Dims& repeats);
Tensor flip(const Tensor& x, const Dims& axes);
// Adds before[i] and after[i] elements of `value` to the two ends of each axis i.
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Scalar& value = 0);
// `repeats` is a count, or a vector with one for each slice. Without an axis, `x` is flattened.
Tensor repeat_interleave(const Tensor& x, const Operand& repeats, std::optional<int64_t> axis = {});
// Without axes, one shift applies to the elements in row-major order.
Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes = {});
// Quarter turns, from the first axis towards the second.
Tensor rot90(const Tensor& x, int64_t turns = 1, const Dims& axes = {0, 1});
// Vector i runs along axis i of the grid; `cartesian` exchanges the first two axes.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, bool cartesian = false);

}  // namespace oarlock
