#include "backends/cpu/gemm/streaming.h"

#include <algorithm>
#include <bit>

#include "core/allocator.h"
#include "core/parallel.h"
#include "core/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/streaming.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = kLanes<float>;
constexpr int kGroup = 8;  // Lines of `b` that are read side by side.

// Calls step(i, read) for each vector of `count` elements. It fetches the next group of lines,
// which the processor would not foresee.
template <int kLines, class B, class Step>
HWY_INLINE void along_lines(const B* lines, int64_t stride, int64_t count, const Step& step) {
  constexpr int64_t kPerFetch = std::max<int64_t>(64 / sizeof(B), kWidth);
  const auto read = [](const auto* from) HWY_ATTR { return load_widened(from); };
  int64_t i = 0;
  for (; i + kPerFetch <= count; i += kPerFetch) {
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) {
      __builtin_prefetch(lines + (kLines + line) * stride + i, 0, 2);
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < kPerFetch; v += kWidth) step(i + v, read);
  }
  for (; i < count; i += kWidth) {
    step(i, [rest = std::min(kWidth, count - i)](const auto* from)
                HWY_ATTR { return load_first_widened(from, rest); });
  }
}

// Adds kLines terms to kRows rows of sums, which are padded to whole vectors.
template <int kRows, int kLines, class B>
HWY_NOINLINE void add_lines(const float* a, int64_t k, const B* b, int64_t stride, int64_t columns,
                            float* sums, int64_t pitch) {
  Vec<float> factors[kRows][kLines];
  for (int r = 0; r < kRows; ++r) {
    for (int line = 0; line < kLines; ++line) factors[r][line] = splat(a[r * k + line]);
  }
  along_lines<kLines>(b, stride, columns, [&](int64_t j, const auto& read) HWY_ATTR {
    Vec<float> terms[kRows];
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) {
      const Vec<float> x = read(b + line * stride + j);
#pragma GCC unroll 3
      for (int r = 0; r < kRows; ++r) {
        terms[r] = line == 0 ? factors[r][0] * x : hn::MulAdd(factors[r][line], x, terms[r]);
      }
    }
#pragma GCC unroll 3
    for (int r = 0; r < kRows; ++r)
      store<float>(load(sums + r * pitch + j) + terms[r], sums + r * pitch + j);
  });
}

// Calls run.operator()<rows>(first) for groups of up to three of `m` rows.
template <class Run>
HWY_INLINE void for_rows(int64_t m, const Run& run) {
  int64_t row = 0;
  for (; kRegisters == 32 && row + 3 <= m; row += 3) run.template operator()<3>(row);
  for (; row + 2 <= m; row += 2) run.template operator()<2>(row);
  if (row < m) run.template operator()<1>(row);
}

// Threads take stretches of the terms, which lie together in memory, and then of the columns.
template <class B>
void stream_rows(const Streamed<B>& p) {
  constexpr int64_t kMostColumns = 4096;
  const auto stretches =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(p.k / 128, 1, 4)));
  const int64_t vectors = ceil_div(p.n, 4 * kWidth);
  const int64_t strips = std::min(
      vectors, std::max(ceil_div(p.n, kMostColumns), ceil_div(available_threads(), stretches)));
  const int64_t pitch = vectors * 4 * kWidth;
  const Scratch<float> all_sums(stretches * p.m * pitch);
  parallel_for(stretches * strips, p.m * p.n * p.k / stretches / strips / 4,
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t stretch = i / strips;
                   const int64_t first = vectors * (i % strips) / strips * 4 * kWidth;
                   const int64_t last = vectors * (i % strips + 1) / strips * 4 * kWidth;
                   float* sums = &all_sums[stretch * p.m * pitch + first];
                   for (int64_t r = 0; r < p.m; ++r)
                     std::fill_n(sums + r * pitch, last - first, 0.0F);
                   const auto add = [&]<int kLines>(int64_t term) {
                     for_rows(p.m, [&]<int kRows>(int64_t row) {
                       add_lines<kRows, kLines>(
                           p.a + row * p.k + term, p.k, p.b.from(term, first).data, p.b.row_stride,
                           std::min(last, p.n) - first, sums + row * pitch, pitch);
                     });
                   };
                   int64_t term = p.k * stretch / stretches;
                   const int64_t last_term = p.k * (stretch + 1) / stretches;
                   for (; term + kGroup <= last_term; term += kGroup)
                     add.template operator()<kGroup>(term);
                   for (; term < last_term; ++term) add.template operator()<1>(term);
                 }
               });
  parallel_for(p.m, stretches * p.n / 4, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t r = begin; r < end; ++r) {
      float* c = p.c + r * p.n;
      std::copy_n(&all_sums[r * pitch], p.n, c);
      for (int64_t stretch = 1; stretch < stretches; ++stretch) {
        map_vectors(
            c, p.n, [](auto x, auto y) HWY_ATTR { return x + y; }, c,
            &all_sums[(stretch * p.m + r) * pitch]);
      }
    }
  });
}

template <int kRows, int kLines, class B>
HWY_NOINLINE void dot_lines(const Streamed<B>& p, int64_t row, int64_t column) {
  const float* a = p.a + row * p.k;
  const B* b = p.b.from(0, column).data;
  const int64_t k = p.k;
  const int64_t stride = p.b.column_stride;
  Vec<float> sums[kRows][kLines] = {};
  along_lines<kLines>(b, stride, k, [&](int64_t i, const auto& read) HWY_ATTR {
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) {
      const Vec<float> x = read(b + line * stride + i);
#pragma GCC unroll 3
      for (int r = 0; r < kRows; ++r)
        sums[r][line] = hn::MulAdd(read(a + r * k + i), x, sums[r][line]);
    }
  });
  for (int r = 0; r < kRows; ++r) {
    for (int line = 0; line < kLines; ++line)
      p.c[(row + r) * p.n + column + line] = sum_of_lanes(sums[r][line]);
  }
}

template <class B>
void stream_columns(const Streamed<B>& p) {
  constexpr int kLines = kRegisters / 4;
  parallel_for(p.n, p.m * p.k / 4, [&](int64_t column, int64_t end) {
    for (; column + kLines <= end; column += kLines) {
      for_rows(p.m, [&]<int kRows>(int64_t row) { dot_lines<kRows, kLines>(p, row, column); });
    }
    for (; column < end; ++column) {
      for_rows(p.m, [&]<int kRows>(int64_t row) { dot_lines<kRows, 1>(p, row, column); });
    }
  });
}

void stream_floats(const Streamed<float>& p) { stream_rows(p); }
void stream_float16(const Streamed<Float16>& p) {
  p.b.column_stride == 1 ? stream_rows(p) : stream_columns(p);
}
void stream_bfloat16(const Streamed<BFloat16>& p) {
  p.b.column_stride == 1 ? stream_rows(p) : stream_columns(p);
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(stream_floats);
HWY_EXPORT(stream_float16);
HWY_EXPORT(stream_bfloat16);

void stream(const Streamed<float>& problem) { HWY_DYNAMIC_DISPATCH(stream_floats)(problem); }
void stream(const Streamed<Float16>& problem) { HWY_DYNAMIC_DISPATCH(stream_float16)(problem); }
void stream(const Streamed<BFloat16>& problem) { HWY_DYNAMIC_DISPATCH(stream_bfloat16)(problem); }

}  // namespace oarlock::cpu
#endif
