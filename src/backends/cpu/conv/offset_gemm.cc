// The right operand is packed in panels of a few vectors' width. A tile of the result stays in
// registers while it takes a block of a panel that stays in the first-level cache.
#include "backends/cpu/conv/offset_gemm.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/offset_gemm.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int kRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
constexpr int kPanelVectors = kRegisters / 8;
template <class T>
constexpr int64_t kPanelWidth = int64_t{kPanelVectors} * kLanes<T>;
constexpr int64_t kBlockBytes = 24 << 10;
constexpr int64_t kLongestBlock = 256;

// Terms [first_term, last_term) of the panel that starts at `column`.
struct Block {
  int64_t column;
  int64_t first_term;
  int64_t last_term;
};

template <class T, int kRows, int kVectors, bool kColumnwise>
HWY_INLINE void add_products(const T* const (&rows)[kRows], Offsets terms, const T* b,
                             Vec<T> (&sums)[kRows][kVectors]) {
  for (const int64_t term : terms) {
    Vec<T> factors[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) factors[v] = load(b + v * kLanes<T>);
    b += kVectors * kLanes<T>;
#pragma GCC unroll 9
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> a = kColumnwise ? load(rows[r] + term + v * kLanes<T>) : splat(rows[r][term]);
        sums[r][v] = hn::MulAdd(a, factors[v], sums[r][v]);
      }
    }
  }
}

// Out of line, so that the unrolled tile stays small.
template <class T>
HWY_NOINLINE void store_partial_sum(Vec<T> sum, const T* addend, T* to, int64_t count) {
  store_first<T>(sum + load_first(addend, count), to, count);
}

template <class T, int kVectors, bool kColumnwise>
HWY_NOINLINE void multiply_block(const OffsetGemm<T>& problem, const Block& block) {
  // Nine rows divide the taps of a 3x3 kernel, and their pointers still fit in registers.
  constexpr int kRows = kVectors == kPanelVectors ? 6 : 9;
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  const int64_t height = std::ssize(problem.a_rows);
  const int64_t width = std::min(kWidth, problem.columns - block.column);
  const Offsets terms = problem.a_terms.first(block.last_term).subspan(block.first_term);
  const T* a = problem.a + (kColumnwise ? block.column : 0);
  const T* b =
      problem.packed_b + block.column * std::ssize(problem.a_terms) + block.first_term * kWidth;
  const bool accumulate = problem.accumulate || block.first_term > 0;
  T bias[kWidth] = {};
  if (problem.bias != nullptr) std::copy_n(problem.bias + block.column, width, bias);

  for (int64_t row = 0; row < height; row += kRows) {
    const T* rows[kRows];
    Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 9
    for (int r = 0; r < kRows; ++r) {
      rows[r] = a + problem.a_rows[std::min(row + r, height - 1)];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] = splat(T{0});
    }
    add_products<T, kRows, kVectors, kColumnwise>(rows, terms, b, sums);
#pragma GCC unroll 9
    for (int r = 0; r < kRows; ++r) {
      if (row + r >= height) break;
      T* c = problem.c + problem.c_rows[row + r] + block.column;
      const T* addend = accumulate ? c : bias;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const int64_t j = v * kLanes<T>;
        if (v + 1 < kVectors || width == kWidth) {
          store<T>(sums[r][v] + load(addend + j), c + j);
        } else {
          store_partial_sum<T>(sums[r][v], addend + j, c + j, width - j);
        }
      }
    }
  }
}

template <class T, int kVectors = kPanelVectors>
void multiply_panel(const OffsetGemm<T>& problem, int64_t column) {
  if constexpr (kVectors > 1) {
    if (problem.columns - column <= (kVectors - 1) * kLanes<T>) {
      return multiply_panel<T, kVectors - 1>(problem, column);
    }
  }
  constexpr int64_t kRowBytes = kVectors * sizeof(Vec<T>);
  const int64_t terms = std::ssize(problem.a_terms);
  const int64_t blocks =
      std::max<int64_t>(1, ceil_div(terms, std::min(kLongestBlock, kBlockBytes / kRowBytes)));
  for (int64_t i = 0; i < blocks; ++i) {
    const Block block{column, terms * i / blocks, terms * (i + 1) / blocks};
    if (problem.columnwise) {
      multiply_block<T, kVectors, true>(problem, block);
    } else {
      multiply_block<T, kVectors, false>(problem, block);
    }
  }
}

template <class T>
void multiply_panels(const OffsetGemm<T>& problem) {
  static_assert(kLanes<T> <= kMostLanes);
  for (int64_t column = 0; column < problem.columns; column += kPanelWidth<T>) {
    multiply_panel(problem, column);
  }
}

template <class T>
void pack_panel(const OffsetMatrix<T>& b, int64_t column, T* packed) {
  const int64_t width = std::min(kPanelWidth<T>, b.columns - column);
  const int64_t padded = ceil_div(width, kLanes<T>) * kLanes<T>;
  const int64_t stride = b.column_stride;
  for (const int64_t row : b.rows) {
    const T* from = b.data + row + column * stride;
    int64_t j = 0;
    if (stride == 1) {
      for (; j + kLanes<T> <= width; j += kLanes<T>) store<T>(load(from + j), packed + j);
    }
    if (width < padded) store<T>(splat(T{0}), packed + padded - kLanes<T>);
    for (; j < width; ++j) packed[j] = from[j * stride];
    packed += padded;
  }
}

template <class T>
void pack_panels(const OffsetMatrix<T>& b, T* packed) {
  const int64_t height = std::ssize(b.rows);
  parallel_for(ceil_div(b.columns, kPanelWidth<T>), height * kPanelWidth<T>,
               [&](int64_t begin, int64_t end) {
                 for (int64_t panel = begin; panel < end; ++panel) {
                   const int64_t column = panel * kPanelWidth<T>;
                   pack_panel(b, column, packed + column * height);
                 }
               });
}

void pack_floats(const OffsetMatrix<float>& b, float* packed) { pack_panels(b, packed); }
void pack_doubles(const OffsetMatrix<double>& b, double* packed) { pack_panels(b, packed); }
void multiply_floats(const OffsetGemm<float>& problem) { multiply_panels(problem); }
void multiply_doubles(const OffsetGemm<double>& problem) { multiply_panels(problem); }

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(pack_floats);
HWY_EXPORT(pack_doubles);
HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_doubles);

void pack(const OffsetMatrix<float>& b, float* packed) {
  HWY_DYNAMIC_DISPATCH(pack_floats)(b, packed);
}
void pack(const OffsetMatrix<double>& b, double* packed) {
  HWY_DYNAMIC_DISPATCH(pack_doubles)(b, packed);
}
void multiply(const OffsetGemm<float>& problem) { HWY_DYNAMIC_DISPATCH(multiply_floats)(problem); }
void multiply(const OffsetGemm<double>& problem) {
  HWY_DYNAMIC_DISPATCH(multiply_doubles)(problem);
}

}  // namespace oarlock::cpu
#endif
