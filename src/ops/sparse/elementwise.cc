// Functions of COO and CSR tensors that combine elements at the same position.
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/sorting.h"
#include "ops/sparse/entries.h"

namespace oarlock::sparse {
namespace {

// The positions that either of two tensors stores, and which of them each entry is at.
struct Union {
  Union(const Entries& x, const Entries& y) : found(unique(concat({keys_of(x), keys_of(y)}))) {
    first = narrow(found.inverse, 0, 0, count_of(x));
    second = narrow(found.inverse, 0, count_of(x), count_of(y));
  }
  int64_t count() const { return found.values.numel(); }

  Distinct found;
  Tensor first;
  Tensor second;
};

// The entries of two operands, with the same sparse axes.
std::pair<Entries, Entries> aligned(const SparseTensor& x, const SparseTensor& y) {
  check(x.shape() == y.shape(), {}, "sparse tensors do not broadcast, and the shapes are {} and {}",
        x.shape(), y.shape());
  check_type(x.is_csr() == y.is_csr(), {}, "one operand is COO, and the other CSR");
  if (sparse_axes(x.entries()) == sparse_axes(y.entries())) return {x.entries(), y.entries()};
  return {without_dense_axes(x.entries()), without_dense_axes(y.entries())};
}

SparseTensor combine(const SparseTensor& first, const SparseTensor& second,
                     Tensor (*function)(const Operand&, const Operand&)) {
  auto [x, y] = aligned(first, second);
  if (x.order == Order::kAscending && x.coordinates.is_same(y.coordinates)) {
    x.values = function(x.values, y.values);
    return SparseTensor(x);
  }
  const Union both(x, y);
  x.coordinates = take(concat({x.coordinates, y.coordinates}, 1), both.found.index, 1);
  x.values = function(sum_rows(x.values, both.first, both.count()),
                      sum_rows(y.values, both.second, both.count()));
  x.order = Order::kAscending;
  return SparseTensor(x);
}

// The slices of a dense tensor, in the order of their keys.
Tensor slices_of(const Tensor& x, const Entries& like) {
  return reshape_exactly(x, with_rows(checked_numel(sparse_shape(like)), dense_shape(like)));
}

}  // namespace

SparseTensor map_values(const SparseTensor& x,
                        const std::function<Tensor(const Tensor&)>& function) {
  Entries result = without_repeats(x.entries());
  const Shape shape = result.values.shape();
  result.values = function(result.values);
  check(result.values.shape() == shape, "map_values",
        "the function turns values of the shape {} into the shape {}", shape,
        result.values.shape());
  return result_from(x, result);
}

SparseTensor add(const SparseTensor& x, const SparseTensor& y) {
  return combine(x, y, oarlock::add);
}

SparseTensor subtract(const SparseTensor& x, const SparseTensor& y) {
  return combine(x, y, oarlock::subtract);
}

SparseTensor multiply(const SparseTensor& x, const SparseTensor& y) {
  return combine(x, y, oarlock::multiply);
}

SparseTensor divide(const SparseTensor& x, const SparseTensor& y) {
  Entries result = aligned(x, y).first;
  result.values = slices_of(x.to_dense() / y.to_dense(), result);
  result.coordinates = coordinates_of(first_keys(result.values.shape(0)), sparse_shape(result));
  result.order = Order::kAscending;
  return SparseTensor(result);
}

SparseTensor mask_as(const Tensor& x, const SparseTensor& mask) {
  check(x.shape() == mask.shape(), {}, "x has the shape {}, but the mask {}", x.shape(),
        mask.shape());
  Entries result = without_repeats(mask.entries());
  result.values = take(slices_of(x, result), keys_of(result));
  return SparseTensor(result);
}

Tensor values_at(const SparseTensor& x, const SparseTensor& pattern) {
  check(x.shape() == pattern.shape() && sparse_axes(x.entries()) == sparse_axes(pattern.entries()),
        {}, "tensors of the shapes {} and {}, with {} and {} sparse axes, do not match", x.shape(),
        pattern.shape(), sparse_axes(x.entries()), sparse_axes(pattern.entries()));
  const Union both(x.entries(), pattern.entries());
  return take(sum_rows(x.values(), both.first, both.count()), both.second);
}

}  // namespace oarlock::sparse
