#include "backends/cpu/gemm_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <memory>
#include <string_view>

#include "backends/library.h"
#include "backends/onednn/loader.h"
#include "core/allocator.h"
#include "core/check.h"
#include "core/parallel.h"
#include "core/shape.h"

namespace oarlock::cpu {
namespace {

// An operand in the terms of BLAS, row-major. One whose strides BLAS cannot express is copied.
template <class T>
class BlasOperand {
 public:
  BlasOperand(MatrixView<T> view, int64_t rows, int64_t columns) : data(view.data) {
    // An axis of length 1 may have any stride.
    if (columns == 1) view.column_stride = 1;
    if (rows == 1) view.row_stride = view.column_stride == 1 ? columns : 1;
    transposed = view.column_stride != 1;
    stride = transposed ? view.column_stride : view.row_stride;
    const bool fits = (!transposed || view.row_stride == 1) &&
                      stride >= (transposed ? rows : columns) && stride <= INT32_MAX;
    if (fits) return;
    copy_ = std::make_unique<Scratch<T>>(checked_multiply(rows, columns));
    T* copy = copy_->data();
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) copy[i * columns + j] = *view.from(i, j).data;
    }
    data = copy;
    transposed = false;
    stride = columns;
  }

  const T* data;
  bool transposed;
  int64_t stride;

 private:
  std::unique_ptr<Scratch<T>> copy_;
};

// BLAS has none.
template <class T>
void add_bias(const Gemm<T>& p) {
  if (p.bias == nullptr) return;
  parallel_for(p.m, p.n, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      T* row = p.c + i * p.c_row_stride;
      for (int64_t j = 0; j < p.n; ++j) row[j] += p.bias[j];
    }
  });
}

using Dgemm = void (*)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                       double alpha, const double* a, int a_stride, const double* b, int b_stride,
                       double beta, double* c, int c_stride);

// A build with threads of its own would fight OpenMP's for the cores. And on a processor that is
// newer than itself, OpenBLAS takes its slow kernels for the Prescott.
Dgemm open_openblas() {
  constexpr int kOpenMpBuild = 2;
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  const auto threading = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_parallel"));
  const auto core = reinterpret_cast<char* (*)()>(dlsym(library, "openblas_get_corename"));
  if (threading && core && threading() == kOpenMpBuild && core() != std::string_view("Prescott")) {
    wait_for_libraries_at_fork();  // Its own handler frees the buffers of a running product.
    return reinterpret_cast<Dgemm>(dlsym(library, "cblas_dgemm"));
  }
  dlclose(library);
  return nullptr;
}

}  // namespace

bool has_float_gemm_library() { return onednn::load() != nullptr; }
bool has_double_gemm_library() { return load_once<open_openblas>() != nullptr; }

void gemm_by_library(const Gemm<float>& p) {
  const onednn::Sgemm sgemm = onednn::load()->sgemm;
  const BlasOperand a(p.a, p.m, p.k);
  const BlasOperand b(p.b, p.k, p.n);
  const LibraryCall inside;
  const int status =
      sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', p.m, p.n, p.k, 1, a.data, a.stride,
            b.data, b.stride, p.accumulate ? 1 : 0, p.c, p.c_row_stride);
  if (status != 0) {
    fail(ErrorKind::kExternal, {}, "oneDNN's matrix product failed with status {}", status);
  }
  add_bias(p);
}

void gemm_by_library(const Gemm<double>& p) {
  constexpr int kRowMajor = 101;
  constexpr int kAsIs = 111;
  constexpr int kTransposed = 112;
  const Dgemm dgemm = load_once<open_openblas>();
  const BlasOperand a(p.a, p.m, p.k);
  const BlasOperand b(p.b, p.k, p.n);
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const LibraryCall inside;
  dgemm(kRowMajor, a.transposed ? kTransposed : kAsIs, b.transposed ? kTransposed : kAsIs,
        narrow(p.m), narrow(p.n), narrow(p.k), 1, a.data, narrow(a.stride), b.data,
        narrow(b.stride), p.accumulate ? 1 : 0, p.c, narrow(p.c_row_stride));
  add_bias(p);
}

}  // namespace oarlock::cpu
