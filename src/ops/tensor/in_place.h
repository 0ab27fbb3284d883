// Writing to tensors that may be part of a graph. A write changes the values outside the graph, and
// then gives the destination (for a view: its base) a new node; autograd/view_history.h does that
// part.
#pragma once

#include "core/upcalls.h"
#include "ops/common.h"

namespace oarlock {

// x = op(x, other), for an element-wise op.
void apply_in_place(const OpDef& op, const Tensor& x, const Tensor& other);

// The same for an op whose other inputs are numbers. It does nothing, and returns false, if the
// write would have to be recorded.
bool try_in_place(const OpDef& op, Inputs inputs);

// For a function whose rule reads `x`, which is about to be overwritten.
Tensor kept_for_backward(const Tensor& x);

// A result that is stored over `x` must leave its shape and kind of dtype.
void check_fits(const Tensor& x, const Tensor& result, std::string_view op);
// Stores what a function computed from `x` over `x`.
void store_result(const Tensor& x, const Tensor& result, std::string_view op);

// As x.copy_(value), but x may be a leaf that needs a gradient. It stays one if `value` needs none.
Tensor assign(const Tensor& x, const Operand& value);

}  // namespace oarlock
