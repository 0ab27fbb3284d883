// The kernels that solve with a triangle or with LU factors.
#include <algorithm>

#include "backends/cpu/linalg/blocked.h"
#include "backends/cpu/linalg/rows.h"
#include "backends/cpu/linalg/tiny.h"

namespace oarlock::cpu {
namespace {

// The operands are the matrices and the right-hand sides, and for `solve` the factors and pivots.
template <class T>
void solve(const OpCall& call) {
  const bool is_lu = call.inputs.size() > 2;
  const Tensor& a = call.in(is_lu ? 2 : 0);
  const Tensor& b = call.in(1);
  const auto& options = call.attrs.as<SolveAttrs>();
  int32_t* pivots = is_lu ? host_data<int32_t>(call.in(3)) : nullptr;
  const int64_t n = b.shape(-2);
  const int64_t k = b.shape(-1);
  if (is_tiny_batch(a, k)) {
    return run_tiny({is_lu ? TinyBatch::Job::kLuSolve : TinyBatch::Job::kTriangularSolve, a, b,
                     call.output<T>(), pivots, options});
  }
  for_each_matrix(b, [&](int64_t index) {
    const Matrix<T> x = result_at<T>(call.out(), index);
    const MatrixView<T> matrix = matrix_at<T>(a, index);
    copy_matrix(matrix_at<T>(b, index), n, k, x);
    if (is_lu) return Blocked<T>::solve_lu(matrix, pivots + index * n, options.transposed, n, x, k);
    const Triangle<T> triangle{matrix, options.upper != 0, options.unit_diagonal != 0};
    Blocked<T>::solve_triangular(triangle.transposed_if(options.transposed), n, x, k);
  });
}

// The op only gives a gradient rule to values that were computed outside the graph.
void pass_pseudoinverse(const OpCall& call) {
  visit_linalg(call.dtype, [&]<class T>(T) {
    std::copy_n(call.input<T>(1), call.out().numel(), call.output<T>());
  });
}

const RegisterKernels kKernels{
    {"triangular_solve", kLinalgDTypes, OARLOCK_LINALG_KERNEL(solve), input(0) | input(1)},
    {"solve", kLinalgDTypes, OARLOCK_LINALG_KERNEL(solve), input(0) | input(1) | input(2)},
    {"solve_matrix_grad", kFloats,
     [](const OpCall& call) {
       negated_tiny_products(call.in(0), call.in(1), call.attrs.as<BandAttrs>(), call.out());
     }},
    {"pseudoinverse", kLinalgDTypes, pass_pseudoinverse, input(0)},
};

}  // namespace
}  // namespace oarlock::cpu
