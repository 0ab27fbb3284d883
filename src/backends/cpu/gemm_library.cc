#include "backends/cpu/gemm_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <string_view>

#include "backends/onednn/loader.h"
#include "core/check.h"
#include "core/flags.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kSmallestSide = 1024;

// An operand in the terms of BLAS, row-major.
struct BlasOperand {
  template <class T>
  BlasOperand(MatrixView<T> view, int64_t rows, int64_t columns)
      : transposed(view.column_stride != 1),
        stride(transposed ? view.column_stride : view.row_stride),
        valid((!transposed || view.row_stride == 1) && stride >= (transposed ? rows : columns) &&
              std::max({rows, columns, stride}) <= INT32_MAX) {}

  bool transposed;
  int64_t stride;
  bool valid;
};

template <class T>
bool suits_library(const Gemm<T>& p) {
  return std::min({p.m, p.n, p.k}) >= kSmallestSide && BlasOperand(p.a, p.m, p.k).valid &&
         BlasOperand(p.b, p.k, p.n).valid && p.c_row_stride <= INT32_MAX;
}

// BLAS has no bias, so it goes into `c` first. Returns the factor of what `c` then holds.
template <class T>
T start_from_bias(const Gemm<T>& p) {
  if (p.bias == nullptr) return p.accumulate ? 1 : 0;
  for (int64_t i = 0; i < p.m; ++i) {
    T* row = p.c + i * p.c_row_stride;
    for (int64_t j = 0; j < p.n; ++j) row[j] = p.accumulate ? row[j] + p.bias[j] : p.bias[j];
  }
  return 1;
}

using Dgemm = void (*)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                       double alpha, const double* a, int a_stride, const double* b, int b_stride,
                       double beta, double* c, int c_stride);

// A build with threads of its own would fight OpenMP's for the cores. And on a processor that is
// newer than itself, OpenBLAS takes its slow kernels for the Prescott.
Dgemm load_openblas() {
  constexpr int kOpenMpBuild = 2;
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  const auto threading = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_parallel"));
  const auto core = reinterpret_cast<char* (*)()>(dlsym(library, "openblas_get_corename"));
  if (threading && core && threading() == kOpenMpBuild && core() != std::string_view("Prescott")) {
    return reinterpret_cast<Dgemm>(dlsym(library, "cblas_dgemm"));
  }
  dlclose(library);
  return nullptr;
}

}  // namespace

bool gemm_by_library(const Gemm<float>& p) {
  if (!suits_library(p) || flags::use_onednn == 0) return false;
  const onednn::Sgemm sgemm = onednn::sgemm_function();
  if (sgemm == nullptr) return false;
  const BlasOperand a(p.a, p.m, p.k);
  const BlasOperand b(p.b, p.k, p.n);
  const int status =
      sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', p.m, p.n, p.k, 1, p.a.data,
            a.stride, p.b.data, b.stride, start_from_bias(p), p.c, p.c_row_stride);
  if (status != 0) {
    fail(ErrorKind::kExternal, {}, "oneDNN's matrix product failed with status {}", status);
  }
  return true;
}

bool gemm_by_library(const Gemm<double>& p) {
  constexpr int kRowMajor = 101;
  constexpr int kAsIs = 111;
  constexpr int kTransposed = 112;
  if (!suits_library(p)) return false;
  static const Dgemm dgemm = load_openblas();
  if (dgemm == nullptr) return false;
  const BlasOperand a(p.a, p.m, p.k);
  const BlasOperand b(p.b, p.k, p.n);
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const onednn::ThreadLimit limit;  // It limits OpenMP, so it serves OpenBLAS too.
  dgemm(kRowMajor, a.transposed ? kTransposed : kAsIs, b.transposed ? kTransposed : kAsIs,
        narrow(p.m), narrow(p.n), narrow(p.k), 1, p.a.data, narrow(a.stride), p.b.data,
        narrow(b.stride), start_from_bias(p), p.c, narrow(p.c_row_stride));
  return true;
}

}  // namespace oarlock::cpu
