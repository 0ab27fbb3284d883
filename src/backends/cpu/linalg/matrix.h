// What the kernels of dense linear algebra share: matrices, and batches of them.
//
// Reading order: this file; rows.h, the vector loops; blocked.h, the recursive algorithms for one
// matrix; tiny.h, the same factorizations across a batch; factorizations.cc and solvers.cc, which
// choose between those two. QR and the spectral decompositions call lapack.h instead.
#pragma once

#include <complex>
#include <cstdint>
#include <string>

#include "backends/cpu/gemm/gemm.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/shape.h"
#include "op/kernel.h"

namespace oarlock::cpu {

template <class T>
using RealOf = decltype(std::abs(T{}));
template <class T>
inline constexpr bool kIsComplex = !std::is_same_v<T, RealOf<T>>;

inline constexpr DTypeSet kLinalgDTypes = kFloats | kComplexes;

// Calls body(T{}) with the type of one of kLinalgDTypes.
template <class Body>
void visit_linalg(DType dtype, const Body& body) {
  if (dtype == kComplex64) {
    body(std::complex<float>{});
  } else if (dtype == kComplex128) {
    body(std::complex<double>{});
  } else {
    visit_float(dtype, body);
  }
}

// The `run` of a kernel that is written as `template <class T> void name(const OpCall&)`.
#define OARLOCK_LINALG_KERNEL(name)                                          \
  [](const OpCall& call) {                                                   \
    visit_linalg(call.dtype, [&]<class T>(T) { name<T>(call); }); /*NOLINT*/ \
  }

// A writable matrix with contiguous rows.
template <class T>
struct Matrix {
  T* data;
  int64_t stride;

  T* row(int64_t i) const { return data + i * stride; }
  T& operator()(int64_t i, int64_t j) const { return row(i)[j]; }
  Matrix from(int64_t i, int64_t j) const { return {row(i) + j, stride}; }
  MatrixView<T> view() const { return {data, stride, 1}; }
};

// A temporary matrix. Long rows are padded, so that a column does not fall into few cache sets.
template <class T>
class ScratchMatrix : public Matrix<T> {
 public:
  ScratchMatrix(int64_t rows, int64_t columns)
      : Matrix<T>{nullptr, columns < 64 ? columns : (ceil_div(columns, 16) | 1) * 16},
        memory_(checked_multiply(rows, this->stride)) {
    this->data = memory_.data();
  }

 private:
  Scratch<T> memory_;
};

template <class T>
MatrixView<T> transposed_if(bool condition, MatrixView<T> matrix) {
  return condition ? matrix.transposed() : matrix;
}

inline int64_t count_matrices(const Tensor& x) { return product(x.shape(), 0, x.ndim() - 2); }

// The offset of a batch's item, which has `item_rank` axes. `x` may have any strides.
int64_t offset_in_batch(const Tensor& x, int64_t index, int item_rank = 2);

template <class T>
MatrixView<T> matrix_at(const Tensor& x, int64_t index) {
  return {host_data<T>(x) + offset_in_batch(x, index), x.strides()[x.ndim() - 2],
          x.strides()[x.ndim() - 1]};
}

// Of a contiguous result.
template <class T>
Matrix<T> result_at(const Tensor& y, int64_t index) {
  const int64_t columns = y.shape(-1);
  return {host_data<T>(y) + index * y.shape(-2) * columns, columns};
}

// For errors: "the matrix", or "the matrix at [1, 0] of the batch".
std::string name_of_matrix(const Tensor& x, int64_t index);

// Calls body(index) for each matrix of `x`, on several threads. A lone matrix leaves them to
// `body`.
void for_each_matrix(const Tensor& x, FunctionRef<void(int64_t)> body);

}  // namespace oarlock::cpu
