#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/device.h"
#include "core/element.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"

namespace oarlock {
namespace {

// The attribute cells are the dtype, the place, then the shape.
Tensor create(const OpDef& op, Inputs inputs, const Shape& shape, DType dtype, Place place) {
  SmallVector<int64_t, 8> cells = {static_cast<int64_t>(dtype), place.id};
  cells.append(shape.begin(), shape.end());
  return apply(op, inputs, Attrs(cells.data(), cells.size()));
}

void infer_created(OpCall& call) {
  call.place = {static_cast<uint8_t>(call.attrs[1])};
  call.add_output(call.attrs.dims(2, call.attrs.size() - 2), static_cast<DType>(call.attrs[0]));
}

const OpDef kEmpty{
    .name = "empty",
    .kind = OpKind::kAllocation,
    .infer = infer_created,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kFill{
    .name = "fill",
    .infer = infer_created,
    .tags = kTakesLiterals | kOnlyConverts,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kIota{.name = "iota", .infer = infer_created, .vjp = NoRule::kNotDifferentiable};
const OpDef kRamp{.name = "ramp", .infer = infer_created, .vjp = NoRule::kNotDifferentiable};

Tensor filled(const Shape& shape, const Scalar& value, DType dtype, Place place) {
  return create(kFill, {number_for(value, dtype, "full")}, shape, dtype, place);
}

Tensor iota(int64_t count, Place place) { return create(kIota, {}, {count}, kInt64, place); }

// start + i * step, computed in double.
Tensor ramp(int64_t count, double start, double step, DType dtype) {
  const std::array numbers = {start, step};
  const DType computed = dtype == kFloat32 ? kFloat32 : kFloat64;
  return cast(
      create(kRamp, {from_host(numbers.data(), {2}, kFloat64)}, {count}, computed, default_place()),
      dtype);
}

Tensor triangle(const Tensor& x, bool lower, int64_t diagonal) {
  check(x.ndim() >= 2, lower ? "tril" : "triu", "the shape {} is not that of a matrix", x.shape());
  if (x.numel() == 0) return clone(x);
  // Each row of the mask is a window on one line, which has an entry for each diagonal.
  const int64_t rows = x.shape(-2);
  const int64_t columns = x.shape(-1);
  const Tensor numbers = iota(rows + columns - 1, x.place()) - (rows - 1);
  const Tensor line = lower ? numbers <= diagonal : numbers >= diagonal;
  return where(make_alias(line, {{rows, columns}, {-1, 1}, rows - 1}), x, false);
}

Tensor integer_range(int64_t start, int64_t end, int64_t step, DType dtype) {
  const auto span =
      static_cast<uint64_t>(step > 0 ? end : start) - static_cast<uint64_t>(step > 0 ? start : end);
  const uint64_t stride = step > 0 ? step : -static_cast<uint64_t>(step);
  const uint64_t count = (step > 0 ? start < end : start > end) ? (span - 1) / stride + 1 : 0;
  check(count <= INT64_MAX, "arange", "the range from {} to {} has too many elements", start, end);
  if (count > 0 && dtype != kInt64) {  // Refuses ends that would wrap around.
    number_for(start, dtype, "arange");
    number_for(static_cast<int64_t>(start + (count - 1) * step), dtype, "arange");
  }
  const Tensor steps = iota(static_cast<int64_t>(count), default_place());
  return cast(start == 0 && step == 1 ? steps : steps * step + start, dtype);
}

Tensor floating_range(double start, double end, double step, DType dtype) {
  // Whether an end that lies on a step is reached depends on rounding; this rounds as Paddle does.
  const auto single = [](double value) { return static_cast<float>(value); };
  const double count = std::ceil(dtype == kFloat32 ? (single(end) - single(start)) / single(step)
                                                   : (end - start) / step);
  check(std::isfinite(step) && count < 0x1p62, "arange",
        "cannot count from {} to {} in steps of {}", start, end, step);
  return ramp(count > 0 ? static_cast<int64_t>(count) : 0, start, step, dtype);
}

#define OARLOCK_PLACEMENT "device=None, requires_grad=False, pin_memory=False"
constexpr const char* kNewParameters =
    "shape|size, dtype=None, name=None, *, out=None, " OARLOCK_PLACEMENT;
constexpr const char* kLikeParameters = "x|input, dtype=None, name=None, *, " OARLOCK_PLACEMENT;

const Exports kCreationExports{
    "tensor.creation",
    {
        {"empty", &empty, kNewParameters, kFunction | kSpread,
         "A tensor whose values are not set."},
        {"zeros", &zeros, kNewParameters, kFunction | kSpread, "A tensor of zeros."},
        {"ones", &ones, kNewParameters, kFunction | kSpread, "A tensor of ones."},
        {"full", &full,
         "shape|size, fill_value: numeric_text, dtype=None, name=None, *, "
         "out=None, " OARLOCK_PLACEMENT,
         kFunction,
         "A tensor with every element `fill_value`. An integer value gives the default floating "
         "dtype."},
        {"empty_like", &empty_like, kLikeParameters, kFunction,
         "Unset values, in the shape and dtype of x."},
        {"zeros_like", &zeros_like, kLikeParameters, kFunction,
         "Zeros, in the shape and dtype of x."},
        {"ones_like", &ones_like, kLikeParameters, kFunction, "Ones, in the shape and dtype of x."},
        {"full_like", &full_like,
         "x|input, fill_value, dtype=None, name=None, *, " OARLOCK_PLACEMENT, kFunction,
         "`fill_value` everywhere, in the shape and dtype of x."},
        {"arange", &arange,
         "start=0, end=None, step=1, dtype=None, *, out=None, " OARLOCK_PLACEMENT ", name=None",
         kFunction,
         "start, start + step, ... up to but not including `end`. One argument alone is the end."},
        {"linspace", &linspace,
         "start, stop|end, num|steps: whole_float, dtype=None, name=None, *, out=None, "
         "device=None, requires_grad=False",
         kFunction, "`num` evenly spaced values from `start` to `stop`, both included."},
        {"eye", &eye,
         "num_rows|n, num_columns|m=None, dtype=None, name=None, *, out=None, " OARLOCK_PLACEMENT,
         kFunction, "A matrix with ones on its diagonal and zeros elsewhere."},
        {"tril", &tril, "x|input, diagonal=0, name=None, *, out=None",
         kFunction | kMethod | kInPlace, "x with zeros above the given diagonal."},
        {"triu", &triu, "x|input, diagonal=0, name=None, *, out=None",
         kFunction | kMethod | kInPlace, "x with zeros below the given diagonal."},
    },
};

template <int kValue>
Tensor new_filled(const Tensor& x, const Shape& shape, std::optional<DType> dtype) {
  return filled(shape, kValue, dtype.value_or(x.dtype()), x.place());
}

constexpr const char* kNewLikeParameters = "self, size, *, dtype=None, " OARLOCK_PLACEMENT;

const Exports kMethodExports{
    {"new_zeros", &new_filled<0>, kNewLikeParameters, kMethod | kSpread,
     "Zeros, by default with the dtype and place of this tensor."},
    {"new_ones", &new_filled<1>, kNewLikeParameters, kMethod | kSpread,
     "Ones, by default with the dtype and place of this tensor."},
    {"new_empty",
     +[](const Tensor& x, const Shape& shape, std::optional<DType> dtype) {
       return empty_on(x.place(), shape, dtype.value_or(x.dtype()));
     },
     kNewLikeParameters, kMethod | kSpread,
     "Unset values, by default with the dtype and place of this tensor."},
    {"new_full",
     +[](const Tensor& x, const Shape& shape, const Scalar& value, std::optional<DType> dtype) {
       return filled(shape, value, dtype.value_or(x.dtype()), x.place());
     },
     "self, size, fill_value, *, dtype=None, " OARLOCK_PLACEMENT, kMethod,
     "`fill_value` everywhere, by default with the dtype and place of this tensor."},
};

const Exports kStatExports{
    "tensor.stat",
    {
        {"numel", +[](const Tensor& x) { return full({}, x.numel(), kInt64); },
         "x|input, name=None", kFunction | kMethod,
         "The number of elements, as a 0-d tensor. `x.size` gives it as an int."},
    },
};

}  // namespace

Tensor number_for(const Scalar& value, DType dtype, std::string_view op) {
  check_type(is_complex(dtype) || value.to_complex().imag() == 0, op,
             "a complex number does not fit {}", dtype);
  Tensor number = make_scalar(value, dtype);
  if (is_integer(dtype)) {
    check(!is_inexact(value.dtype()) || std::fabs(value.to_double()) < 0x1p63, op,
          "{} does not fit {}", value.to_double(), dtype);
    check(load_scalar(host_data(number), dtype).to_int() == value.to_int(), op,
          "{} does not fit {}", value.to_int(), dtype);
  }
  return number;
}

Tensor from_host(const void* data, const Shape& shape, DType dtype) {
  Tensor x = make_host_tensor(shape, dtype);
  if (x.numel() > 0) std::memcpy(host_data(x), data, x.numel() * item_size(dtype));
  return x;
}

Tensor empty_on(Place place, const Shape& shape, DType dtype) {
  return create(kEmpty, {}, shape, dtype, place);
}

Tensor empty(const Shape& shape, std::optional<DType> dtype) {
  return empty_on(default_place(), shape, dtype.value_or(get_default_dtype()));
}
Tensor zeros(const Shape& shape, std::optional<DType> dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, std::optional<DType> dtype) { return full(shape, 1, dtype); }

Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype) {
  const bool is_real_number = value.dtype() == kInt64 || value.dtype() == kFloat64;
  return filled(shape, value, dtype.value_or(is_real_number ? get_default_dtype() : value.dtype()),
                default_place());
}

Tensor empty_like(const Tensor& x, std::optional<DType> dtype) {
  return empty_on(x.place(), x.shape(), dtype.value_or(x.dtype()));
}
Tensor zeros_like(const Tensor& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }
Tensor ones_like(const Tensor& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Tensor full_like(const Tensor& x, const Scalar& value, std::optional<DType> dtype) {
  return filled(x.shape(), value, dtype.value_or(x.dtype()), x.place());
}

Tensor arange(const Scalar& start, const std::optional<Scalar>& end, const Scalar& step,
              std::optional<DType> dtype) {
  const Scalar first = end ? start : Scalar(0);
  const Scalar last = end.value_or(start);
  const DType widest = std::max({first.dtype(), last.dtype(), step.dtype()});
  check_type(!is_complex(widest), "arange", "complex numbers have no order");
  check(step.to_double() != 0, "arange", "the step is zero");
  if (is_floating(widest)) {
    return floating_range(first.to_double(), last.to_double(), step.to_double(),
                          dtype.value_or(get_default_dtype()));
  }
  return integer_range(first.to_int(), last.to_int(), step.to_int(), dtype.value_or(kInt64));
}

Tensor linspace(double start, double stop, int64_t num, std::optional<DType> dtype) {
  check(num >= 0, "linspace", "num={} is negative", num);
  const double step = num > 1 ? (stop - start) / static_cast<double>(num - 1) : 0;
  Tensor values = ramp(num, start, step, dtype.value_or(get_default_dtype()));
  if (num > 1) narrow(values, 0, num - 1, 1).copy_(make_scalar(stop, kFloat64));
  return values;
}

Tensor eye(int64_t num_rows, std::optional<int64_t> num_columns, std::optional<DType> dtype) {
  Tensor matrix = zeros({num_rows, num_columns.value_or(num_rows)}, dtype);
  const int64_t columns = matrix.shape(1);
  make_alias(matrix, {{std::min(num_rows, columns)}, {columns + 1}}).copy_(1);
  return matrix;
}

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle(x, true, diagonal); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle(x, false, diagonal); }

}  // namespace oarlock
