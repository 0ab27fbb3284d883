// Sorting, and what builds on it. Kernels only find positions; gradients come from picking those.
#include "op/attrs/sorting.h"

#include <algorithm>

#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/sorting.h"
#include "ops/autocast/one_op.h"
#include "ops/index/gather.h"
#include "ops/index/positions.h"

namespace oarlock {
namespace {

void infer_argsort(OpCall& call) {
  check_ordered(call.in(0), {});
  Shape shape = call.in(0).shape();
  shape[shape.size() - 1] = call.attrs.as<SortAttrs>().count;
  call.add_output(shape, kInt64);
  call.set_kernel_dtype(call.in(0).dtype());
}

void infer_searchsorted(OpCall& call) {
  const Tensor& sorted = call.in(0);
  const Tensor& values = call.in(1);
  check_ordered(sorted, {});
  const bool has_same_rows =
      sorted.ndim() > 1 && values.ndim() == sorted.ndim() &&
      std::equal(sorted.shape().begin(), sorted.shape().end() - 1, values.shape().begin());
  check(sorted.ndim() == 1 || has_same_rows, {},
        "values of shape {} do not match sorted rows of shape {}", values.shape(), sorted.shape());
  call.add_output(values.shape(), kInt64);
  call.set_kernel_dtype(sorted.dtype());
}

const OpDef kArgsort{
    .name = "argsort",
    .infer = infer_argsort,
    .tags = kLeadingBatch,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kSearchsorted{
    .name = "searchsorted",
    .infer = infer_searchsorted,
    .vjp = NoRule::kNotDifferentiable,
};

Tensor first_positions(const Tensor& x, int64_t count, int64_t axis, bool descending) {
  const SortAttrs attrs{count, descending ? 1 : 0};
  if (x.ndim() == 0) return reshape_exactly(apply(kArgsort, {flatten(x)}, attrs), {});
  if (axis == -1 || axis == x.ndim() - 1) return apply(kArgsort, {x}, attrs);
  return contiguous(swapaxes(apply(kArgsort, {swapaxes(x, axis, -1)}, attrs), axis, -1));
}

Tensor pick(const Tensor& x, const Tensor& positions, int64_t axis) {
  return x.ndim() == 0 ? clone(x) : take_along_axis(x, positions, axis, /*broadcast=*/false);
}

// The order of a matrix's rows as words in a dictionary: stable sorts, from the last column on.
Tensor dictionary_order(const Tensor& rows) {
  if (rows.numel() == 0) return arange(rows.shape(0));
  Tensor order = argsort(rows[{Slice(), -1}]);
  for (int64_t column = rows.shape(1) - 2; column >= 0; --column) {
    order = take(order, argsort(take(rows[{Slice(), column}], order)));
  }
  return order;
}

struct WantedResults {
  bool index = true;
  bool inverse = true;
  bool counts = true;
};

Distinct distinct(const Tensor& x, std::optional<int64_t> axis, bool sorts,
                  WantedResults wanted = {}) {
  const Tensor source = axis && x.ndim() > 0 ? make_alias(x) : flatten(make_alias(x));
  const int along = normalize_axis(axis.value_or(0), source.ndim(), "unique");
  const Tensor slices = moveaxis(source, along, 0);
  const int64_t count = slices.shape(0);
  const Tensor rows = reshape_exactly(slices, {count, product(slices.shape(), 1, slices.ndim())});
  const Tensor order = sorts ? dictionary_order(rows) : Tensor();
  const Tensor ordered = sorts ? take(rows, order) : rows;
  const Tensor differs = ordered[Slice(1, {})] != ordered[Slice({}, -1)];
  const Tensor is_new = concat({ones({std::min<int64_t>(count, 1)}, kBool),
                                rows.shape(1) == 1 ? flatten(differs) : any(differs, {1})});
  const Tensor starts = flatten(nonzero(is_new));
  const Tensor index = sorts ? take(order, starts) : starts;
  Distinct found{take(source, index, along), index};
  if (wanted.counts)
    found.counts = concat({starts, full({1}, count, kInt64)})[Slice(1, {})] - starts;
  if (wanted.inverse) {
    const Tensor ranks = cumsum(cast(is_new, kInt64)) - 1;
    found.inverse = sorts ? empty({count}, kInt64) : ranks;
    if (sorts) put_slices(found.inverse, {order}, ranks, {0});
  }
  return found;
}

std::vector<Tensor> as_list(const Ranked& found) { return {found.values, found.indices}; }

TensorOrTuple list_distinct(const Tensor& x, std::optional<int64_t> axis, DType dtype, bool sorts,
                            WantedResults wanted) {
  check_position_dtype(dtype, axis ? length_of(x, *axis, "unique") : x.numel());
  Distinct found = distinct(x, axis, sorts, wanted);
  if (!wanted.index && !wanted.inverse && !wanted.counts) return std::move(found.values);
  std::vector<Tensor> results{found.values};
  if (wanted.index) results.push_back(cast(found.index, dtype));
  if (wanted.inverse) results.push_back(cast(found.inverse, dtype));
  if (wanted.counts) results.push_back(cast(found.counts, dtype));
  return results;
}

Tensor search(const Tensor& sorted, const Tensor& values, bool out_int32, bool right,
              std::optional<std::string_view> side, const Tensor& sorter) {
  check(!side || side == "right" || (side == "left" && !right), {},
        "side='{}' is neither 'left' nor 'right', or contradicts right=True", side.value_or(""));
  const DType dtype = out_int32 ? kInt32 : kInt64;
  check_position_dtype(dtype, length_of(sorted, -1, "searchsorted"));
  const Tensor rows = sorter.defined() ? take_along_axis(sorted, sorter, -1) : sorted;
  return cast(searchsorted(rows, values, right || side == "right"), dtype);
}

constexpr const char* kSortParameters = "x, axis=-1, descending=False, stable=False, name=None";

const Exports kSearchExports{
    "tensor.search",
    {
        {"argsort",
         +[](const Tensor& x, int64_t axis, bool descending, bool /*stable*/) {
           return argsort(x, axis, descending);
         },
         "x|input, axis|dim=-1, descending=False, stable=False, name=None", kFunction | kMethod,
         "The positions that sort x along `axis`. NaN is the largest, and the sort is always "
         "stable."},
        {"sort",
         +[](const Tensor& x, int64_t axis, bool descending, bool /*stable*/) {
           return sort(x, axis, descending);
         },
         kSortParameters, kFunction | kMethod,
         "The values of x in order along `axis`. NaN is the largest, and the sort is always "
         "stable."},
        {"msort", +[](const Tensor& x) { return sort(x, 0); }, "input, *, out=None",
         kFunction | kMethod, "The values in order along the first axis."},
        {"topk",
         +[](const Tensor& x, int64_t k, std::optional<int64_t> axis, bool largest,
             bool /*sorted*/) { return as_list(topk(x, k, axis.value_or(-1), largest)); },
         "x|input, k: whole_float, axis|dim=None, largest=True, sorted=True, name=None, *, out=None"
         " -> Ranked(values, indices)",
         kFunction | kMethod,
         "The `k` largest or smallest values along `axis` (the last if None), always in order, and "
         "their positions."},
        {"kthvalue",
         +[](const Tensor& x, int64_t k, std::optional<int64_t> axis, bool keepdim) {
           return as_list(kthvalue(x, k, axis.value_or(-1), keepdim));
         },
         "x, k, axis=None, keepdim=False, name=None -> Ranked(values, indices)",
         kFunction | kMethod,
         "The `k`th smallest value along `axis` (the last if None), and its position."},
        {"searchsorted", &search,
         "sorted_sequence, values|input, out_int32=False, right=False, name=None, *, side=None, "
         "out=None, sorter=None",
         kFunction,
         "Where each value would go in its sorted row: before its equals, unless `right`."},
        {"bucketize",
         +[](const Tensor& x, const Tensor& boundaries, bool out_int32, bool right) {
           check(boundaries.ndim() == 1, "bucketize",
                 "the boundaries have the shape {}, and are not a vector", boundaries.shape());
           return search(boundaries, x, out_int32, right, {}, {});
         },
         "x|input, sorted_sequence|boundaries, out_int32=False, right=False, name=None, *, "
         "out=None",
         kFunction | kMethod,
         "How many of the sorted boundaries are below each element, or with `right` not above it."},
    },
};

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"unique",
         +[](const Tensor& x, bool index, bool inverse, bool counts, std::optional<int64_t> axis,
             DType dtype, bool /*sorted*/) {
           return list_distinct(x, axis, dtype, /*sorts=*/true, {index, inverse, counts});
         },
         "x|input, return_index=False, return_inverse=False, return_counts=False, axis|dim=None, "
         "dtype='int64', sorted=True, name=None",
         kFunction | kMethod,
         "The distinct elements, or slices along `axis`, always in ascending order.\n\n"
         "On request also where each first occurs, which of them each element is, and their "
         "counts."},
        {"unique_consecutive",
         +[](const Tensor& x, bool inverse, bool counts, std::optional<int64_t> axis, DType dtype) {
           return list_distinct(x, axis, dtype, /*sorts=*/false, {false, inverse, counts});
         },
         "x|input, return_inverse=False, return_counts=False, axis|dim=None, dtype='int64', "
         "name=None",
         kFunction | kMethod, "As unique, but merges only equal neighbours, and does not sort."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"isin",
         +[](const Tensor& x, const Tensor& candidates, bool /*assume_unique*/, bool invert) {
           return invert ? ~isin(x, candidates) : isin(x, candidates);
         },
         "x|elements, test_x|test_elements, assume_unique=False, invert=False, name=None",
         kFunction | kMethod, "Whether each element of x equals some element of `test_x`."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"bincount", &bincount, "x|input, weights=None, minlength=0, name=None",
         kFunction | kMethod,
         "How often each of 0, 1, ... occurs in a vector, or the sum of its `weights`."},
    },
};

}  // namespace

