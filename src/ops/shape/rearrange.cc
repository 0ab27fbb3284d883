// Repeating, reversing and rotating elements: composites of views and copies.
#include <algorithm>

#include "dispatch/host_read.h"
#include "graph/node.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/sorting.h"
#include "ops/common.h"
#include "ops/shape/slicing.h"

namespace oarlock {
namespace {

Tensor repeat_evenly(const Tensor& x, int64_t repeats, int axis) {
  check(repeats >= 0, "repeat_interleave", "repeats={} is negative", repeats);
  Shape spread = x.shape();
  spread.insert_at(axis + 1, repeats);
  Shape shape = x.shape();
  shape[axis] = checked_multiply(shape[axis], repeats, "repeat_interleave");
  return reshape_exactly(clone(expand(unsqueeze(x, {axis + 1}), spread)), shape);
}

Tensor repeat_each(const Tensor& x, const Tensor& repeats, int axis) {
  constexpr std::string_view kOp = "repeat_interleave";
  check(repeats.shape() == Shape{x.shape(axis)}, kOp,
        "repeats of shape {} do not match an axis of length {}", repeats.shape(), x.shape(axis));
  int64_t total = 0;
  for (const int64_t count : repeats.to_vector<int64_t>()) {
    check(count >= 0, kOp, "the repeats hold the negative number {}", count);
    total = checked_add(total, count, kOp);
  }
  return take(x, searchsorted(cumsum(cast(repeats, kInt64)), arange(total), /*right=*/true), axis);
}

Tensor repeat_to_size(const Tensor& x, const Operand& repeats, std::optional<int64_t> axis,
                      std::optional<int64_t> output_size) {
  Tensor result = repeat_interleave(x, repeats, axis);
  const int64_t size = result.shape(axis.value_or(0));
  check(output_size.value_or(size) == size, {}, "output_size={}, but the repeats give {}",
        output_size.value_or(size), size);
  return result;
}

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"repeat_interleave", &repeat_to_size,
         "x|input, repeats, axis|dim=None, name=None, *, output_size=None", kFunction | kMethod,
         "Repeats each slice along `axis` (each element if None) a number of times, or as often as "
         "a vector says."},
        {"roll", &roll, "x|input, shifts, axis|dim|dims=None, name=None", kFunction | kMethod,
         "Shifts elements along axes, wrapping around. Without axes, in row-major order."},
        {"rot90", &rot90, "x, k=1, axes=[0, 1], name=None", kFunction | kMethod,
         "A copy of x after `k` quarter turns, from the first of `axes` towards the second."},
        {"tile", &tile, "x|input, repeat_times|dims, name=None", kFunction | kMethod | kSpread,
         "A copy of x repeated along its last axes."},
        {"flip",
         &flip,
         "x|input, axis|dim|dims, name=None",
         kFunction | kMethod,
         "A copy of x, reversed along the given axes.",
         {.also = "reverse"}},
        {"repeat", &tile, "input, repeats", kMethod | kSpread,
         "A copy that is repeated along its last axes, as by tile."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"meshgrid",
         +[](const std::vector<Tensor>& vectors, std::optional<std::string_view> indexing) {
           check(!indexing || indexing == "ij" || indexing == "xy", {},
                 "indexing is 'ij' or 'xy', not '{}'", indexing.value_or(""));
           return meshgrid(vectors, indexing == "xy");
         },
         "*x, indexing=None, name=None", kFunction,
         "Each vector, repeated over the grid that they all span. indexing='xy' swaps the grid's "
         "first two axes."},
    },
};

}  // namespace

