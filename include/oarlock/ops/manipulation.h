#pragma once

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
// `count` equal pieces.
std::vector<Tensor> split(const Tensor& x, int64_t count, int64_t axis = 0);
// Pieces of the given lengths, one of which may be -1.
std::vector<Tensor> split_sections(const Tensor& x, const Dims& sections, int64_t axis = 0);
std::vector<Tensor> unbind(const Tensor& x, int64_t axis = 0);

// These copy.

Tensor concat(const std::vector<Tensor>& tensors, int64_t axis = 0);
Tensor stack(const std::vector<Tensor>& tensors, int64_t axis = 0);
Tensor tile(const Tensor& x, const Dims& repeats);
Tensor flip(const Tensor& x, const Dims& axes);
// Adds before[i] and after[i] elements of `value` to the two ends of each axis i.
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Scalar& value = 0);

}  // namespace oarlock
