// Diagonals of matrices.
#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/scatter.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/common.h"
#include "ops/index/gather.h"

namespace oarlock {
namespace {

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

// Of the square matrix in which a diagonal has that length.
int64_t side_for(int64_t length, int64_t offset, std::string_view op) {
  return checked_add(length, offset < 0 ? checked_multiply(offset, -1, op) : offset, op);
}

const OpDef kDiagonal{
    .name = "diagonal",
    .kind = OpKind::kView,
    .infer = infer_diagonal,
    .linear_in = {input(0)},
    .tags = kLeadingBatch,
    .vjp =
        [](Vjp& c) { c.set(0, with_diagonal(zeros(c.shape(0), c.dtype(0)), c.attrs[0], c.g())); },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"diag", &diag, "x|input, offset=0, padding_value=0, name=None", kFunction | kMethod,
         "A diagonal of a matrix, or a square matrix with a vector on that diagonal."},
        {"diagflat", &diagflat, "x|input, offset=0, name=None", kFunction | kMethod,
         "A square matrix with all of x on one diagonal."},
        {"diag_embed", &diag_embed, "input, offset=0, dim1=-2, dim2=-1", kFunction | kMethod,
         "Square matrices of zeros in the axes `dim1` and `dim2`, with the input's last axis on a "
         "diagonal."},
    },
};

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"fill_diagonal_", &fill_diagonal_, "x, value, offset=0, wrap=False, name=None", kMethod,
         "Sets the main diagonal, moved along the last axis by `offset`. With `wrap`, that of a "
         "tall matrix starts again after one row is left out."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"diagonal",
         &diagonal,
         "x|input, offset=0, axis1|dim1=0, axis2|dim2=1, name=None",
         kFunction | kMethod,
         "A view of a diagonal of two axes, as the last axis.",
         {.also = "linalg.diagonal"}},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"trace", &trace, "x|input, offset=0, axis1=0, axis2=1, name=None", kFunction | kMethod,
         "The sum of a diagonal of two axes."},
    },
};

}  // namespace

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
  const int64_t side = side_for(x.numel(), offset, "diag");
  return with_diagonal(full({side, side}, padding, x.dtype()), offset, x);
}

Tensor diagflat(const Tensor& x, int64_t offset) { return diag(flatten(x), offset); }

Tensor trace(const Tensor& x, int64_t offset, int64_t first_axis, int64_t second_axis) {
  return cast(sum(diagonal(x, offset, first_axis, second_axis), {-1}), x.dtype());
}

Tensor diag_embed(const Tensor& x, int64_t offset, int64_t first_axis, int64_t second_axis) {
  constexpr std::string_view kOp = "diag_embed";
  check(x.ndim() > 0, kOp, "a 0-d tensor has no axis to put on a diagonal");
  const uint32_t square = axis_mask({first_axis, second_axis}, x.ndim() + 1, kOp);
  Shape shape;
  for (int axis = 0, own = 0; axis <= x.ndim(); ++axis) {
    shape.push_back(has_axis(square, axis) ? side_for(x.shape(-1), offset, kOp) : x.shape(own++));
  }
  Tensor matrices = empty_on(x.place(), shape, x.dtype()).copy_(0);
  diagonal(matrices, offset, first_axis, second_axis).copy_(x);
  return matrices;
}

Tensor fill_diagonal_(const Tensor& x, const Scalar& value, int64_t offset, bool wrap) {
  constexpr std::string_view kOp = "fill_diagonal_";
  const bool is_cube =
      std::ranges::adjacent_find(x.shape(), std::not_equal_to()) == x.shape().end();
  check(x.ndim() == 2 || (x.ndim() > 2 && is_cube), kOp,
        "the shape {} is neither a matrix nor has it more axes, all of one length", x.shape());
  const Tensor number = number_for(value, x.dtype(), kOp);
  const int64_t columns = x.shape(-1);
  const int64_t shift = std::clamp(offset, -columns, columns);
  const int64_t rows = wrap ? x.shape(0) : std::min(x.shape(0), columns);
  // Each run of columns + 1 rows has an element in its rows [first, first + length).
  const int64_t first = std::max<int64_t>(-shift, 0);
  const int64_t length = columns - std::abs(shift);
  if (x.numel() == 0 || length == 0) return x;
  const int64_t count =
      rows / (columns + 1) * length + std::clamp<int64_t>(rows % (columns + 1) - first, 0, length);
  const Tensor order = arange(count);
  const Tensor within = remainder(order, length) + first;
  Tensors indices(x.ndim() - 1, floor_divide(order, length) * (columns + 1) + within);
  indices.push_back(within + shift);
  put_slices(x, indices, number, {0});
  return x;
}

}  // namespace oarlock
