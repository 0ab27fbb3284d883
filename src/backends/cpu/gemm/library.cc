#include "backends/cpu/gemm/library.h"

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

  const T* from(int64_t row, int64_t column) const {
    return data + (transposed ? column * stride + row : row * stride + column);
  }

  const T* data;
  bool transposed;
  int64_t stride;

 private:
  std::unique_ptr<Scratch<T>> copy_;
};

// Gives each thread one rectangle of the result, as near to square as the count allows, since each
// packs its own rows of `a` and columns of `b`. `multiply` gets them in the terms of BLAS.
template <class T, class Multiply>
void multiply_in_rectangles(const Gemm<T>& p, const Multiply& multiply) {
  constexpr int64_t kMostCalls = 64;  // OpenBLAS has buffers for only so many at once.
  constexpr int64_t kAlignment = 16;
  const BlasOperand a(p.a, p.m, p.k);
  const BlasOperand b(p.b, p.k, p.n);
  const double work = static_cast<double>(p.m * p.n) * p.k * sizeof(T) / 64;
  const auto threads = static_cast<int64_t>(std::clamp<double>(
      work / kWorkPerThread, 1, std::min<int64_t>(available_threads(), kMostCalls)));
  const auto cut = [](int64_t size, int64_t count) {
    return std::min(size, ceil_div(size, count * kAlignment) * kAlignment);
  };
  int64_t rows = p.m;
  int64_t columns = p.n;
  for (int64_t across = 1; across <= threads; ++across) {
    const int64_t height = cut(p.m, threads / across);
    const int64_t width = cut(p.n, across);
    // Packing an element takes about as long as this many products.
    const auto cost = [](int64_t m, int64_t n) { return m * n + 32 * (m + n); };
    if (cost(height, width) < cost(rows, columns)) {
      rows = height;
      columns = width;
    }
  }
  const int64_t across = ceil_div(p.n, columns);
  const int64_t count = ceil_div(p.m, rows) * across;
  parallel_for(count, static_cast<int64_t>(work / count), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / across * rows;
      const int64_t column = i % across * columns;
      const int64_t m = std::min(rows, p.m - row);
      const int64_t n = std::min(columns, p.n - column);
      T* c = p.c + row * p.c_row_stride + column;
      {
        const LibraryCall inside;
        multiply(a.transposed, b.transposed, m, n, a.from(row, 0), a.stride, b.from(0, column),
                 b.stride, c);
      }
      if (p.bias == nullptr) continue;
      for (int64_t y = 0; y < m; ++y) {
        for (int64_t x = 0; x < n; ++x) c[y * p.c_row_stride + x] += p.bias[column + x];
      }
    }
  });
}

using Dgemm = void (*)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                       double alpha, const double* a, int a_stride, const double* b, int b_stride,
                       double beta, double* c, int c_stride);

// LibraryCall can keep only the OpenMP build from starting threads. And on a processor that is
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
  multiply_in_rectangles(
      p, [&](bool transpose_a, bool transpose_b, int64_t m, int64_t n, const float* a,
             int64_t a_stride, const float* b, int64_t b_stride, float* c) {
        const int status = sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', m, n, p.k, 1, a,
                                 a_stride, b, b_stride, p.accumulate ? 1 : 0, c, p.c_row_stride);
        if (status != 0) {
          fail(ErrorKind::kExternal, {}, "oneDNN's matrix product failed with status {}", status);
        }
      });
}

void gemm_by_library(const Gemm<double>& p) {
  constexpr int kRowMajor = 101;
  constexpr int kAsIs = 111;
  constexpr int kTransposed = 112;
  const Dgemm dgemm = load_once<open_openblas>();
  multiply_in_rectangles(p, [&](bool transpose_a, bool transpose_b, int m, int n, const double* a,
                                int a_stride, const double* b, int b_stride, double* c) {
    dgemm(kRowMajor, transpose_a ? kTransposed : kAsIs, transpose_b ? kTransposed : kAsIs, m, n,
          static_cast<int>(p.k), 1, a, a_stride, b, b_stride, p.accumulate ? 1 : 0, c,
          static_cast<int>(p.c_row_stride));
  });
}

}  // namespace oarlock::cpu
