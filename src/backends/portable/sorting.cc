// A merge sort in which each element finds its own place, so no lanes wait for each other.
#include "backends/portable/sorting.h"

#include "backends/portable/elementwise.h"
#include "backends/portable/prelude.h"
#include "op/attrs/sorting.h"

namespace oarlock::portable {
namespace {

const Source kSortRuns{"sort_runs", R"(
const I64 row = over(i, size) * size, first = row + over(i - row, run) * run;
const I64 last = first + run < row + size ? first + run : row + size;
const I64 key = ordering_key(x, i) ^ flip;
I64 at = first;
#pragma unroll 8
for (I64 k = first; k < last; ++k) {
  const I64 other = ordering_key(x, k) ^ flip;
  at += other < key || (other == key && k < i);
}
set_keys(at, key);
set_positions(at, i - row);
)",
                       kOrderingHelpers};

constexpr Source kMergeRuns{"merge_runs", R"(
const I64 row = over(i, size) * size, left = row + over(i - row, 2 * run) * 2 * run;
const I64 right = left + run < row + size ? left + run : row + size;
const I64 key = old_keys(i), others = i < right ? right : left;
I64 low = others, high = i >= right ? right : right + run < row + size ? right + run : row + size;
while (low < high) {
  const I64 middle = (low + high) / 2;
  if (old_keys(middle) < key || (i >= right && old_keys(middle) == key)) low = middle + 1;
  else high = middle;
}
const I64 at = (i < right ? i : i - run) + low - others;
set_keys(at, key);
set_positions(at, old_positions(i));
)"};

const Source kSearch{"searchsorted", R"(
const I64 row = over(i, per_row) * size, key = ordering_key(values, i);
I64 low = 0, high = size;
while (low < high) {
  const I64 middle = (low + high) / 2, other = ordering_key(x, row + middle);
  if (other < key || (right && other == key)) low = middle + 1;
  else high = middle;
}
set_y(i, low);
)",
                     kOrderingHelpers};

void argsort_kernel(const OpCall& call) {
  const Tensor& out = call.out();
  if (out.numel() == 0) return;
  const Tensor& x = call.in(0);
  const Sorted sorted =
      sort_rows(call.place, x, x.shape(-1), call.attrs.as<SortAttrs>().descending != 0);
  copy_into(out, make_alias(sorted.positions, {out.shape(), contiguous_strides(x.shape())}));
}

void searchsorted_kernel(const OpCall& call) {
  const Tensor& values = call.in(1);
  Launch(call.place, kSearch)
      .tensor("x", call.in(0))
      .tensor("values", values)
      .tensor("y", call.out())
      .integer("size", call.in(0).shape(-1))
      .integer("per_row", call.in(0).ndim() == 1 ? values.numel() : values.shape(-1))
      .integer("right", call.attrs.as<SearchAttrs>().right)
      .for_each(values.numel());
}

const RegisterPortable kKernels{
    {"argsort", kReals, argsort_kernel},
    {"searchsorted", kReals, searchsorted_kernel},
};

}  // namespace

Sorted sort_rows(Place place, const Tensor& x, int64_t length, bool descending) {
  const int64_t count = x.numel();
  const auto fresh = [&] {
    return Sorted{scratch(place, {count}, kInt64), scratch(place, {count}, kInt64)};
  };
  // Counting costs the run's length for each element, which beats launches while there are few.
  int64_t run = count <= 4096 ? 1024 : 64;
  const auto finish = [&](Launch& launch, const Sorted& result) {
    launch.tensor("keys", result.keys).tensor("positions", result.positions);
    launch.integer("size", length).integer("run", run).for_each(count);
  };
  Sorted sorted = fresh();
  finish(Launch(place, kSortRuns).tensor("x", x).integer("flip", descending ? -1 : 0), sorted);
  for (; run < length; run *= 2) {
    const Sorted old = std::exchange(sorted, fresh());
    finish(Launch(place, kMergeRuns)
               .tensor("old_keys", old.keys)
               .tensor("old_positions", old.positions),
           sorted);
  }
  return sorted;
}

}  // namespace oarlock::portable
