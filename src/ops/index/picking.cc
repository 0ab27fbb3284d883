// Choosing among tensors, shards and combinations: composites of indexing.
#include "oarlock/ops/picking.h"

#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/index/gather.h"

namespace oarlock {
namespace {

Tensor take_flat(const Tensor& x, const Tensor& index, std::string_view mode) {
  check(mode == "raise" || mode == "wrap" || mode == "clip", "take",
        "mode is 'raise', 'wrap' or 'clip', not '{}'", mode);
  check_type(is_integer(index.dtype()), "take", "indices are integers, not {}", index.dtype());
  const int64_t count = x.numel();
  Tensor positions = cast(index, kInt64);
  if (count > 0 && mode == "wrap") positions = remainder(positions, count);
  if (count > 0 && mode == "clip") positions = clip(positions, 0, count - 1);
  return take(flatten(x), positions);
}

int64_t binomial_coefficient(int64_t n, int64_t k) {
  if (k > n) return 0;
  int64_t count = 1;
  for (int64_t i = 0; i < std::min(k, n - k); ++i) {
    count = checked_multiply(count, n - i, "combinations") / (i + 1);
  }
  return count;
}

// Each row has `length` positions below `size`, which rise by at least `gap`.
Tensor rising_positions(int64_t size, int64_t length, int64_t gap) {
  const int64_t pool = gap == 0 ? checked_add(size, length - 1, "combinations") : size;
  const int64_t count = binomial_coefficient(pool, length);
  Tensor table = make_host_tensor({count, length}, kInt64);
  for (int64_t i = 0; i < count; ++i) {
    int64_t* row = host_data<int64_t>(table) + i * length;
    int64_t moved = 0;  // The last position that can still rise.
    row[0] = 0;
    if (i > 0) {
      std::copy_n(row - length, length, row);
      moved = length - 1;
      while (row[moved] == size - 1 - gap * (length - 1 - moved)) --moved;
      ++row[moved];
    }
    for (int64_t j = moved + 1; j < length; ++j) row[j] = row[j - 1] + gap;
  }
  return table;
}

const Exports kMathExports{
    "tensor.math",
    {
        {"take", &take_flat, "x|input, index, mode='raise', name=None", kFunction | kMethod,
         "The elements at positions that count in row-major order. One outside x is an error, "
         "unless `mode` is 'wrap' or 'clip'."},
        {"multiplex", &multiplex, "inputs, index, name=None", kFunction,
         "Row i of the result is row i of the input that index[i] names."},
        {"cartesian_prod", &cartesian_prod, "x, name=None", kFunction,
         "A row for each way to take one element of every vector."},
        {"combinations", &combinations, "x|input, r=2, with_replacement=False, name=None",
         kFunction | kMethod, "A row for each way to take `r` elements of a vector, in order."},
    },
};

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"shard_index", &shard_index, "input, index_num, nshards, shard_id, ignore_value=-1",
         kFunction | kMethod,
         "Each id's position in one of `nshards` equal runs of range(index_num), or "
         "`ignore_value` outside that run."},
    },
};

const Exports kSearchExports{
    "tensor.search",
    {
        {"argwhere", &nonzero, "input", kFunction | kMethod,
         "The coordinates of the non-zero elements, one row each."},
    },
};

}  // namespace

Tensor multiplex(const std::vector<Tensor>& inputs, const Tensor& index) {
  const Tensor choices = stack(inputs);
  const bool is_column = index.ndim() == 1 || (index.ndim() == 2 && index.shape(1) == 1);
  check(choices.ndim() > 1 && is_column && index.numel() <= choices.shape(1), "multiplex",
        "an index of shape {} does not choose among rows of the shape {}", index.shape(),
        inputs[0].shape());
  return gather_slices(choices, {flatten(index), arange(index.numel())},
                       {.axis = 0, .wrap_negative = 0});
}

Tensor shard_index(const Tensor& ids, int64_t count, int64_t shards, int64_t shard,
                   int64_t ignore_value) {
  constexpr std::string_view kOp = "shard_index";
  check_type(is_integer(ids.dtype()), kOp, "ids are integers, not {}", ids.dtype());
  check(count > 0 && shard >= 0 && shard < shards, kOp, "there is no shard {} of {} for {} ids",
        shard, shards, count);
  const int64_t size = (count - 1) / shards + 1;
  // Looking the ids up among zeros checks their range, wherever they lie.
  const Tensor checked = ids + gather_slices(expand(zeros({}, ids.dtype()), {count}), {ids},
                                             {.axis = 0, .wrap_negative = 0});
  const Tensor local = cast(checked, kInt64) - checked_multiply(shard, size, kOp);
  return where(logical_and(local >= 0, local < size), cast(local, ids.dtype()),
               number_for(ignore_value, ids.dtype(), kOp));
}

Tensor cartesian_prod(const std::vector<Tensor>& vectors) {
  std::vector<Tensor> columns = meshgrid(vectors);
  for (Tensor& column : columns) column = flatten(column);
  return columns.size() == 1 ? columns[0] : stack(columns, 1);
}

Tensor combinations(const Tensor& x, int64_t length, bool with_replacement) {
  check(x.ndim() == 1, "combinations", "the shape {} is not that of a vector", x.shape());
  check(length >= 0, "combinations", "r={} is negative", length);
  if (length == 0) return clone(narrow(x, 0, 0, 0));
  return take(x, rising_positions(x.numel(), length, with_replacement ? 0 : 1));
}

}  // namespace oarlock
