// Calling LAPACK, which is loaded on first use. Each call runs on one thread.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "backends/cpu/linalg/rows.h"
#include "backends/library.h"

namespace oarlock::cpu {

// `type` is LAPACK's letter for it. Raises Unavailable if there is no library.
void* find_lapack_routine(char type, std::string_view name);

// A size as LAPACK's integer. One that does not fit is an error.
int lapack_size(double size);

// Calls body(begin, end) on parts of the batch, on as many threads as LAPACK can serve.
void share_lapack_batch(const Tensor& x, FunctionRef<void(int64_t, int64_t)> body);

// A routine that takes a workspace, for calls of one shape on one thread.
template <class T>
class LapackRoutine {
 public:
  // The arguments `work` and `lwork`.
  T* work = nullptr;
  int work_size = -1;

  // The names lack the type's letter.
  LapackRoutine(std::string_view real_name, std::string_view complex_name)
      : address_(find_lapack_routine("sdcz"[(kIsComplex<T> ? 2 : 0) + sizeof(RealOf<T>) / 8],
                                     kIsComplex<T> ? complex_name : real_name)) {}

  // The arguments are pointers, or values to pass by address, up to but without `info`, which is
  // returned. `work` and `work_size` are among them; the first call asks for the size.
  template <class... Args>
  int operator()(const Args&... args) {
    if (!workspace_) {
      T wanted = 0;
      work = &wanted;
      const int info = call(address_of(args)...);
      work = nullptr;
      if (info != 0) return info;
      // A float may have rounded the size down.
      work_size = lapack_size(std::real(wanted) * (1 + 1e-6) + 1);
      work = workspace_.emplace(work_size).data();
    }
    return call(address_of(args)...);
  }

 private:
  template <class Arg>
  static const void* address_of(const Arg& arg) {
    if constexpr (std::is_pointer_v<Arg>) {
      return arg;
    } else {
      return &arg;
    }
  }

  // Fortran takes the lengths of its strings last. No routine here has over two, each one letter.
  template <class... Pointers>
  int call(Pointers... pointers) const {
    int info = 0;
    const LibraryCall inside;
    reinterpret_cast<void (*)(Pointers..., int*, size_t, size_t)>(address_)(pointers..., &info, 1,
                                                                            1);
    return info;
  }

  void* address_;
  std::optional<Scratch<T>> workspace_;
};

// A temporary matrix in LAPACK's order.
template <class T>
class ColumnMajor {
 public:
  ColumnMajor(int64_t rows, int64_t columns)
      : stride(lapack_size(std::max<double>(rows, 1))),
        memory_(lapack_size(stride * std::max<double>(columns, 1))) {}

  T* data() const { return memory_.data(); }
  MatrixView<T> view() const { return {data(), 1, stride}; }
  void assign(MatrixView<T> from, int64_t rows, int64_t columns) const {
    copy_matrix<T>(from.transposed(), columns, rows, {data(), stride});
  }
  // Its upper left corner becomes matrix `index` of `result`, unless that is absent.
  void copy_to(const Tensor& result, int64_t index) const {
    if (!result.defined()) return;
    copy_matrix(view(), result.shape(-2), result.shape(-1), result_at<T>(result, index));
  }

  const int stride;

 private:
  Scratch<T> memory_;
};

}  // namespace oarlock::cpu
