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

// Stores what a function computed from `x` over `x`, whose shape and kind of dtype must stay.
void store_result(const Tensor& x, const Tensor& result, std::string_view op);

// Makes `x`, through every handle, show the memory of `data`. It keeps its history, and its earlier
// views keep the old memory. Only a leaf may change its shape or dtype, which drops its gradient.
void replace_data(const Tensor& x, const Tensor& data);

}  // namespace oarlock
