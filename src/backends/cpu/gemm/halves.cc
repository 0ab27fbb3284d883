#include "backends/cpu/gemm/halves.h"

#include <optional>

#include "backends/cpu/elementwise/tiling.h"
#include "backends/cpu/gemm/streaming.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/shape.h"
#include "oarlock/runtime.h"

namespace oarlock::cpu {
namespace {

#if defined(__x86_64__)
const bool kMultipliesPairs =
    (__builtin_cpu_init(), __builtin_cpu_supports("avx512bf16")) && instruction_set() == "AVX512";
#else
constexpr bool kMultipliesPairs = false;
#endif

template <class T>
constexpr DType kDType = sizeof(T) == 4               ? kFloat32
                         : std::is_same_v<T, Float16> ? kFloat16
                                                      : kBFloat16;

template <class To, class From>
void convert_rows(MatrixView<From> from, int64_t rows, int64_t columns, To* to, int64_t pitch) {
  patch_converter(kDType<To>, kDType<From>)(
      {reinterpret_cast<char*>(to), pitch, 1},
      {reinterpret_cast<char*>(const_cast<From*>(from.data)), from.row_stride, from.column_stride},
      rows, columns);
}

// A matrix with its terms in twos, each pair in the place of a float.
class Pairs {
 public:
  Pairs(MatrixView<BFloat16> x, int64_t rows, int64_t terms) {
    const int64_t pairs = ceil_div(terms, 2);
    if (x.column_stride == 1 && terms % 2 == 0 && x.row_stride % 2 == 0 &&
        reinterpret_cast<uintptr_t>(x.data) % sizeof(float) == 0) {
      view = {reinterpret_cast<const float*>(x.data), x.row_stride / 2, 1};
      return;
    }
    uint32_t* to = copy_.emplace(checked_multiply(rows, pairs)).data();
    view = {reinterpret_cast<const float*>(to), 1, rows};
    join_pairs(x, rows, terms, to);
  }

  MatrixView<float> view = {};

 private:
  std::optional<Scratch<uint32_t>> copy_;
};

template <class Half>
void multiply(const Gemm<Half>& p) {
  const Scratch<float> memory(checked_multiply(p.m + 1, p.n));
  float* sums = memory.data();
  float* bias = p.bias != nullptr ? sums + p.m * p.n : nullptr;
  if (bias != nullptr) convert_rows<float, Half>({p.bias, 0, 1}, 1, p.n, bias, 0);
  const auto narrow = [&](const void* corner, int64_t rows, int64_t columns, int64_t /*stride*/) {
    const int64_t at = static_cast<const float*>(corner) - sums;
    convert_rows<Half, float>({sums + at, p.n, 1}, rows, columns,
                              p.c + at / p.n * p.c_row_stride + at % p.n, p.c_row_stride);
  };
  if constexpr (std::is_same_v<Half, BFloat16>) {
    if (p.m > kFewRows) {
      const Pairs a(p.a, p.m, p.k);
      const Pairs b(p.b.transposed(), p.n, p.k);
      return gemm(Gemm<float>{p.m, p.n, ceil_div(p.k, 2), a.view, b.view.transposed(), sums, p.n,
                              false, bias, /*has_pairs=*/true},
                  narrow);
    }
  }
  const Scratch<float> a(p.m * p.k);
  convert_rows(p.a, p.m, p.k, a.data(), p.k);
  stream(Streamed<Half>{p.m, p.n, p.k, a.data(), p.b, sums});
  for (int64_t i = 0; bias != nullptr && i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) sums[i * p.n + j] += bias[j];
  }
  narrow(sums, p.m, p.n, p.n);
}

}  // namespace

bool multiplies_pairs() { return kMultipliesPairs; }

void join_pairs(MatrixView<BFloat16> x, int64_t rows, int64_t terms, uint32_t* to) {
  constexpr int64_t kRowsAtOnce = 1 << 14;
  const int64_t strips = ceil_div(rows, kRowsAtOnce);
  parallel_for(ceil_div(terms, 2) * strips, std::min(rows, kRowsAtOnce),
               [=](int64_t begin, int64_t end) {
                 for (int64_t item = begin; item < end; ++item) {
                   const int64_t pair = item / strips;
                   const int64_t first = item % strips * kRowsAtOnce;
                   const int64_t last = std::min(rows, first + kRowsAtOnce);
                   const BFloat16* even = x.from(0, 2 * pair).data;
                   const bool has_odd = 2 * pair + 1 < terms;
                   const BFloat16* odd = has_odd ? even + x.column_stride : even;
                   const uint32_t kept = has_odd ? ~0U : 0xFFFF;
                   const auto join = [&](int64_t stride) {
                     for (int64_t i = first; i < last; ++i) {
                       to[pair * rows + i] =
                           (even[i * stride].bits | uint32_t{odd[i * stride].bits} << 16) & kept;
                     }
                   };
                   x.row_stride == 1 ? join(1) : join(x.row_stride);
                 }
               });
}

void gemm(const Gemm<Float16>& problem) { multiply(problem); }
void gemm(const Gemm<BFloat16>& problem) { multiply(problem); }

}  // namespace oarlock::cpu
