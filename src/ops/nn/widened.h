// Composites that compute in at least float32, and round once.
#pragma once

#include "ops/autocast/one_op.h"
#include "ops/floating.h"

namespace oarlock {

// body(x, others...) as one op, in the dtype of the floating `x`. The others are real or absent.
template <class Body, class... Others>
Tensor computed_wide(const OpDef& op, const Body& body, const Tensor& x, const Others&... others) {
  return as_one_op(op, x, others..., [&](const Tensor& x, const Others&... others) {
    [[maybe_unused]] const auto widened = [&](const Tensor& other) {
      if (!other.defined()) return other;
      check_type(!is_complex(other.dtype()), op.name, "needs real tensors, got {}", other.dtype());
      return without_halves(other);
    };
    check_floating(x, op.name);
    return body(without_halves(x), widened(others)...).astype(x.dtype());
  });
}

inline void check_same_shape(const Tensor& x, const Tensor& y, std::string_view op) {
  check(x.shape() == y.shape(), op, "the shapes {} and {} must be the same", x.shape(), y.shape());
}

// `x` as a vector with one entry for each of `count` samples. It may come as a column.
inline Tensor one_for_each(const Tensor& x, int64_t count, std::string_view name,
                           std::string_view op) {
  check(x.shape() == Shape{count} || x.shape() == Shape{count, 1}, op,
        "{} has shape {}, but there are {} samples", name, x.shape(), count);
  return reshape_exactly(x, {count});
}

}  // namespace oarlock
