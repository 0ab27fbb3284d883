// Picking elements by coordinates and masks: composites of indexing.
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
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

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"gather_nd", &gather_nd, "x|input, index, name=None", kFunction | kMethod,
         "The elements or slices of x at the coordinates that the last axis of `index` holds."},
        {"scatter_nd_add", &scatter_nd_add, "x|input, index, updates, name=None",
         kFunction | kMethod, "A copy of x with `updates` added where gather_nd would read."},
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
    const Tensor result = wide_copy(x);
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

}  // namespace oarlock
