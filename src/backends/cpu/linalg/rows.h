// The two loops that the blocked algorithms need besides gemm(). T is a type of kLinalgDTypes.
#pragma once

#include "backends/cpu/linalg/matrix.h"

namespace oarlock::cpu {

// to = scale * from. They do not overlap.
template <class T>
void copy_matrix(MatrixView<T> from, int64_t rows, int64_t columns, Matrix<T> to,
                 RealOf<T> scale = 1);

// target = (target - the sum of factors[j * factor_stride] * rows.row(j), for j < count) / divisor
template <class T>
struct Elimination {
  T* target;
  int64_t length;
  const T* factors;
  int64_t factor_stride;
  Matrix<T> rows;
  int64_t count;
  T divisor = 1;
};

template <class T>
void eliminate(const Elimination<T>& step);

}  // namespace oarlock::cpu
