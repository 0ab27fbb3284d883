// Cutting tensors into views, and joining them into a copy.
#pragma once

#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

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
// As unbind, but copies. `count`, if given, must be the length of the axis.
std::vector<Tensor> unstack(const Tensor& x, int64_t axis = 0, std::optional<int64_t> count = {});

Tensor concat(const std::vector<Tensor>& tensors, int64_t axis = 0);
Tensor stack(const std::vector<Tensor>& tensors, int64_t axis = 0);
// Joins along axis 1, or vectors end to end.
Tensor hstack(const std::vector<Tensor>& tensors);
// Joins along axis 0, with vectors as rows.
Tensor vstack(const std::vector<Tensor>& tensors);

}  // namespace oarlock
