#include "autograd/view_history.h"

#include <algorithm>

#include "core/row_block.h"
#include "core/upcalls.h"
#include "dispatch/logical_layout.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/common.h"
#include "ops/shape/strided.h"

namespace oarlock {
namespace {

// A view and its base, each in its own elements, with offsets counted from just below the base.
// The dtypes differ if one is complex and the other its parts.
struct ViewLayout {
  Geometry base;
  Geometry view;
  DType view_dtype;

  static ViewLayout of(const TensorImpl& view) {
    const TensorImpl& base = *view.base;
    const int64_t base_item = item_size(base.dtype);
    const int64_t view_item = item_size(view.dtype);
    int64_t byte_offset = (base.offset + extent_of(base.shape, base.strides).begin) * base_item;
    byte_offset -= byte_offset % view_item;
    return {{base.shape, base.strides, base.offset - byte_offset / base_item},
            {view.shape, view.strides, view.offset - byte_offset / view_item},
            view.dtype};
  }

  static ViewLayout decode(const Attrs& cells) {
    int next = 0;
    const auto read = [&] {
      const int rank = static_cast<int>(cells[next]);
      const int at = std::exchange(next, next + 2 + 2 * rank);
      return Geometry{cells.dims(at + 2, rank), cells.dims(at + 2 + rank, rank), cells[at + 1]};
    };
    return {read(), read(), static_cast<DType>(cells[cells.size() - 1])};
  }

  Dims encode() const {
    Dims cells;
    for (const Geometry* geometry : {&base, &view}) {
      cells.push_back(geometry->shape.size());
      cells.push_back(geometry->offset);
      cells.append(geometry->shape.begin(), geometry->shape.end());
      cells.append(geometry->strides.begin(), geometry->strides.end());
    }
    cells.push_back(static_cast<int64_t>(view_dtype));
    return cells;
  }

  // Of the memory that holds the base.
  int64_t length() const { return base.offset + extent_of(base.shape, base.strides).end; }

  // A copy of `x`, laid out as the base is, so that the view's geometry applies to it.
  Tensor lay_out(const Tensor& x) const {
    return make_alias(empty_on(x.place(), {length()}, x.dtype()), base).copy_(x);
  }

  // A gradient may be wider than its tensor, and then keeps its dtype.
  DType dtype_over(const Tensor& x) const {
    return is_complex(x.dtype()) == is_complex(view_dtype) ? x.dtype() : view_dtype;
  }
};

Tensor read_view(const Tensor& x, const ViewLayout& layout);
Tensor write_view(const Tensor& x, const Operand& value, const ViewLayout& layout);

// The elements of a base that a view shows.
const OpDef kReadView{
    .name = "read_view",
    .vjp =
        [](Vjp& c) {
          ViewLayout layout = ViewLayout::decode(c.attrs);
          for (int axis = 0; axis < layout.view.shape.size(); ++axis) {
            int64_t& size = layout.view.shape[axis];
            if (layout.view.strides[axis] == 0 && size > 1) size = 1;
          }
          const Tensor g = sum_to(c.g(), layout.view.shape);
          if (layout.view_dtype == c.dtype(0) &&
              may_overlap_itself(g.shape(), layout.view.strides)) {
            c.set(0, view_of_vector(add_into_vector(g, layout.view, layout.length()), layout.base));
          } else {
            c.set(0, write_view(zeros(c.shape(0), c.dtype(0)), g, layout));
          }
        },
};

// A base after a value was written to a view of it.
const OpDef kWriteView{
    .name = "write_view",
    .vjp =
        [](Vjp& c) {
          const ViewLayout layout = ViewLayout::decode(c.attrs);
          if (c.needs(0)) c.set(0, write_view(c.g(), 0, layout));
          if (c.needs(1)) c.set(1, read_view(c.g(), layout));
        },
};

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

Tensor read_view(const Tensor& x, const ViewLayout& layout) {
  Tensor result;
  {
    const NoGrad no_grad;
    const DType dtype = layout.dtype_over(x);
    const bool is_laid_out =
        dtype == x.dtype() && same_strides(x.shape(), x.strides(), layout.base.strides);
    const Tensor source = is_laid_out ? x : layout.lay_out(x);
    Geometry view = layout.view;
    view.offset += source.impl().offset - layout.base.offset;
    result = clone(make_alias(source, view, dtype));
  }
  attach_rule(kReadView, {x}, layout.encode(), result);
  return result;
}

Tensor write_view(const Tensor& x, const Operand& value, const ViewLayout& layout) {
  Tensor result;
  {
    const NoGrad no_grad;
    result = layout.lay_out(x);
    make_alias(result, layout.view, layout.dtype_over(x)).copy_(value);
  }
  attach_rule(kWriteView, {x, value.is_tensor() ? value.tensor() : Tensor()}, layout.encode(),
              result);
  return result;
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
  attach_rule(kReadView, {Tensor(view.impl().base)}, ViewLayout::of(view.impl()).encode(), view);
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
  if (destination.impl().storage->buffer >= 0) {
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
  attach_rule(kWriteView, {base, value}, ViewLayout::of(destination.impl()).encode(), base);
}

void replace_data(const Tensor& x, const Tensor& data) {
  check_dense(x, "data");
  check_dense(data, "data");
  if (x.is_same(data)) return;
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