Tensor argsort(const Tensor& x, int64_t axis, bool descending) {
  return first_positions(x, length_of(x, axis, "argsort"), axis, descending);
}

Tensor sort(const Tensor& x, int64_t axis, bool descending) {
  return pick(x, first_positions(x, length_of(x, axis, "sort"), axis, descending), axis);
}

Ranked topk(const Tensor& x, int64_t k, int64_t axis, bool largest) {
  const int64_t length = length_of(x, axis, "topk");
  check(k >= 1 && k <= length, "topk", "k={} is outside [1, {}]", k, length);
  const Tensor positions = first_positions(x, k, axis, largest);
  return {pick(x, positions, axis), positions};
}

Ranked kthvalue(const Tensor& x, int64_t k, int64_t axis, bool keepdim) {
  const int64_t length = length_of(x, axis, "kthvalue");
  check(k >= 1 && k <= length, "kthvalue", "k={} is outside [1, {}]", k, length);
  Tensor position = first_positions(x, k, axis, /*descending=*/false);
  if (k > 1) position = clone(narrow(position, axis, k - 1, 1));
  const Tensor value = pick(x, position, axis);
  if (keepdim) return {value, position};
  return {squeeze(value, {axis}), squeeze(position, {axis})};
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right) {
  check_ordered(values, "searchsorted");
  DType common = sorted.dtype();
  if (values.dtype() != common) {
    common = is_inexact(common) || is_inexact(values.dtype()) ? std::max(common, kFloat64) : kInt64;
  }
  return apply(kSearchsorted, {cast(make_alias(sorted), common), cast(make_alias(values), common)},
               SearchAttrs{right ? 1 : 0});
}

