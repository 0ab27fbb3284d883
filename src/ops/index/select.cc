// Picking elements by coordinates, masks, ranges and diagonals: composites of indexing.
#include <algorithm>

#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduction.h"
#include "oarlock/ops/shape/axes.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/index/gather.h"

namespace oarlock {
namespace {

// One index tensor for each leading axis of `x` that the last axis of `index` addresses.
Tensors coordinates_in(const Tensor& x, const Tensor& index, std::string_view op) {
  check_type(is_integer(index.dtype()), op, "indices are integers, not {}", index.dtype());
  check(index.ndim() > 0 && index.shape(-1) <= x.ndim(), op,
        "the last axis of the index {} does not hold coordinates in the shape {}", index.shape(),
        x.shape());
  Tensors coordinates;
  for (const Tensor& column : unbind(index, -1)) coordinates.push_back(column);
  return coordinates;
}

// A diagonal of the last two axes. The attribute is its offset.
void infer_diagonal(OpCall& call) {
  const Geometry matrices = geometry_of(call.in(0));
  const int last = matrices.shape.size() - 2;
  const int64_t rows = matrices.shape[last];
  const int64_t columns = matrices.shape[last + 1];
  const int64_t offset = std::clamp(call.attrs[0], -rows, columns);
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(rows - row, columns - column);
  const int64_t down = matrices.strides[last];
  const int64_t across = matrices.strides[last + 1];
  Geometry view{.offset = matrices.offset + (length > 0 ? row * down + column * across : 0)};
  view.shape.append(matrices.shape.begin(), matrices.shape.begin() + last);
  view.strides.append(matrices.strides.begin(), matrices.strides.begin() + last);
  view.shape.push_back(length);
  view.strides.push_back(down + across);
  call.add_view(view);
}

Tensor with_diagonal(Tensor matrices, int64_t offset, const Tensor& values) {
  diagonal(matrices, offset, -2, -1).copy_(values);
  return matrices;
}

const OpDef kDiagonal{
    .name = "diagonal",
    .kind = OpKind::kView,
    .infer = infer_diagonal,
    .linear_in = {input(0)},
    .vjp =
        [](Vjp& c) { c.set(0, with_diagonal(zeros(c.shape(0), c.dtype(0)), c.attrs[0], c.g())); },
};

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"gather_nd", &gather_nd, "x|input, index, name=None", kFunction | kMethod,
         "The elements or slices of x at the coordinates that the last axis of `index` holds."},
        {"scatter_nd_add", &scatter_nd_add, "x|input, index, updates, name=None",
         kFunction | kMethod, "A copy of x with `updates` added where gather_nd would read."},
        {"slice", &slice, "input, axes, starts, ends", kFunction | kMethod,
         "A view of start:end on each of `axes`."},
        {"strided_slice", &strided_slice, "x|input, axes, starts, ends, strides, name=None",
         kFunction | kMethod, "A view of start:end:stride on each of `axes`."},
    },
};

const Exports kSearchExports{
    "tensor.search",
    {
        {"index_sample", &index_sample, "x|input, index", kFunction | kMethod,
         "From each row of a matrix, the elements that the same row of `index` names."},
        {"masked_select", &masked_select, "x|input, mask, name=None, *, out=None",
         kFunction | kMethod, "A vector of the elements where `mask` holds. The two broadcast."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"diag", &diag, "x|input, offset=0, padding_value=0, name=None", kFunction | kMethod,
         "A diagonal of a matrix, or a square matrix with a vector on that diagonal."},
        {"diagflat", +[](const Tensor& x, int64_t offset) { return diag(flatten(x), offset); },
         "x|input, offset=0, name=None", kFunction | kMethod,
         "A square matrix with all of x on one diagonal."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"diagonal", &diagonal, "x|input, offset=0, axis1=0, axis2=1, name=None",
         kFunction | kMethod, "A view of a diagonal of two axes, as the last axis."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"trace",
         +[](const Tensor& x, int64_t offset, int64_t first, int64_t second) {
           return cast(sum(diagonal(x, offset, first, second), {-1}), x.dtype());
         },
         "x|input, offset=0, axis1=0, axis2=1, name=None", kFunction | kMethod,
         "The sum of a diagonal of two axes."},
    },
};

}  // namespace

