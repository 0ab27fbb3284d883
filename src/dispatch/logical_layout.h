// Kernels choose the strides of their results: a convolution's are channels-last, and element-wise
// ops keep their operands' order. A program sees every such result as row-major, as on Paddle. So
// these tensors and their views have a second, logical geometry, which decides what `strides` says
// and whether `reshape` aliases.
//
// A result and the tensors that alias it form an alias group. A view that is possible logically,
// but not in memory, is a copy that joins the group. Reads cannot tell it from a view. Before the
// first write, all members move to one row-major storage, and the group ends.
#pragma once

#include "op/op.h"

namespace oarlock {

inline bool has_logical_layout(const Tensor& x) {
  return x.impl().has_logical_layout.load(std::memory_order_relaxed);
}

// The memory of `x` with its logical geometry. Use it only for inference: its elements are wrong.
Tensor logical_alias(const Tensor& x);

// Makes `x`, a dense tensor that nothing aliases, logically row-major.
void start_alias_group(const Tensor& x);
// `view` becomes `logical` in the group of `source`. A copy that `shares_history` is tied to the
// graph of `source` as a view would be.
void join_alias_group(const Tensor& view, const Tensor& source, const Geometry& logical,
                      bool shares_history = false);
// The same for the results of a view op.
void join_alias_group(const OpCall& view_call);
// For a copy that stands in for an impossible view: a write to it would be lost, so is refused.
void refuse_writes(const Tensor& copy, const char* reason);

// Moves the group of `x` to row-major memory, so that its strides are the logical ones.
void adopt_logical_layout(const Tensor& x);
// The same, but only if the group has copies, which a write to `x` would miss.
void unify_alias_group(const Tensor& x);
// Call before writing to `x`, and before reading its geometry or base for that write.
inline void prepare_to_write(const Tensor& x) {
  if (has_logical_layout(x)) [[unlikely]] {
    unify_alias_group(x);
  }
}

// Makes `x` show the memory of `data`, with its shape and dtype. It leaves its group and its base.
void take_memory(const Tensor& x, const Tensor& data);

// What a static function needs to put a result in its group again.
struct Membership {
  const void* group = nullptr;
  Geometry logical;
  int64_t group_size = 1;
  int64_t group_bytes = 0;
  const char* refusal = nullptr;
  bool shares_history = false;
};
Membership membership_of(const Tensor& x);
// Puts `x` in the group of `other`, or in a new one if that is undefined.
void restore_membership(const Tensor& x, const Membership& membership, const Tensor& other);

}  // namespace oarlock
