// COO and CSR tensors as Python and saved programs pass them: a list of three dense tensors.
//
// These are the coordinates, the values, and a *header* without elements, whose dtype is that of
// the indices and whose shape is [0, is_csr, order, the dense shape...]. Sizes that travel as a
// shape stay free in a saved program, and cost no read of a value.
#include "oarlock/ops/creation/filled.h"
#include "ops/sparse/entries.h"

namespace oarlock::sparse {
namespace {

using Parts = std::vector<Tensor>;
constexpr int kFlagAxes = 3;

Parts pack(const Entries& x) {
  check(x.shape.size() <= kMaxRank - kFlagAxes, {}, "a sparse tensor has at most {} axes, not {}",
        kMaxRank - kFlagAxes, x.shape.size());
  Shape header{0, x.is_csr ? 1 : 0, static_cast<int64_t>(x.order)};
  header.append(x.shape.begin(), x.shape.end());
  return {x.coordinates, x.values, empty(header, x.index_dtype)};
}

Parts pack(const SparseTensor& x) { return pack(x.entries()); }

// Coordinates that a damaged program made up are left to the ops, which check every index.
SparseTensor unpack(const Parts& parts) {
  const auto require = [](bool holds) {
    check(holds, {}, "these tensors are not the parts of a sparse tensor");
  };
  require(parts.size() == 3 && parts[2].ndim() > kFlagAxes && is_integer(parts[2].dtype()));
  const Shape& header = parts[2].shape();
  require(header[1] <= 1 && header[2] <= static_cast<int64_t>(Order::kAscending));
  const Entries x{parts[0],
                  parts[1],
                  {header.begin() + kFlagAxes, header.end()},
                  static_cast<Order>(header[2]),
                  header[1] == 1,
                  parts[2].dtype()};
  const int rank = x.shape.size();
  require(parts[0].dtype() == kInt64 && parts[0].ndim() == 2 && parts[0].shape(0) >= 1 &&
          parts[0].shape(0) <= rank);
  require(x.values.shape() == with_rows(count_of(x), dense_shape(x)));
  require(!x.is_csr || ((rank == 2 || rank == 3) && sparse_axes(x) == rank));
  checked_numel(x.shape);
  return SparseTensor(x);
}

template <auto kFunction>
Parts binary(const Parts& x, const Parts& y) {
  return pack(kFunction(unpack(x), unpack(y)));
}

template <auto kMethod>
Tensor dense_part(const Parts& x) {
  return (unpack(x).*kMethod)();
}

Parts with_index_dtype(const Parts& x, DType dtype) {
  check_type(is_integer(dtype), {}, "indices must be integers, not {}", dtype);
  Entries result = unpack(x).entries();
  result.index_dtype = dtype;
  return pack(result);
}

Parts pca_parts(const Parts& x, std::optional<int64_t> rank, bool center, int64_t iterations) {
  const LowRank found = pca_lowrank(unpack(x), rank, center, iterations);
  return {found.u, found.s, found.v};
}

const Exports kExports{
    {"sparse_pca_lowrank", &pca_parts, "x, q=None, center=True, niter=2", kInternal,
     "The principal components of a sparse matrix."},
    {"sparse_coo",
     +[](const Tensor& indices, const Tensor& values, const std::optional<Dims>& shape) {
       return pack(SparseTensor::coo(indices, values, shape));
     },
     "indices, values, shape=None", kInternal, "The parts of a COO tensor."},
    {"sparse_csr",
     +[](const Tensor& crows, const Tensor& cols, const Tensor& values,
         const std::optional<Dims>& shape) {
       return pack(SparseTensor::csr(crows, cols, values, shape));
     },
     "crows, cols, values, shape=None", kInternal, "The parts of a CSR tensor."},
    {"sparse_from_dense",
     +[](const Tensor& x, int64_t axes) { return pack(SparseTensor::from_dense(x, axes)); },
     "x, sparse_dim", kInternal, "The parts of a dense tensor's COO form."},
    {"sparse_to_coo", +[](const Parts& x) { return pack(unpack(x).to_coo()); }, "x", kInternal,
     "A sparse tensor as COO."},
    {"sparse_to_csr", +[](const Parts& x) { return pack(unpack(x).to_csr()); }, "x", kInternal,
     "A sparse tensor as CSR."},
    {"sparse_to_dense", &dense_part<&SparseTensor::to_dense>, "x", kInternal,
     "A sparse tensor as a dense one."},
    {"sparse_indices", &dense_part<&SparseTensor::indices>, "x", kInternal,
     "The indices of a COO tensor."},
    {"sparse_crows", &dense_part<&SparseTensor::crows>, "x", kInternal,
     "The row offsets of a CSR tensor."},
    {"sparse_cols", &dense_part<&SparseTensor::cols>, "x", kInternal,
     "The columns of a CSR tensor."},
    {"sparse_with_index_dtype", &with_index_dtype, "x, dtype", kInternal,
     "The same entries, whose indices read as another dtype."},
    {"sparse_coalesce", +[](const Parts& x) { return pack(coalesce(unpack(x))); }, "x", kInternal,
     "Sorts the entries and sums repeats."},
    {"sparse_without_repeats",
     +[](const Parts& x) { return pack(without_repeats(unpack(x).entries())); }, "x", kInternal,
     "Sums repeated entries. Without any, it keeps their order."},
    {"sparse_values_at",
     +[](const Parts& x, const Parts& pattern) { return values_at(unpack(x), unpack(pattern)); },
     "x, pattern", kInternal, "The value of one sparse tensor at each entry of another."},
    {"sparse_add", &binary<add>, "x, y", kInternal, "The sum of two sparse tensors."},
    {"sparse_subtract", &binary<subtract>, "x, y", kInternal,
     "The difference of two sparse tensors."},
    {"sparse_multiply", &binary<multiply>, "x, y", kInternal,
     "The element-wise product of two sparse tensors."},
    {"sparse_divide", &binary<divide>, "x, y", kInternal, "The quotient of two sparse tensors."},
    {"sparse_mask_as",
     +[](const Tensor& x, const Parts& mask) { return pack(mask_as(x, unpack(mask))); }, "x, mask",
     kInternal, "A dense tensor at the entries of a sparse one."},
    {"sparse_sum",
     +[](const Parts& x, const Dims& axes, bool keepdim) {
       return pack(sum(unpack(x), axes, keepdim));
     },
     "x, axis=None, keepdim=False", kInternal, "Sums axes of a sparse tensor."},
    {"sparse_transpose",
     +[](const Parts& x, const Dims& perm) { return pack(transpose(unpack(x), perm)); }, "x, perm",
     kInternal, "Reorders the axes of a sparse tensor."},
    {"sparse_reshape",
     +[](const Parts& x, const Dims& shape) { return pack(reshape(unpack(x), shape)); }, "x, shape",
     kInternal, "A sparse tensor in another shape."},
    {"sparse_slice",
     +[](const Parts& x, const Dims& axes, const Dims& starts, const Dims& ends) {
       return pack(slice(unpack(x), axes, starts, ends));
     },
     "x, axes, starts, ends", kInternal, "A box of a sparse tensor."},
    {"sparse_times_dense", +[](const Parts& x, const Tensor& y) { return matmul(unpack(x), y); },
     "x, y", kInternal, "The product of a sparse matrix and a dense one."},
    {"dense_times_sparse", +[](const Tensor& x, const Parts& y) { return matmul(x, unpack(y)); },
     "x, y", kInternal, "The product of a dense matrix and a sparse one."},
    {"sparse_times_sparse",
     +[](const Parts& x, const Parts& y) { return pack(matmul(unpack(x), unpack(y))); }, "x, y",
     kInternal, "The product of two sparse matrices."},
    {"sparse_masked_matmul",
     +[](const Tensor& x, const Tensor& y, const Parts& mask) {
       return pack(masked_matmul(x, y, unpack(mask)));
     },
     "x, y, mask", kInternal, "The product of dense matrices at the entries of a sparse one."},
};

}  // namespace
}  // namespace oarlock::sparse
