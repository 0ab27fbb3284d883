// Copies with a part replaced: composites of indexing.
#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/scatter.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/index/gather.h"
#include "ops/shape/slicing.h"

namespace oarlock {
namespace {

const OpDef kIndexPutCopy = composite("index_put_copy");
const OpDef kIndexFill = composite("index_fill");
const OpDef kMaskedScatter = composite("masked_scatter");
const OpDef kReplacePart = composite("replace_part", {AmpClass::kNever});

// A copy of `x` in which what view_of(copy) shows is `value`.
template <class View>
Tensor with_part(const Tensor& x, const Tensor& value, bool broadcast, const View& view_of) {
  return as_one_op(kReplacePart, x, value, [&](const Tensor& x, const Tensor& value) {
    Tensor whole = clone(x);
    const Tensor part = view_of(whole);
    check(broadcast ? broadcasts_to(value.shape(), part.shape()) : value.shape() == part.shape(),
          {}, "values of shape {} do not fit a part of shape {}", value.shape(), part.shape());
    part.copy_(value);
    return whole;
  });
}

constexpr const char* kIndexPutParameters =
    "x|input, indices, value|values, accumulate=False, name=None";

const Exports kExports{
    "tensor.manipulation",
    {
        {"index_put", &index_put, kIndexPutParameters, kFunction | kMethod,
         "A copy of x after x[indices] = value. With `accumulate` the value is added, once for "
         "each repeat."},
        {"index_put_", &index_put_, kIndexPutParameters, kFunction | kMethod,
         "As index_put, but changes x and returns it."},
        {"index_fill", &index_fill, "x|input, index, axis|dim, value, name=None",
         kFunction | kMethod | kInPlace, "A copy of x with one number in the slices at `index`."},
        {"masked_scatter", &masked_scatter, "x|input, mask, value|source, name=None",
         kFunction | kMethod | kInPlace,
         "A copy of x with the elements of `value`, one after another, where `mask` holds."},
        {"scatter_nd", &scatter_nd, "index, updates, shape, name=None", kFunction | kMethod,
         "Zeros of that shape, with `updates` added where gather_nd would read."},
        {"select_scatter", &select_scatter, "x|input, values|src, axis|dim, index, name=None",
         kFunction | kMethod, "A copy of x with `values` at one position of `axis`."},
        {"slice_scatter", &slice_scatter, "x|input, value, axes, starts, ends, strides, name=None",
         kFunction | kMethod,
         "A copy of x with `value` in the part that strided_slice would take."},
        {"diagonal_scatter", &diagonal_scatter,
         "x|input, y|src, offset=0, axis1|dim1=0, axis2|dim2=1, name=None", kFunction | kMethod,
         "A copy of x with y on a diagonal of two axes."},
        {"fill_diagonal_tensor", &diagonal_scatter, "x, y, offset=0, dim1=0, dim2=1, name=None",
         kMethod | kInPlaceMethod, "A copy of x with y on a diagonal of two axes."},
    },
};

}  // namespace

Tensor index_put(const Tensor& x, const std::vector<Tensor>& indices, const Tensor& value,
                 bool accumulate) {
  return as_one_op(kIndexPutCopy, x, value, [&](const Tensor& x, const Tensor& value) {
    return cast(index_put_(accumulate ? wide_copy(x) : clone(x), indices, value, accumulate),
                x.dtype());
  });
}

Tensor index_fill(const Tensor& x, const Tensor& index, int64_t axis, const Operand& value) {
  constexpr std::string_view kOp = "index_fill";
  const int along = existing_axis(x, axis, kOp);
  check(index.ndim() <= 1, kOp, "the index has the shape {}, and is not a vector", index.shape());
  const Tensor number =
      value.is_tensor() ? value.tensor() : number_for(value.scalar(), x.dtype(), kOp);
  check(number.numel() == 1, kOp, "the value has the shape {}, and is not one number",
        number.shape());
  return as_one_op(kIndexFill, x, number, [&](const Tensor& x, const Tensor& number) {
    Tensor result = clone(x);
    put_slices(result, {index}, reshape_exactly(number, {}), {along});
    return result;
  });
}

Tensor masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& value) {
  return as_one_op(kMaskedScatter, x, value, [&](const Tensor& x, const Tensor& value) {
    constexpr std::string_view kOp = "masked_scatter";
    check_type(mask.dtype() == kBool, kOp, "the mask is {}, not bool", mask.dtype());
    check(broadcasts_to(mask.shape(), x.shape()), kOp,
          "a mask of shape {} does not broadcast to the shape {}", mask.shape(), x.shape());
    check(value.dtype() == x.dtype(), kOp, "the values are {}, not {}", value.dtype(), x.dtype());
    const Tensor chosen = expand(mask, x.shape());
    if (value.numel() == 0 && x.numel() > 0) {
      check(read_scalar(any(mask)).to_int() == 0, kOp, "there are no values for the mask");
      return clone(x);
    }
    // The positions before the first chosen one are -1, which is valid and is not used.
    const Tensor positions = reshape_exactly(cumsum(cast(chosen, kInt64)) - 1, x.shape());
    return where(chosen, take(flatten(value), positions), x);
  });
}

Tensor scatter_nd(const Tensor& index, const Tensor& updates, const Shape& shape) {
  return scatter_nd_add(expand(zeros({}, updates.dtype()), shape), index, updates);
}

Tensor select_scatter(const Tensor& x, const Tensor& values, int64_t axis, int64_t index) {
  std::vector<Index> subscript(existing_axis(x, axis, "select_scatter"), Slice());
  subscript.emplace_back(index);
  return with_part(x, values, /*broadcast=*/false,
                   [&](const Tensor& whole) { return get_item(whole, subscript); });
}

Tensor slice_scatter(const Tensor& x, const Tensor& value, const Dims& axes, const Dims& starts,
                     const Dims& ends, const Dims& steps) {
  Tensor fitted = value;
  while (fitted.ndim() > x.ndim() && fitted.shape(0) == 1) fitted = fitted[0];
  return with_part(x, fitted, /*broadcast=*/true, [&](const Tensor& whole) {
    return strided_slice(whole, axes, starts, ends, steps);
  });
}

Tensor diagonal_scatter(const Tensor& x, const Tensor& y, int64_t offset, int64_t first_axis,
                        int64_t second_axis) {
  // Paddle also takes one diagonal as a row.
  const bool is_row = x.ndim() == 2 && y.ndim() == 2 && y.shape(0) == 1;
  return with_part(x, is_row ? flatten(y) : y, /*broadcast=*/false, [&](const Tensor& whole) {
    return diagonal(whole, offset, first_axis, second_axis);
  });
}

}  // namespace oarlock
