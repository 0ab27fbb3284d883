// Changing a tensor's shape, with a view where its strides allow one.
#include <algorithm>

#include "dispatch/logical_layout.h"
#include "graph/node.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/parts.h"
#include "oarlock/ops/shape/reshape.h"
#include "ops/common.h"
#include "ops/shape/slicing.h"
#include "ops/shape/views.h"

namespace oarlock {
namespace {

// The strides with which `shape` walks the elements of `x` in order, if there are any.
std::optional<Dims> strides_for(const Tensor& x, const Shape& shape) {
  if (x.is_contiguous()) return contiguous_strides(shape);
  Dims strides(shape.size(), 1);
  int source = x.ndim() - 1;
  int64_t stride = 1;
  int64_t left = 1;  // Elements of the current evenly spaced run that no new axis has taken yet.
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (left % shape[axis] != 0) {
      const int64_t size = x.shape()[source];
      const int64_t source_stride = x.strides()[source--];
      if (size == 1) continue;
      if (left == 1) stride = source_stride;
      if (source_stride != stride * left) return std::nullopt;
      left *= size;
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

void infer_reshape(OpCall& call) {
  const Tensor& x = call.in(0);
  const Shape shape = call.attrs.dims();
  if (auto strides = strides_for(x, shape)) {
    call.add_view({shape, std::move(*strides), x.impl().offset});
  }
}

const OpDef kReshape{
    .name = "reshape",
    .kind = OpKind::kView,
    .infer = infer_reshape,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, reshape_exactly(c.g(), c.shape(0))); },
};

int64_t empty_axes(const Shape& shape) { return std::count(shape.begin(), shape.end(), 0); }

int64_t numel_without_empty_axes(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= std::max<int64_t>(size, 1);
  return count;
}

// Replaces 0 and -1 by the sizes that they stand for.
Shape literal_sizes(const Tensor& x, const Shape& shape) {
  Shape sizes = shape;
  int open = -1;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    // In the shape of an empty tensor, 0 means 0.
    if (sizes[axis] == 0 && x.numel() > 0) {
      check(axis < x.ndim(), "reshape", "the 0 in {} copies an axis that the shape {} lacks", shape,
            x.shape());
      sizes[axis] = x.shape()[axis];
    } else if (sizes[axis] == -1) {
      check(open < 0, "reshape", "the shape {} has more than one -1", shape);
      open = axis;
      sizes[axis] = 1;
    }
  }
  if (open >= 0) {
    int64_t known = checked_numel(sizes, "reshape");
    int64_t total = x.numel();
    // Empty axes on both sides cancel, so that an empty batch reshapes as any other does.
    if (known == 0 && empty_axes(sizes) == empty_axes(x.shape())) {
      known = numel_without_empty_axes(sizes);
      total = numel_without_empty_axes(x.shape());
    }
    check(known > 0 && total % known == 0, "reshape",
          "no single size for the -1 in {} fits the shape {}", shape, x.shape());
    sizes[open] = total / known;
  }
  return sizes;
}

void check_holds(const Shape& shape, const Tensor& x) {
  check(checked_numel(shape, "reshape") == x.numel(), "reshape",
        "the shape {} does not hold the {} elements of the shape {}", shape, x.numel(), x.shape());
}

// Aliases `x` exactly when its logical layout allows.
Tensor reshape_logically(const Tensor& x, const Shape& shape) {
  if (!has_logical_layout(x)) return reshape_exactly(x, shape);
  check_holds(shape, x);
  Tensor view = view_if_possible(kReshape, x, shape);
  return view.defined() ? view : apply(kReshape, {row_major_copy(x)}, shape);
}

Tensor view_in(const Tensor& x, const Shape& shape) {
  check_holds(shape, x);
  Tensor view = view_if_possible(kReshape, x, shape);
  if (!view.defined()) {
    fail(ErrorKind::kInvalidArgument, "view",
         "the shape {} with strides {} has no view of shape {}; use reshape", x.shape(),
         logical_alias(x).strides(), shape);
  }
  return view;
}

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"reshape",
         +[](const Tensor& x, const Shape& shape) {
           return shape == x.shape() ? x : reshape(x, shape);
         },
         "x|input, shape|size, name=None", kFunction | kMethod | kSpread,
         "The same elements in another shape; a view if the strides allow it. One size may be -1, "
         "and 0 copies that axis of x."},
        {"flatten",
         +[](const Tensor& x, int64_t start_axis, int64_t stop_axis) {
           const Tensor flat = flatten(x, start_axis, stop_axis);
           return x.ndim() == 0 ? clone(flat) : flat;  // As in Paddle.
         },
         "x|input, start_axis|start_dim=0, stop_axis|end_dim=-1, name=None", kFunction | kMethod,
         "Merges the axes from `start_axis` to `stop_axis`, both included."},
        {"unflatten", &unflatten, "x|input, axis|dim, shape|sizes, name=None", kFunction | kMethod,
         "A view with `axis` replaced by axes of the given sizes, one of which may be -1."},
        {"ravel", +[](const Tensor& x) { return flatten(x); }, "input", kFunction | kMethod,
         "The elements as a vector; a view if the strides allow it."},
        {"view_as", +[](const Tensor& x, const Tensor& other) { return view_in(x, other.shape()); },
         "x|input, other, name=None", kFunction | kMethod,
         "The same memory in the shape of `other`."},
    },
};

