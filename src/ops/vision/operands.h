// How the ops of this folder check and convert their operands.
#pragma once

#include <algorithm>

#include "ops/autocast/one_op.h"
#include "ops/floating.h"

namespace oarlock {

inline constexpr int64_t kAnySize = -1;

// `spelled` is the wanted shape in words, such as "[boxes, 4]".
inline void check_shape(const Tensor& x, std::string_view op, std::string_view name,
                        const Shape& wanted, std::string_view spelled) {
  bool fits = x.ndim() == wanted.size();
  for (int axis = 0; fits && axis < x.ndim(); ++axis) {
    fits = wanted[axis] == kAnySize || wanted[axis] == x.shape()[axis];
  }
  check(fits, op, "{} has the shape {}, but must be {}, here {}", name, x.shape(), spelled, wanted);
}

// Kernels count the pixels of an image [N, C, ...] in 32 bits.
inline void check_pixel_count(const Tensor& x, std::string_view op) {
  int64_t pixels = 1;
  for (int axis = 2; axis < x.ndim(); ++axis) {
    pixels = checked_multiply(pixels, std::max<int64_t>(x.shape()[axis], 1), op);
  }
  check(pixels <= INT32_MAX, op, "x {} has over {} pixels in an image", x.shape(), INT32_MAX);
}

inline void check_same_dtype(const Tensor& x, std::string_view op, std::string_view name,
                             const Tensor& model) {
  check_floating(model, op);
  check(x.dtype() == model.dtype(), op, "{} is {}, but the other operands are {}", name, x.dtype(),
        model.dtype());
}

// Coordinates may stay in float32 beside 16-bit values, since kernels widen those.
inline void check_same_precision(const Tensor& x, std::string_view op, std::string_view name,
                                 const Tensor& model) {
  const auto is_narrow = [](DType dtype) { return is_half(dtype) || dtype == kFloat32; };
  if (!is_narrow(x.dtype()) || !is_narrow(model.dtype())) check_same_dtype(x, op, name, model);
}

inline Tensor as_integers(const Tensor& x, std::string_view op, std::string_view name) {
  check_type(x.dtype() == kInt32 || x.dtype() == kInt64, op, "{} must be int32 or int64, got {}",
             name, x.dtype());
  return x.astype(kInt64);
}

// As apply_all. Autocast itself passes over ops that have no gradient.
inline Tensors apply_with_casts(const OpDef& op, const std::vector<Tensor>& operands, Attrs attrs) {
  return as_one_op(op, operands, [&](const std::vector<Tensor>& cast) {
    return apply_all(op, TensorRefs(cast.begin(), cast.end()), attrs);
  });
}

// How many boxes each image has, as int64. Kernels check the values.
inline Tensor as_counts(const Tensor& counts, std::string_view op, std::string_view name,
                        int64_t images = kAnySize) {
  check_shape(counts, op, name, {images}, "[images]");
  return as_integers(counts, op, name);
}

}  // namespace oarlock
