// Views that reorder, add, drop or broadcast axes.
#include <algorithm>

#include "graph/node.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/common.h"

namespace oarlock {
namespace {

void infer_transpose(OpCall& call) {
  const Tensor& x = call.in(0);
  Geometry view = geometry_of(x);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    view.shape[axis] = x.shape()[call.attrs[axis]];
    view.strides[axis] = x.strides()[call.attrs[axis]];
  }
  call.add_view(view);
}

const OpDef kTranspose{
    .name = "transpose",
    .kind = OpKind::kView,
    .infer = infer_transpose,
    .linear_in = {input(0)},
    .axes = {.indices = kAllCells},
    .vjp =
        [](Vjp& c) {
          Dims inverse(c.attrs.size());
          for (int axis = 0; axis < inverse.size(); ++axis) inverse[c.attrs[axis]] = axis;
          c.set(0, transpose(c.g(), inverse));
        },
};

void infer_expand(OpCall& call) {
  const Tensor& x = call.in(0);
  Geometry view{call.attrs.dims(), Dims(call.attrs.size(), 0), x.impl().offset};
  check(broadcasts_to(x.shape(), view.shape), {}, "the shape {} does not expand to {}", x.shape(),
        view.shape);
  const int lead = view.shape.size() - x.ndim();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] == view.shape[lead + axis]) view.strides[lead + axis] = x.strides()[axis];
  }
  call.add_view(view);
}

const OpDef kExpand{
    .name = "expand",
    .kind = OpKind::kView,
    .infer = infer_expand,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

Dims identity_permutation(int rank) {
  Dims perm;
  for (int axis = 0; axis < rank; ++axis) perm.push_back(axis);
  return perm;
}

Tensor move_axes(const Tensor& x, const Dims& sources, const Dims& destinations) {
  check(sources.size() == destinations.size(), "moveaxis", "the axes {} and {} differ in number",
        sources, destinations);
  const uint32_t moved = sources.empty() ? 0 : axis_mask(sources, x.ndim(), "moveaxis");
  axis_mask(destinations, x.ndim(), "moveaxis");
  Dims perm(x.ndim(), -1);
  for (int i = 0; i < sources.size() && x.ndim() > 0; ++i) {
    perm[normalize_axis(destinations[i], x.ndim(), "moveaxis")] =
        normalize_axis(sources[i], x.ndim(), "moveaxis");
  }
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!has_axis(moved, axis)) *std::find(perm.begin(), perm.end(), -1) = axis;
  }
  return transpose(x, perm);
}

Tensor transpose_matrix(const Tensor& x) {
  check(x.ndim() <= 2, "t", "the shape {} has more than two axes; use transpose", x.shape());
  return x.ndim() < 2 ? x : swapaxes(x, 0, 1);
}