const Exports kOtherExports{
    {"view_shape",
     +[](const Tensor& x, const Shape& shape) { return view_in(x, literal_sizes(x, shape)); },
     "x, shape", kInternal, "As reshape, but never a copy."},
};

}  // namespace

Tensor detached_from_base(Tensor view) {
  requires_grad(view);  // Brings its history up to date.
  view.impl().base = {};
  // A transform could not follow the group to other memory.
  if (is_transformed()) return contiguous(view);
  if (!view.is_contiguous() && !is_dense(view.shape(), view.strides())) return row_major_copy(view);
  start_alias_group(view);
  return view;
}

Tensor view_if_possible(const OpDef& op, const Tensor& x, Attrs attrs) {
  const auto infer_on = [&](const Tensor& source) {
    const TensorRefs inputs = {source};
    OpCall call(op, inputs, attrs);
    op.infer(call);
    return call.outputs.empty() ? Tensor() : call.out();
  };
  const Tensor logical = infer_on(logical_alias(x));
  if (!logical.defined()) return {};
  if (!has_logical_layout(x) || infer_on(x).defined()) return apply(op, {x}, attrs);
  Tensor copy = apply(op, {row_major_copy(x)}, attrs);
  copy.impl().base = {};
  join_alias_group(copy, x, geometry_of(logical), is_grad_enabled() || !requires_grad(x));
  return copy;
}

Tensor as_result(Tensor x) {
  const bool views_temporary =
      x.defined() && x.impl().base && x.impl().base->unique() && x.impl().unique();
  if (views_temporary) return detached_from_base(std::move(x));
  return x;
}

std::vector<Tensor> as_result(std::vector<Tensor> tensors) {
  for (Tensor& x : tensors) x = as_result(std::move(x));
  return tensors;
}

TensorOrTuple as_result(TensorOrTuple result) {
  if (result.tensor.defined()) return as_result(std::move(result.tensor));
  return as_result(std::move(result.tuple));
}

Tensor reshape_exactly(const Tensor& x, const Shape& shape) {
  check_holds(shape, x);
  if (x.is_contiguous() || strides_for(x, shape)) return apply(kReshape, {x}, shape);
  return apply(kReshape, {contiguous(x)}, shape);
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return reshape_logically(x, literal_sizes(x, shape));
}

Tensor flatten(const Tensor& x, int64_t start_axis, int64_t stop_axis) {
  const int first = normalize_axis(start_axis, x.ndim(), "flatten");
  const int last = normalize_axis(stop_axis, x.ndim(), "flatten");
  check(first <= last, "flatten", "start_axis={} comes after stop_axis={}", start_axis, stop_axis);
  if (x.ndim() == 0) return reshape_exactly(x, {1});
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.push_back(product(x.shape(), first, last + 1));
  shape.append(x.shape().begin() + last + 1, x.shape().end());
  return reshape_logically(x, shape);
}

Tensor unflatten(const Tensor& x, int64_t axis, const Shape& sizes) {
  const int along = existing_axis(x, axis, "unflatten");
  const Tensor line = make_meta(Shape{x.shape(along)}, x.dtype());
  const Shape parts = literal_sizes(line, sizes);
  check_holds(parts, line);
  Shape shape(x.shape().begin(), x.shape().begin() + along);
  shape.append(parts.begin(), parts.end());
  shape.append(x.shape().begin() + along + 1, x.shape().end());
  return reshape_logically(x, shape);
}

}  // namespace oarlock