Tensor gather_nd(const Tensor& x, const Tensor& index) {
  const Tensors coordinates = coordinates_in(x, index, "gather_nd");
  if (!coordinates.empty()) return gather_slices(x, coordinates, {0});
  Shape shape(index.shape().begin(), index.shape().end() - 1);
  shape.append(x.shape().begin(), x.shape().end());
  return clone(expand(x, shape));
}

const OpDef kScatterNdAdd = composite("scatter_nd_add");

Tensor scatter_nd_add(const Tensor& x, const Tensor& index, const Tensor& updates) {
  const auto body = [&](const Tensor& x, const Tensor& index, const Tensor& updates) {
    constexpr std::string_view kOp = "scatter_nd_add";
    const Tensors coordinates = coordinates_in(x, index, kOp);
    Shape shape(index.shape().begin(), index.shape().end() - 1);
    shape.append(x.shape().begin() + coordinates.size(), x.shape().end());
    check(updates.shape() == shape && updates.dtype() == x.dtype(), kOp,
          "the updates are {} of shape {}, not {} of shape {}", updates.dtype(), updates.shape(),
          x.dtype(), shape);
    if (coordinates.empty()) return x + cast(sum_to(updates, x.shape()), x.dtype());
    // 16-bit totals would stall after a few hundred repeats of an index.
    const Tensor result = is_half(x.dtype()) ? cast(x, kFloat32) : clone(x);
    put_slices(result, coordinates, updates, {.axis = 0, .accumulate = 1});
    return cast(result, x.dtype());
  };
  return as_one_op(kScatterNdAdd, x, index, updates, body);
}

Tensor index_sample(const Tensor& x, const Tensor& index) {
  check(x.ndim() == 2 && index.ndim() == 2 && x.shape(0) == index.shape(0), "index_sample",
        "the shapes {} and {} are not matrices with the same number of rows", x.shape(),
        index.shape());
  return take_along_axis(x, index, 1);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  check_type(mask.dtype() == kBool, "masked_select", "the mask is {}, not bool", mask.dtype());
  const Shape shape = broadcast_shapes(x.shape(), mask.shape(), "masked_select");
  return flatten(expand(x, shape))[flatten(expand(mask, shape))];
}

Tensor slice(const Tensor& x, const Dims& axes, const Dims& starts, const Dims& ends) {
  return strided_slice(x, axes, starts, ends, Dims(axes.size(), 1));
}

Tensor strided_slice(const Tensor& x, const Dims& axes, const Dims& starts, const Dims& ends,
                     const Dims& steps) {
  check(x.ndim() > 0, "slice", "a 0-d tensor has no axis to slice");
  check(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
        "slice", "the axes {}, starts {}, ends {} and strides {} differ in number", axes, starts,
        ends, steps);
  axis_mask(axes, x.ndim(), "slice");
  std::vector<Index> ranges(x.ndim(), Slice());
  for (int i = 0; i < axes.size(); ++i) {
    ranges[normalize_axis(axes[i], x.ndim(), "slice")] = Slice(starts[i], ends[i], steps[i]);
  }
  return get_item(x, ranges);
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t first_axis, int64_t second_axis) {
  const int first = normalize_axis(first_axis, x.ndim(), "diagonal");
  const int second = normalize_axis(second_axis, x.ndim(), "diagonal");
  check(first != second, "diagonal", "{} and {} are not two axes of the shape {}", first_axis,
        second_axis, x.shape());
  const Tensor matrices = moveaxis(moveaxis(x, first, -1), second - (second > first ? 1 : 0), -1);
  return apply(kDiagonal, {matrices}, Dims{offset});
}

Tensor diag(const Tensor& x, int64_t offset, const Scalar& padding) {
  check(x.ndim() <= 2, "diag", "the shape {} is neither a vector nor a matrix", x.shape());
  if (x.ndim() == 2) return clone(diagonal(x, offset));
  const int64_t side =
      checked_add(x.numel(), offset < 0 ? checked_multiply(offset, -1, "diag") : offset, "diag");
  return with_diagonal(full({side, side}, padding, x.dtype()), offset, x);
}

}  // namespace oarlock