Tensor swap_last_axes(const Tensor& x) {
  check(x.ndim() >= 2, "matrix_transpose", "the shape {} has fewer than two axes", x.shape());
  return swapaxes(x, -2, -1);
}

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"squeeze", &squeeze, "x|input, axis|dim=None, name=None", kFunction | kMethod,
         "A view without the given axes, or all axes, that have length 1."},
        {"unsqueeze", &unsqueeze, "x|input, axis|dim, name=None", kFunction | kMethod,
         "A view with axes of length 1 inserted, one after another."},
        {"moveaxis", &move_axes, "x|input, source, destination, name=None", kFunction | kMethod,
         "A view with axes moved to new positions."},
        // A copy, not a view: programs written for Paddle write to the result, and to x while they
        // hold it.
        {"expand", +[](const Tensor& x, const Shape& shape) { return clone(expand(x, shape)); },
         "x|input, shape|size, name=None", kFunction | kMethod | kSpread,
         "A copy of x broadcast to `shape`, where -1 keeps an axis."},
        {"expand_as", +[](const Tensor& x, const Tensor& y) { return clone(expand(x, y.shape())); },
         "x|input, y|other, name=None", kFunction | kMethod,
         "A copy of x broadcast to the shape of y."},
        {"broadcast_to",
         +[](const Tensor& x, const Shape& shape) { return clone(expand(x, shape)); },
         "x|input, shape|size, name=None", kFunction | kMethod,
         "A copy of x broadcast to `shape`, where -1 keeps an axis."},
        {"broadcast_tensors", &broadcast_tensors, "input, name=None", kFunction,
         "Copies of the tensors, broadcast to their common shape."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"transpose",
         &transpose,
         "x|input, perm, name=None",
         kFunction | kMethod,
         "A view whose axis i is axis perm[i] of x. transpose(x, dim0, dim1) exchanges two axes.",
         {.also = "swapaxes, swapdims, tensor.manipulation.swapaxes"}},
        {"swapaxes",
         &swapaxes,
         "x|input, axis1, axis2, name=None",
         kInternal,
         "The third form of transpose.",
         {.overload_of = "transpose", .selected_by = "axis2"}},
        {"swapaxes_from_zero",
         &swapaxes,
         "x|input, axis0, axis1, name=None",
         kInternal,
         "The fourth form of transpose.",
         {.overload_of = "transpose", .selected_by = "axis1"}},
        {"permute", &transpose, "input, dims", kFunction | kMethod | kSpread,
         "A view whose axis i is axis dims[i] of the input."},
        {"matrix_transpose",
         &swap_last_axes,
         "x, name=None",
         kFunction | kMethod,
         "A view with the last two axes exchanged.",
         {.also = "linalg.matrix_transpose"}},
        {"transpose_two_dims",
         &swapaxes,
         "x|input, dim0, dim1, *, name=None",
         kInternal,
         "The second form of transpose.",
         {.overload_of = "transpose", .selected_by = "dim1"}},
        {"t", &transpose_matrix, "input, name=None", kFunction | kMethod,
         "A transposed view of a matrix. Anything with fewer axes stays as it is."},
    },
};

const Exports kOtherExports{
    {"broadcast_view", &expand, "x, shape", kInternal,
     "As expand, but a view that repeats memory."},
};

}  // namespace

Tensor squeeze(const Tensor& x, const Dims& axes) {
  const uint32_t mask = axis_mask(axes, x.ndim(), "squeeze");
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] != 1 || !has_axis(mask, axis)) shape.push_back(x.shape()[axis]);
  }
  return reshape_exactly(x, shape);
}

Tensor unsqueeze(const Tensor& x, const Dims& axes) {
  Shape shape = x.shape();
  for (const int64_t axis : axes)
    shape.insert_at(normalize_axis(axis, shape.size() + 1, "unsqueeze"), 1);
  return reshape_exactly(x, shape);
}

Tensor transpose(const Tensor& x, const Dims& perm) {
  check(perm.size() == x.ndim(), "transpose", "{} is no permutation of the axes of the shape {}",
        perm, x.shape());
  axis_mask(perm, x.ndim(), "transpose");
  Dims axes = perm;
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.ndim(), "transpose");
  return apply(kTranspose, {x}, axes);
}

Tensor swapaxes(const Tensor& x, int64_t first, int64_t second) {
  const int a = normalize_axis(first, x.ndim(), "swapaxes");
  const int b = normalize_axis(second, x.ndim(), "swapaxes");
  Dims perm = identity_permutation(x.ndim());
  if (a != b) std::swap(perm[a], perm[b]);
  return apply(kTranspose, {x}, perm);
}

Tensor moveaxis(const Tensor& x, int64_t source, int64_t destination) {
  return move_axes(x, {source}, {destination});
}

Tensor expand(const Tensor& x, const Shape& shape) {
  Shape sizes = shape;
  const int lead = shape.size() - x.ndim();
  for (int axis = std::max(lead, 0); axis < shape.size(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = x.shape()[axis - lead];
  }
  return apply(kExpand, {x}, sizes);
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors) {
  check(!tensors.empty(), "broadcast_tensors", "needs at least one tensor");
  Shape shape;
  for (const Tensor& x : tensors) shape = broadcast_shapes(shape, x.shape());
  std::vector<Tensor> copies = tensors;
  for (Tensor& x : copies) x = clone(expand(x, shape));
  return copies;
}

}  // namespace oarlock
