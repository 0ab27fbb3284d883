// The kernels of qr, svd, eigh and eig, which call LAPACK for each matrix.
#include <algorithm>
#include <cmath>

#include "backends/cpu/linalg/lapack.h"
#include "core/check.h"
#include "op/attrs/decompositions.h"

namespace oarlock::cpu {
namespace {

enum class Part : uint8_t { kWhole, kTriangle };

// LAPACK's iterations may never end on NaN, or may end the process.
template <Part kPart>
void check_finite(const OpCall& call) {
  const Tensor& x = call.in(0);
  if (x.numel() == 0) return;
  const bool upper = call.attrs.as<VectorsAttrs>().upper;
  const int64_t m = x.shape(-2);
  const int64_t n = x.shape(-1);
  visit_linalg(call.dtype, [&]<class T>(T) {
    const auto is_finite = [](T z) {
      return std::isfinite(std::real(z)) && std::isfinite(std::imag(z));
    };
    const T* row = call.input<T>(0);
    for (int64_t index = 0, count = count_matrices(x); index < count; ++index) {
      for (int64_t i = 0; i < m; ++i, row += n) {
        const int64_t begin = kPart == Part::kTriangle && upper ? i : 0;
        const int64_t end = kPart == Part::kTriangle && !upper ? i + 1 : n;
        if (std::all_of(row + begin, row + end, is_finite)) continue;
        fail(ErrorKind::kInvalidArgument, {}, "{} holds NaN or infinity", name_of_matrix(x, index));
      }
    }
  });
}

void check_status(int info, const Tensor& x, int64_t index) {
  if (info < 0) fail(ErrorKind::kExternal, {}, "LAPACK refused its argument {}", -info);
  if (info > 0) {
    fail(ErrorKind::kPreconditionNotMet, {}, "the iteration did not converge for {}",
         name_of_matrix(x, index));
  }
}

// The complete basis beside an empty matrix.
template <class T>
void fill_with_identities(const Tensor& bases) {
  if (!bases.defined() || bases.numel() == 0) return;
  std::fill_n(host_data<T>(bases), bases.numel(), T(0));
  for_each_matrix(bases, [&](int64_t index) {
    for (int64_t i = 0; i < bases.shape(-1); ++i) result_at<T>(bases, index)(i, i) = 1;
  });
}

// Without vectors, an op has only its first result.
Tensor result_or_none(const OpCall& call, int i) {
  return i < call.outputs.size() ? call.out(i) : Tensor();
}

// The results are r and q.
struct Qr {
  template <class T>
  static void run(const OpCall& call, int m, int n, int64_t begin, int64_t end) {
    const Tensor& x = call.in(0);
    const Tensor q = result_or_none(call, 1);
    const int k = std::min(m, n);
    const int columns = q.defined() ? static_cast<int>(q.shape(-1)) : 0;
    const int64_t rows = call.out().shape(-2);
    const ColumnMajor<T> a(m, std::max(n, columns));
    const Scratch<T> tau(k);
    LapackRoutine<T> reflect("geqrf", "geqrf");
    LapackRoutine<T> expand("orgqr", "ungqr");
    for (int64_t index = begin; index < end; ++index) {
      a.assign(matrix_at<T>(x, index), m, n);
      check_status(reflect(m, n, a.data(), a.stride, tau.data(), reflect.work, reflect.work_size),
                   x, index);
      a.copy_to(call.out(), index);
      const Matrix<T> r = result_at<T>(call.out(), index);
      for (int64_t i = 1; i < rows; ++i) std::fill_n(r.row(i), std::min<int64_t>(i, n), T(0));
      if (!q.defined()) continue;
      check_status(
          expand(m, columns, k, a.data(), a.stride, tau.data(), expand.work, expand.work_size), x,
          index);
      a.copy_to(q, index);
    }
  }
};

// The results are s, u and vh.
struct Svd {
  template <class T>
  static void run(const OpCall& call, int m, int n, int64_t begin, int64_t end) {
    const Tensor& x = call.in(0);
    const Tensor left = result_or_none(call, 1);
    const Tensor right = result_or_none(call, 2);
    const char job = "NSA"[static_cast<int>(call.attrs.as<VectorsAttrs>().vectors)];
    const int64_t k = std::min(m, n);
    const ColumnMajor<T> a(m, n);
    const ColumnMajor<T> u(m, left.defined() ? left.shape(-1) : 0);
    const ColumnMajor<T> vh(right.defined() ? right.shape(-2) : 0, n);
    const Scratch<int> integers(8 * k);
    // LAPACK's own sum for its workspace would overflow.
    const int real_count =
        lapack_size(job == 'N' ? 7.0 * k : k * std::max(5.0 * k + 7, 2.0 * m + 2.0 * n + 1));
    const Scratch<RealOf<T>> reals(kIsComplex<T> ? real_count : 0);
    LapackRoutine<T> gesdd("gesdd", "gesdd");
    for (int64_t index = begin; index < end; ++index) {
      a.assign(matrix_at<T>(x, index), m, n);
      const auto decompose = [&](auto*... workspaces) {
        return gesdd(job, m, n, a.data(), a.stride, call.output<RealOf<T>>() + index * k, u.data(),
                     u.stride, vh.data(), vh.stride, gesdd.work, gesdd.work_size, workspaces...);
      };
      check_status(
          kIsComplex<T> ? decompose(reals.data(), integers.data()) : decompose(integers.data()), x,
          index);
      u.copy_to(left, index);
      vh.copy_to(right, index);
    }
  }
};

struct Eigh {
  template <class T>
  static void run(const OpCall& call, int /*m*/, int n, int64_t begin, int64_t end) {
    const Tensor& x = call.in(0);
    const Tensor vectors = result_or_none(call, 1);
    const char job = vectors.defined() ? 'V' : 'N';
    const char triangle = call.attrs.as<VectorsAttrs>().upper ? 'U' : 'L';
    const ColumnMajor<T> a(n, n);
    const int integer_count = lapack_size(3 + 5.0 * n);
    const int real_count = lapack_size(vectors.defined() ? 1 + n * (6 + 2.0 * n) : n);
    const Scratch<int> integers(integer_count);
    const Scratch<RealOf<T>> reals(kIsComplex<T> ? real_count : 0);
    LapackRoutine<T> syevd("syevd", "heevd");
    for (int64_t index = begin; index < end; ++index) {
      a.assign(matrix_at<T>(x, index), n, n);
      const auto decompose = [&](const auto&... workspace) {
        return syevd(job, triangle, n, a.data(), a.stride, call.output<RealOf<T>>() + index * n,
                     syevd.work, syevd.work_size, workspace..., integers.data(), integer_count);
      };
      check_status(kIsComplex<T> ? decompose(reals.data(), real_count) : decompose(), x, index);
      a.copy_to(vectors, index);
    }
  }
};

struct Eig {
  // For a real matrix, LAPACK gives a conjugate pair of vectors as its real and imaginary parts.
  template <class T>
  static void unpack(MatrixView<T> packed, const T* imaginary, int n, Matrix<std::complex<T>> to) {
    for (int j = 0; j < n; ++j) {
      const bool is_pair = imaginary[j] != 0 && j + 1 < n;
      for (int i = 0; i < n; ++i) {
        to(i, j) = {*packed.from(i, j).data, is_pair ? *packed.from(i, j + 1).data : 0};
        if (is_pair) to(i, j + 1) = std::conj(to(i, j));
      }
      if (is_pair) ++j;
    }
  }

