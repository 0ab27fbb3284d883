// Writing to tensors that may be part of a graph. A write changes the values outside the graph, and
// then gives the destination (for a view: its base) a new node.
#pragma once

#include "ops/common.h"

namespace oarlock {

// Whether writing `value` to `destination` must be recorded. Refuses a write that cannot be.
bool begin_recorded_write(const Tensor& destination, const Tensor& value, std::string_view op);

// Makes gradients that reach `destination` go to `value`, whose elements it now holds.
void take_history(const Tensor& destination, const Tensor& value);

// x = op(x, other), for an element-wise op.
void apply_in_place(const OpDef& op, const Tensor& x, const Tensor& other);

// A result that is stored over `x` must leave its shape and kind of dtype.
void check_fits(const Tensor& x, const Tensor& result, std::string_view op);
// Stores what a function computed from `x` over `x`.
void store_result(const Tensor& x, const Tensor& result, std::string_view op);

// As x.copy_(value), but x may be a leaf that needs a gradient. It stays one if `value` needs none.
Tensor assign(const Tensor& x, const Operand& value);

// Makes `x`, through every handle, show the memory of `data`. It keeps its history, and its earlier
// views keep the old memory. Only a leaf may change its shape or dtype, which drops its gradient.
void replace_data(const Tensor& x, const Tensor& data);
// The same for a copy of `x` that has just been made, and whose values are thus those of `x`.
void move_to_copy(const Tensor& x, const Tensor& copy);

}  // namespace oarlock
