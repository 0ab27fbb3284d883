// Matrix products with COO and CSR tensors. A sparse matrix is a graph with an edge for each entry,
// so its product with a dense one is message passing. A batch is one block-diagonal matrix.
#include <algorithm>
#include <numeric>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/geometric.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/sorting.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/promotion.h"
#include "ops/geometric/edge_dots.h"
#include "ops/linalg/low_rank.h"
#include "ops/linalg/matrices.h"
#include "ops/sparse/entries.h"

namespace oarlock::sparse {
namespace {

const OpDef kProduct = composite("sparse_product");

Shape product_shape(const Shape& x, const Shape& y) {
  const int rank = x.size();
  check(rank >= 2 && y.size() == rank && std::equal(x.begin(), x.end() - 2, y.begin()) &&
            x[rank - 1] == y[rank - 2],
        {}, "the shapes {} and {} are not [..., m, k] and [..., k, n], with the same batch", x, y);
  Shape shape = x;
  shape[rank - 1] = y[rank - 1];
  checked_numel(shape);
  return shape;
}

// Each entry's row and column in the block-diagonal matrix.
Tensor rows_of(const Entries& x) { return leading_keys(x, x.shape.size() - 1); }
Tensor columns_of(const Entries& x) {
  Dims axes(x.shape.size() - 1, 0);
  std::iota(axes.begin(), axes.end(), 0);
  ++axes[axes.size() - 1];
  return keys_of(x, axes);
}

Tensor stacked_rows(const Tensor& x) {
  return reshape_exactly(x, {product(x.shape(), 0, x.ndim() - 1), x.shape(-1)});
}

// Extends a bilinear function of real tensors to complex ones.
template <class Function>
Tensor bilinear(const Tensor& first, const Tensor& second, const Function& f) {
  return as_one_op(kProduct, first, second, [&](const Tensor& x, const Tensor& y) {
    check_type(x.dtype() != kBool && real_dtype(x.dtype()) == real_dtype(y.dtype()), {},
               "{} cannot be multiplied by {}", x.dtype(), y.dtype());
    if (!is_complex(x.dtype())) {
      return is_complex(y.dtype()) ? complex(f(x, real(y)), f(x, imag(y))) : f(x, y);
    }
    const Tensor a = real(x);
    const Tensor b = imag(x);
    if (!is_complex(y.dtype())) return complex(f(a, y), f(b, y));
    const Tensor c = real(y);
    const Tensor d = imag(y);
    return complex(f(a, c) - f(b, d), f(a, d) + f(b, c));
  });
}

// Row d of the result sums value * y[s] over the entries that go from s to d.
Tensor propagate(const Tensor& values, const Tensor& y, const Tensor& sources,
                 const Tensor& destinations, const Shape& shape) {
  const int64_t rows = product(shape, 0, shape.size() - 1);
  const auto send = [&](const Tensor& numbers, const Tensor& features) {
    return send_ue_recv(features, numbers, sources, destinations, Message::kMultiply,
                        Aggregation::kSum, rows);
  };
  return reshape_exactly(bilinear(values, stacked_rows(y), send), shape);
}

}  // namespace

Tensor matmul(const SparseTensor& x, const Tensor& y) {
  if (y.ndim() == 1 && x.shape().size() == 2) return matmul(x, y.unsqueeze(1)).squeeze({1});
  const Shape shape = product_shape(x.shape(), y.shape());
  const Entries a = without_dense_axes(x.entries());
  return propagate(a.values, y, columns_of(a), rows_of(a), shape);
}

Tensor matmul(const Tensor& x, const SparseTensor& y) {
  if (x.ndim() == 1 && y.shape().size() == 2) return matmul(x.unsqueeze(0), y).squeeze({0});
  Shape shape = product_shape(x.shape(), y.shape());
  std::swap(shape[shape.size() - 2], shape[shape.size() - 1]);
  const Entries b = without_dense_axes(y.entries());
  const Tensor transposed =
      propagate(b.values, swapaxes(x, -2, -1), rows_of(b), columns_of(b), shape);
  return swapaxes(transposed, -2, -1);
}

// Each entry of x meets a run of entries of y: the row that its column names.
SparseTensor matmul(const SparseTensor& x, const SparseTensor& y) {
  check_type(x.is_csr() == y.is_csr(), {}, "one operand is COO, and the other CSR");
  const Shape shape = product_shape(x.shape(), y.shape());
  const Entries a = without_dense_axes(x.entries());
  const Entries b = coalesced(without_dense_axes(y.entries()));
  const Tensor rows = rows_of(b);
  const Tensor columns = columns_of(a);
  const Tensor ends = searchsorted(rows, columns, true);
  const Tensor lengths = ends - searchsorted(rows, columns);
  const Tensor left = repeat_interleave(first_keys(count_of(a)), lengths, 0);
  const Tensor right = first_keys(left.numel()) + take(ends - cumsum(lengths, 0), left);

  const int last = shape.size() - 1;
  const Tensor coordinates = concat({take(narrow(a.coordinates, 0, 0, last), left, 1),
                                     take(narrow(b.coordinates, 0, last, 1), right, 1)});
  Entries result{coordinates, {}, shape, Order::kAny, x.is_csr(), a.index_dtype};
  const Distinct found = unique(keys_of(result));
  result.coordinates = take(coordinates, found.index, 1);
  result.order = Order::kAscending;
  result.values = bilinear(a.values, b.values, [&](const Tensor& u, const Tensor& v) {
    return send_ue_recv(u, take(v, right), left, found.inverse, Message::kMultiply,
                        Aggregation::kSum, found.values.numel())
        .squeeze({1});
  });
  return SparseTensor(result);
}

SparseTensor masked_matmul(const Tensor& x, const Tensor& y, const SparseTensor& mask) {
  const Shape shape = product_shape(x.shape(), y.shape());
  check(shape == mask.shape(), {}, "the product has the shape {}, but the mask {}", shape,
        mask.shape());
  Entries result = without_repeats(without_dense_axes(mask.entries()));
  const Tensor rows = rows_of(result);
  const Tensor columns = columns_of(result);
  result.values =
      bilinear(stacked_rows(x), stacked_rows(swapaxes(y, -2, -1)),
               [&](const Tensor& u, const Tensor& v) { return edge_dots(u, v, rows, columns); });
  return SparseTensor(result);
}

LowRank pca_lowrank(const SparseTensor& x, std::optional<int64_t> rank, bool center,
                    int64_t iterations) {
  check(x.shape().size() == 2, {}, "x must be a matrix, but has the shape {}", x.shape());
  return as_one_op(kLinalg, x.values(), [&](const Tensor& values) {
    Entries entries = x.entries();
    entries.values = values;
    const SparseTensor a(entries);
    // Centring is a symmetric projection, so it can be applied to the dense factor instead.
    const auto centred = [&](const Tensor& y) { return center ? y - y.mean({0}, true) : y; };
    const LinearMap map{x.shape()[0], x.shape()[1], a.dtype(),
                        [&](const Tensor& y) { return centred(matmul(a, y)); },
                        [&](const Tensor& y) { return adjoint(matmul(adjoint(centred(y)), a)); }};
    return low_rank_of(map, rank, iterations, {});
  });
}

}  // namespace oarlock::sparse
