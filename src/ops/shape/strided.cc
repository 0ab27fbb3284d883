// Views whose elements may overlap, so that their gradients add up.
#include "ops/shape/strided.h"

#include <algorithm>
#include <numeric>

#include "dispatch/logical_layout.h"
#include "graph/node.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/strided.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/shape/slicing.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "as_strided";

// The attribute cells are the offset, the shape and the strides.
Geometry geometry_in(const Attrs& cells) {
  const int rank = cells.size() / 2;
  return {cells.dims(1, rank), cells.dims(1 + rank, rank), cells[0]};
}

void infer_view_of_vector(OpCall& call) {
  const Tensor& vector = call.in(0);
  Geometry view = geometry_in(call.attrs);
  for (int64_t& stride : view.strides) stride *= vector.strides()[0];
  view.offset = vector.impl().offset + view.offset * vector.strides()[0];
  call.add_view(view);
}

const OpDef kViewOfVector{
    .name = "as_strided",
    .kind = OpKind::kView,
    .infer = infer_view_of_vector,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, add_into_vector(c.g(), geometry_in(c.attrs), c.shape(0)[0])); },
};

struct WindowAttrs {
  int64_t axis;
  int64_t size;
  int64_t step;
};

void infer_windows(OpCall& call) {
  const auto& [axis, size, step] = call.attrs.as<WindowAttrs>();
  Geometry view = geometry_of(call.in(0));
  const int64_t stride = view.strides[axis];
  view.shape[axis] = (view.shape[axis] - size) / step + 1;
  if (view.shape[axis] > 1) view.strides[axis] *= step;
  view.shape.push_back(size);
  view.strides.push_back(stride);
  call.add_view(view);
}

void windows_rule(Vjp& c) {
  const auto [axis, size, step] = c.attrs.as<WindowAttrs>();
  const Tensor positions = sliding_windows(arange(c.shape(0)[axis]), 0, size, step);
  c.set(0, index_add(expand(zeros({}, c.g().dtype()), c.shape(0)), positions, axis,
                     moveaxis(c.g(), -1, axis + 1)));
}

const OpDef kWindows{
    .name = "sliding_windows",
    .kind = OpKind::kView,
    .infer = infer_windows,
    .linear_in = {input(0)},
    .vjp = windows_rule,
};

// The elements of a dense tensor, in the order of memory.
Tensor in_memory_order(const Tensor& x) {
  Dims axes(x.ndim());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return x.strides()[axis]; });
  return reshape_exactly(transpose(x, axes), {x.numel()});
}

// A vector over the elements [span.begin, span.end) of the storage of `x`, and maybe more. It is a
// view of a tensor that has all those, if there is one, so that gradients and writes reach that.
Tensor memory_around(const Tensor& x, const Extent& span) {
  const TensorImpl& impl = x.impl();
  for (const Tensor& owner : {x, impl.base ? Tensor(impl.base) : x}) {
    const TensorImpl& other = owner.impl();
    const bool is_alike = other.storage.get() == impl.storage.get() && other.dtype == impl.dtype &&
                          requires_grad(owner) == requires_grad(x);
    if (is_alike && is_dense(other.shape, other.strides) && other.offset <= span.begin &&
        span.end <= other.offset + other.numel) {
      return in_memory_order(owner);
    }
  }
  check(!wants_grad({x}), kOp,
        "the view may show elements that are not in the graph of this tensor; clone it first");
  return make_alias(x, {{span.end}, {1}, 0});
}

const Exports kExports{
    "tensor.manipulation",
    {
        {"as_strided", &as_strided, "x|input, shape|size, stride, offset=0, name=None",
         kFunction | kMethod,
         "A view of the memory behind x. `stride` counts elements; `offset` counts bytes from the "
         "start of that memory."},
        {"tensor.unfold", &sliding_windows, "x|input, axis|dimension, size, step, name=None",
         kFunction | kMethod,
         "A view of windows of `size` elements, `step` apart along `axis`. A new last axis runs "
         "through each."},
    },
};

}  // namespace

Tensor view_of_vector(const Tensor& vector, const Geometry& geometry) {
  Dims cells = {geometry.offset};
  cells.append(geometry.shape.begin(), geometry.shape.end());
  cells.append(geometry.strides.begin(), geometry.strides.end());
  return apply(kViewOfVector, {vector}, cells);
}

Tensor add_into_vector(const Tensor& x, const Geometry& geometry, int64_t length) {
  return index_add(expand(zeros({}, x.dtype()), {length}), view_of_vector(arange(length), geometry),
                   0, x);
}

Tensor as_strided(const Tensor& x, const Shape& shape, const Dims& strides, int64_t byte_offset) {
  const int64_t item = item_size(x.dtype());
  check(shape.size() == strides.size(), kOp, "the shape {} and the strides {} differ in length",
        shape, strides);
  check(byte_offset >= 0 && byte_offset % item == 0, kOp,
        "an offset of {} bytes is no whole number of {}", byte_offset, x.dtype());
  if (checked_numel(shape, kOp) == 0) {
    return view_of_vector(reshape_exactly(x, {x.numel()}), {shape, Dims(shape.size(), 0), 0});
  }
  adopt_logical_layout(x);
  // A replay would not know where in its memory another input starts.
  if (x.impl().storage->buffer >= 0) note_effect("it viewed the memory around an input");
  Geometry view{shape, strides, byte_offset / item};
  Extent span{view.offset, checked_add(view.offset, 1, kOp)};
  for (int axis = 0; axis < shape.size(); ++axis) {
    int64_t& edge = strides[axis] < 0 ? span.begin : span.end;
    edge = checked_add(edge, checked_multiply(strides[axis], shape[axis] - 1, kOp), kOp);
  }
  const int64_t room = x.impl().storage->bytes / item;
  if (span.begin < 0 || span.end > room) {
    fail(ErrorKind::kOutOfRange, kOp,
         "the shape {} with strides {} from element {} leaves a memory of {} elements", shape,
         strides, view.offset, room);
  }
  const Tensor memory = memory_around(x, span);
  view.offset -= memory.impl().offset;
  return view_of_vector(memory, view);
}

Tensor sliding_windows(const Tensor& x, int64_t axis, int64_t size, int64_t step) {
  const int along = existing_axis(x, axis, "unfold");
  check(size >= 0 && size <= x.shape(along) && step > 0, "unfold",
        "an axis of length {} has no windows of size={} with step={}", x.shape(along), size, step);
  return apply(kWindows, {x}, WindowAttrs{along, size, step});
}

}  // namespace oarlock