Tensor repeat_interleave(const Tensor& x, const Operand& repeats, std::optional<int64_t> axis) {
  const DType dtype = repeats.is_tensor() ? repeats.tensor().dtype() : repeats.scalar().dtype();
  check_type(is_integer(dtype), "repeat_interleave", "repeats are integers, not {}", dtype);
  const Tensor source = axis && x.ndim() > 0 ? x : flatten(x);
  const int along = normalize_axis(axis.value_or(0), source.ndim(), "repeat_interleave");
  if (!repeats.is_tensor()) return repeat_evenly(source, repeats.scalar().to_int(), along);
  const Tensor& counts = repeats.tensor();
  return counts.numel() == 1 ? repeat_evenly(source, read_scalar(counts).to_int(), along)
                             : repeat_each(source, counts, along);
}

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes) {
  check(shifts.size() == std::max<int64_t>(axes.size(), 1), "roll",
        "the shifts {} do not match the axes {}", shifts, axes);
  if (axes.empty() || x.ndim() == 0) {
    return reshape_exactly(roll(flatten(x), shifts, axes.empty() ? Dims{0} : axes), x.shape());
  }
  Tensor result = x;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = normalize_axis(axes[i], x.ndim(), "roll");
    const int64_t length = x.shape(axis);
    const int64_t shift = length == 0 ? 0 : (shifts[i] % length + length) % length;
    if (shift == 0) continue;
    const std::vector<Tensor> parts = split_sections(result, {length - shift, shift}, axis);
    result = concat({parts[1], parts[0]}, axis);
  }
  return result.is_same(x) ? clone(x) : result;
}

Tensor rot90(const Tensor& x, int64_t turns, const Dims& axes) {
  check(axes.size() == 2 && x.ndim() >= 2, "rot90", "{} are not two axes of the shape {}", axes,
        x.shape());
  axis_mask(axes, x.ndim(), "rot90");
  const int64_t quarters = (turns % 4 + 4) % 4;
  if (quarters % 2 == 0) return quarters == 0 ? x : flip(x, axes);
  return flip(swapaxes(x, axes[0], axes[1]), {axes[quarters == 1 ? 0 : 1]});
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, bool cartesian) {
  check(!vectors.empty(), "meshgrid", "needs at least one vector");
  const int rank = static_cast<int>(vectors.size());
  const auto axis_of = [&](int i) { return cartesian && rank > 1 && i < 2 ? 1 - i : i; };
  Shape grid(rank, 1);
  for (int i = 0; i < rank; ++i) {
    check(vectors[i].ndim() <= 1, "meshgrid", "input {} has the shape {}, and is not a vector", i,
          vectors[i].shape());
    grid[axis_of(i)] = vectors[i].numel();
  }
  std::vector<Tensor> grids;
  grids.reserve(rank);
  for (int i = 0; i < rank; ++i) {
    Shape line(rank, 1);
    line[axis_of(i)] = vectors[i].numel();
    grids.push_back(clone(expand(reshape_exactly(vectors[i], line), grid)));
  }
  return grids;
}

Tensor tile(const Tensor& x, const Dims& repeats) {
  Shape shape = x.shape();
  while (shape.size() < repeats.size()) shape.insert_at(0, 1);
  Tensor result = reshape_exactly(x, shape);
  const int skipped = shape.size() - repeats.size();
  // Each repeated axis gets a new one in front. A pass takes as many as the rank allows.
  for (int axis = skipped; axis < shape.size();) {
    Shape source{product(shape, 0, axis)};
    Shape repeated = source;
    for (; axis < shape.size() && source.size() + 3 <= kMaxRank; ++axis) {
      const int64_t count = repeats[axis - skipped];
      check(count >= 0, "tile", "the repeats {} hold a negative one", repeats);
      for (const int64_t size : {int64_t{1}, shape[axis]}) source.push_back(size);
      for (const int64_t size : {count, shape[axis]}) repeated.push_back(size);
      shape[axis] = checked_multiply(shape[axis], count, "tile");
    }
    checked_numel(shape, "tile");
    source.push_back(product(shape, axis, shape.size()));
    repeated.push_back(source.back());
    result = contiguous(expand(reshape_exactly(result, source), repeated));
  }
  result = reshape_exactly(result, shape);
  return result.impl().storage.get() == x.impl().storage.get() ? clone(result) : result;
}

Tensor flip(const Tensor& x, const Dims& axes) {
  const uint32_t mask = axes.empty() ? 0 : axis_mask(axes, x.ndim(), "flip");
  AxisRanges ranges = whole_axes(x.shape(), x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (has_axis(mask, axis)) ranges[axis] = {x.shape()[axis] - 1, x.shape()[axis], -1};
  }
  return clone(slice_view(x, ranges));
}

}  // namespace oarlock