  template <class T>
  static void run(const OpCall& call, int /*m*/, int n, int64_t begin, int64_t end) {
    using Complex = std::complex<RealOf<T>>;
    const Tensor& x = call.in(0);
    const Tensor vectors = result_or_none(call, 1);
    const ColumnMajor<T> a(n, n);
    const ColumnMajor<T> v(n, vectors.defined() ? n : 0);
    const Scratch<RealOf<T>> reals(int64_t{2} * n);
    const char job = vectors.defined() ? 'V' : 'N';
    LapackRoutine<T> geev("geev", "geev");
    for (int64_t index = begin; index < end; ++index) {
      a.assign(matrix_at<T>(x, index), n, n);
      Complex* values = call.output<Complex>() + index * n;
      if constexpr (kIsComplex<T>) {
        check_status(geev('N', job, n, a.data(), a.stride, values, v.data(), 1, v.data(), v.stride,
                          geev.work, geev.work_size, reals.data()),
                     x, index);
        v.copy_to(vectors, index);
      } else {
        T* imaginary = reals.data() + n;
        check_status(geev('N', job, n, a.data(), a.stride, reals.data(), imaginary, v.data(), 1,
                          v.data(), v.stride, geev.work, geev.work_size),
                     x, index);
        for (int i = 0; i < n; ++i) values[i] = {reals[i], imaginary[i]};
        if (vectors.defined()) unpack(v.view(), imaginary, n, result_at<Complex>(vectors, index));
      }
    }
  }
};

template <class Decomposition, void (*kCheck)(const OpCall&) = nullptr>
void run_decomposition(const OpCall& call) {
  const Tensor& x = call.in(0);
  if constexpr (kCheck != nullptr) kCheck(call);
  visit_linalg(call.dtype, [&]<class T>(T) {
    if (x.numel() == 0) {
      for (int i = 1; i < call.outputs.size(); ++i) fill_with_identities<T>(call.out(i));
      return;
    }
    const int m = lapack_size(x.shape(-2));
    const int n = lapack_size(x.shape(-1));
    share_lapack_batch(x, [&](int64_t begin, int64_t end) {
      Decomposition::template run<T>(call, m, n, begin, end);
    });
  });
}

template <class Decomposition, Part kPart>
Kernel iterative_kernel(const char* op) {
  return {.op = op,
          .dtypes = kLinalgDTypes,
          .run = run_decomposition<Decomposition, check_finite<kPart>>,
          .check_values = check_finite<kPart>,
          .checked = input(0)};
}

const RegisterKernels kKernels{
    {"qr", kLinalgDTypes, run_decomposition<Qr>, input(0)},
    iterative_kernel<Svd, Part::kWhole>("svd"),
    iterative_kernel<Eigh, Part::kTriangle>("eigh"),
    iterative_kernel<Eig, Part::kWhole>("eig"),
};

}  // namespace
}  // namespace oarlock::cpu