const OpDef kIsin = composite("isin", {AmpClass::kNever});

Tensor isin(const Tensor& x, const Tensor& candidates) {
  return as_one_op(kIsin, x, candidates, [&](const Tensor& x, const Tensor& candidates) {
    constexpr int64_t kFew = 32;  // Comparing with each of these is quicker than a search.
    const Tensor values = flatten(make_alias(x));
    const Tensor listed = flatten(make_alias(candidates));
    if (listed.numel() <= kFew || is_complex(x.dtype()) || is_complex(listed.dtype())) {
      return reshape_exactly(any(unsqueeze(listed, {1}) == values, {0}), x.shape());
    }
    const Tensor sorted = sort(listed);
    const Tensor nearest = take(sorted, minimum(searchsorted(sorted, values), sorted.numel() - 1));
    return reshape_exactly(nearest == values, x.shape());
  });
}

Distinct unique(const Tensor& x, std::optional<int64_t> axis) { return distinct(x, axis, true); }

Distinct unique_consecutive(const Tensor& x, std::optional<int64_t> axis) {
  return distinct(x, axis, false);
}

Tensor bincount(const Tensor& x, const Tensor& weights, int64_t minlength) {
  constexpr std::string_view kOp = "bincount";
  check_type(is_integer(x.dtype()), kOp, "counts integers, not {}", x.dtype());
  check(x.ndim() == 1, kOp, "x has the shape {}, and is not a vector", x.shape());
  check(minlength >= 0, kOp, "minlength={} is negative", minlength);
  int64_t length = minlength;
  if (x.numel() > 0) {
    const int64_t least = read_scalar(min(x)).to_int();
    check(least >= 0, kOp, "x holds the negative number {}", least);
    length = std::max(length, checked_add(read_scalar(max(x)).to_int(), 1, kOp));
  }
  if (weights.defined()) {
    check(weights.shape() == x.shape(), kOp, "weights of shape {} do not match the shape {}",
          weights.shape(), x.shape());
  }
  const Tensor terms = !weights.defined()            ? expand(ones({}, kInt64), x.shape())
                       : is_inexact(weights.dtype()) ? weights
                                                     : cast(weights, kFloat64);
  return index_add(zeros({length}, terms.dtype()), x, 0, terms);
}

}  // namespace oarlock
