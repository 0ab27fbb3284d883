#include "autograd/view_history.h"

#include <algorithm>

#include "core/row_block.h"
#include "core/upcalls.h"
#include "dispatch/logical_layout.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/creation/filled.h"
#include "ops/common.h"
#include "ops/shape/view_layout.h"

namespace oarlock {
namespace {

// A tensor after a value was written to all of it.
const OpDef kOverwrite{
    .name = "overwrite",
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, zeros_like(c.g()));
          if (c.needs(1)) c.set(1, c.g());
        },
};

// Whether a path of at most `depth` built-in rules leads from `node` to `x`.
bool leads_to(Node* node, const TensorImpl& x, int depth) {
  if (node == nullptr || depth == 0 || node->has_own_rule()) return false;
  return std::any_of(node->inputs(), node->inputs() + node->input_count, [&](const NodeInput& in) {
    return (in.edge.node.get() == x.node.get() && in.edge.slot == x.slot) ||
           leads_to(in.edge.node.get(), x, depth - 1);
  });
}

// False once the base was given other memory, by replace_data.
bool lies_in_base(const TensorImpl& view) {
  const TensorImpl& base = *view.base;
  if (view.storage.get() != base.storage.get()) return false;
  const Extent inner = byte_extent(view);
  const Extent outer = byte_extent(base);
  return view.numel == 0 || (inner.begin >= outer.begin && inner.end <= outer.end);
}

}  // namespace

void rebuild_view_history(const Tensor& view) {
  if (!lies_in_base(view.impl())) return;
  const GradMode recording(true);
  attach_rule(kReadView, {Tensor(view.impl().base)},
              ViewLayout::of(view.impl(), *view.impl().base).encode(), view);
}

bool begin_recorded_write(const Tensor& destination, const Tensor& value, std::string_view op) {
  prepare_to_write(destination);
  const Tensor base = destination.impl().base ? Tensor(destination.impl().base) : destination;
  if (!is_inexact(destination.dtype()) || !wants_grad({base, value})) return false;
  if (destination.impl().base && !lies_in_base(destination.impl())) {
    destination.impl().base = {};
    return begin_recorded_write(destination, value, op);
  }
  check(base.stop_gradient() || !base.is_leaf(), op,
        "a leaf with stop_gradient=False, or a view of one, cannot be changed in place while "
        "gradients are recorded; do it under no_grad()");
  check(
      !may_overlap_itself(base.shape(), base.strides()), op,
      "cannot write to a tensor whose elements share memory (shape {}, strides {}); clone it first",
      base.shape(), base.strides());
  return true;
}

void take_history(const Tensor& destination, const Tensor& value) {
  note_grad_flow_change(destination);
  if (destination.impl().storage->buffer >= 0 && !is_stand_in(destination)) {
    note_effect("it changed the history of a tensor that it did not compute");
  }
  if (!destination.impl().base) {
    // The old history gets zeros so that it gets a gradient at all, which `value` may see to.
    const TensorImpl& old = destination.impl();
    const bool is_reached = old.node && leads_to(value.impl().node.get(), old, /*depth=*/2);
    return attach_rule(kOverwrite, {is_reached ? make_alias(destination) : destination, value}, {},
                       destination);
  }
  const Tensor base(destination.impl().base);
  attach_rule(kWriteView, {base, value}, ViewLayout::of(destination.impl(), base.impl()).encode(),
              base);
}

void replace_data(const Tensor& x, const Tensor& data) {
  check_dense(x, "data");
  check_dense(data, "data");
  if (x.is_same(data)) return;
  check(!is_stand_in(data) || is_stand_in(x), "data",
        "a tensor that all samples of vmap share cannot take batched data");
  const bool fits = data.shape() == x.shape() && data.dtype() == x.dtype();
  const bool is_leaf = x.is_leaf();
  check(fits || is_leaf, "data",
        "a computed {} tensor of shape {} cannot take {} data of shape {}; detach it first",
        x.dtype(), x.shape(), data.dtype(), data.shape());
  graph_break("it replaced a tensor's data");
  note_effect("it replaced a tensor's data");
  note_grad_flow_change(x);
  adopt_logical_layout(data);
  if (!fits) {
    x.clear_gradient(/*set_to_zero=*/false);
    x.impl().node = {};
  }
  take_memory(x, data);
}

// A static function needs no note: if `x` is older than the call, it holds memory that the call
// made and did not return, so that call is not repeated.
void move_to_copy(const Tensor& x, const Tensor& copy) {
  requires_grad(x);  // Brings a view's history up to date.
  if (thread_state.lazy == nullptr) note_grad_flow_change(x);
  take_memory(x, copy);
}

}  // namespace oarlock
