// Diagonals of matrices.
#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/common.h"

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

const OpDef kDiagonal{
    .name = "diagonal",
    .kind = OpKind::kView,
    .infer = infer_diagonal,
    .linear_in = {input(0)},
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
  const int64_t side =
      checked_add(x.numel(), offset < 0 ? checked_multiply(offset, -1, "diag") : offset, "diag");
  return with_diagonal(full({side, side}, padding, x.dtype()), offset, x);
}

Tensor diagflat(const Tensor& x, int64_t offset) { return diag(flatten(x), offset); }

Tensor trace(const Tensor& x, int64_t offset, int64_t first_axis, int64_t second_axis) {
  return cast(sum(diagonal(x, offset, first_axis, second_axis), {-1}), x.dtype());
}

}  // namespace oarlock
