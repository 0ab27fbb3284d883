// "matmul" and "linear", as few and as large products as their strides allow.
#include "backends/portable/elementwise.h"
#include "backends/portable/gemm.h"
#include "op/attrs/linalg.h"

namespace oarlock::portable {
namespace {

// A vector becomes a row, or with `is_right` a column.
Tensor as_matrices(const Tensor& x, bool is_transposed, bool is_right) {
  if (x.ndim() > 1) return is_transposed ? transposed(x) : x;
  const Tensor row = make_alias(x, {{1, x.shape(0)}, {0, x.strides()[0]}, x.impl().offset});
  return is_right ? transposed(row) : row;
}

// The matrices of a batch, one below the other.
Tensor stacked(Place place, const Tensor& x) {
  const int last = x.ndim() - 1;
  const Axes rows(x.shape(), std::array{x.strides()}, Axes::Order::kRowMajor,
                  axes_between(0, last));
  if (rows.rank() > 1) {
    return viewed_as(with_strides(place, x, contiguous_strides(x.shape())),
                     {rows.count, x.shape(last)});
  }
  const Dims strides = {rows.rank() == 0 ? 0 : rows.stride(0, 0), x.strides()[last]};
  return make_alias(x, {{rows.count, x.shape(last)}, strides, x.impl().offset});
}

void product_kernel(const OpCall& call) {
  const MatmulAttrs attrs = product_attrs(call.attrs);
  const Tensor bias = call.inputs.size() > 2 ? call.in(2) : Tensor();
  Tensor a = as_matrices(call.in(0), attrs.transpose_x != 0, false);
  Tensor b = as_matrices(call.in(1), attrs.transpose_y != 0, true);
  Shape shape;
  if (attrs.sum_batch != 0) {
    a = transposed(stacked(call.place, transposed(a)));
    b = stacked(call.place, b);
  } else if (b.ndim() == 2) {
    a = stacked(call.place, a);
  } else {
    shape = broadcast_shapes({a.shape().begin(), a.shape().end() - 2},
                             {b.shape().begin(), b.shape().end() - 2});
  }
  shape.push_back(a.shape(-2));
  shape.push_back(b.shape(-1));
  gemm(viewed_as(call.out(), shape), a, b, bias);
}

constexpr DTypeSet kProductDTypes = kAnyFloats | dtypes(kInt32, kInt64);
const RegisterPortable kKernels{
    {"matmul", kProductDTypes, product_kernel, kAllInputs},
    {"linear", kProductDTypes, product_kernel, kAllInputs},
};

}  // namespace
}  // namespace oarlock::portable
