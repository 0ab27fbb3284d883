// Sequences beyond arange and linspace.
#include "oarlock/ops/creation/sequences.h"

#include <algorithm>
#include <cmath>

#include "core/device.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/autocast/state.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// The number of elements of a matrix that lie on or below a diagonal.
int64_t lower_count(int64_t rows, int64_t columns, int64_t offset) {
  const auto staircase = [&](int64_t steps) {  // min(k, columns), summed over k = 1 ... steps.
    const int64_t rising = std::clamp<int64_t>(steps, 0, columns);
    return checked_add(checked_multiply(rising, checked_add(rising, 1)) / 2,
                       checked_multiply(std::max<int64_t>(steps - rising, 0), columns));
  };
  return staircase(checked_add(offset, rows)) - staircase(offset);
}

Tensor triangle_indices(int64_t rows, int64_t columns, int64_t offset, DType dtype, bool lower) {
  check_type(is_integer(dtype), {}, "indices are integers, not {}", dtype);
  const int64_t total = checked_numel({rows, columns});
  number_for(std::max<int64_t>({rows, columns, 1}) - 1, dtype, {});
  // The last diagonal of the lower part.
  const int64_t border = std::clamp(offset, -rows, columns) - (lower ? 0 : 1);
  const int64_t below = lower_count(rows, columns, border);
  const int64_t count = lower ? below : total - below;
  const Tensor table = make_host_tensor({2, count}, kInt64);
  auto* indices = host_data<int64_t>(table);
  for (int64_t row = lower ? std::max<int64_t>(-border, 0) : 0, at = 0; at < count; ++row) {
    const int64_t edge = std::clamp<int64_t>(row + border + 1, 0, columns);
    for (int64_t column = lower ? 0 : edge; column < (lower ? edge : columns); ++column, ++at) {
      indices[at] = row;
      indices[count + at] = column;
    }
  }
  // The copy is an op, which a static function can repeat without running its code.
  return (dtype == kInt64 ? clone(table) : cast(table, dtype)).to(default_place());
}

Tensor closed_range(double start, std::optional<double> end, double step,
                    std::optional<DType> dtype) {
  const double first = end ? start : 0;
  const double last = end.value_or(start);
  const double steps = std::floor((last - first) / step);
  check(step != 0 && std::isfinite(step) && steps < 0x1p62, "range",
        "cannot count from {} to {} in steps of {}", first, last, step);
  return linspace(first, first + steps * step, steps < 0 ? 0 : static_cast<int64_t>(steps) + 1,
                  dtype);
}

const Exports kExports{
    "tensor.creation",
    {
        {"logspace", &logspace,
         "start, stop|end, num|steps: whole_float, base=10.0, dtype=None, name=None", kFunction,
         "`base` to `num` evenly spaced powers from `start` to `stop`, both included."},
        {"tensor.range", &closed_range,
         "start=0, end=None, step=1, dtype=None, *, out=None, device=None, requires_grad=False, "
         "name=None",
         kFunction, "As arange, but `end` is included, and the default dtype is floating."},
        {"tril_indices", &tril_indices, "row, col=None, offset=0, dtype='int64'", kFunction,
         "The rows and the columns of the elements on and below a diagonal, as [2, count]."},
        {"triu_indices", &triu_indices, "row, col=None, offset=0, dtype='int64'", kFunction,
         "The rows and the columns of the elements on and above a diagonal, as [2, count]."},
    },
};

}  // namespace

Tensor logspace(double start, double stop, int64_t num, double base, std::optional<DType> dtype) {
  const AutoCastOff off;
  return cast(pow(base, linspace(start, stop, num, kFloat64)), dtype.value_or(get_default_dtype()));
}

Tensor tril_indices(int64_t rows, std::optional<int64_t> columns, int64_t offset, DType dtype) {
  return triangle_indices(rows, columns.value_or(rows), offset, dtype, /*lower=*/true);
}

Tensor triu_indices(int64_t rows, std::optional<int64_t> columns, int64_t offset, DType dtype) {
  return triangle_indices(rows, columns.value_or(rows), offset, dtype, /*lower=*/false);
}

}  // namespace oarlock
