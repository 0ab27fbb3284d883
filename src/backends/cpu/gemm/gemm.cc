// Matrix products. There are two kernels: tiles, which broadcast elements of `a` against vectors
// along the rows of `b`, and dots, for a few rows against a transposed operand. The order of each
// element's sum depends only on the whole problem, so every thread count gives the same bits.
#include "backends/cpu/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "backends/cpu/gemm/streaming.h"
#include "core/allocator.h"
#include "core/shape.h"
#include "core/work_stealing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/gemm.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/halves-inl.h"
#include "backends/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = kRegisters == 32;
// A panel is a strip of columns of `b` and `c`, this many vectors wide at most.
constexpr int kPanelVectors = kHas32Registers ? 4 : 2;
template <class T>
constexpr int64_t kPanelWidth = kPanelVectors* kLanes<T>;
constexpr int tile_rows(int vectors) { return vectors == kPanelVectors ? 6 : 8; }

// A block of `a` stays in the second-level cache, and a panel of `b` in the first.
constexpr int64_t kBlockDepth = HWY_TARGET == HWY_AVX3 ? 128 : 256;
template <class T>
constexpr int64_t kBlockRows = (HWY_TARGET == HWY_AVX3 ? 4224 : 1056) / sizeof(T);

template <class T>
Gemm<T> part_of(const Gemm<T>& whole, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  Gemm<T> part = whole;
  part.m = std::min(rows, whole.m - row);
  part.n = std::min(columns, whole.n - column);
  part.a = whole.a.from(row, 0);
  part.b = whole.b.from(0, column);
  part.c += row * whole.c_row_stride + column;
  if (part.bias) part.bias += column;
  if (part.panels) part.panels += column * whole.panel_depth;
  return part;
}

// The terms [first, first + depth) of every sum. Later slices add to what earlier ones wrote.
template <class T>
Gemm<T> slice_of(const Gemm<T>& whole, int64_t first, int64_t depth) {
  Gemm<T> slice = whole;
  slice.k = std::min(depth, whole.k - first);
  slice.a = whole.a.from(0, first);
  slice.b = whole.b.from(first, 0);
  if (slice.panels) slice.panels += first * kPanelWidth<T>;
  if (first > 0) slice.accumulate = true;
  if (first + depth < whole.k) slice.bias = nullptr;
  return slice;
}

// A product one panel wide. Its tiles fetch the next panel of `b` as they go, each a column of
// cache lines, so that the wait for memory overlaps arithmetic. The other tiles fetch `a`.
template <class T>
struct Panel : Gemm<T> {
  MatrixView<T> next_b = {};
};

template <class T, int kRows, int kVectors>
HWY_INLINE void add_rows(Vec<T> (&sums)[kRows][kVectors], const T* rows, int64_t stride) {
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r, rows += stride) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Add(sums[r][v], load(rows + v * kLanes<T>));
  }
}

// Computes tiles of a panel from `row` on, while whole ones fit, and returns the next row.
template <class T, int kRows, int kVectors, bool kPairs>
HWY_NOINLINE int64_t run_tiles(const Panel<T>& panel, int64_t row) {
  constexpr int64_t kLine = 64 / sizeof(T);
  const Panel<T> p = panel;  // Vector stores may alias anything but a local copy.
  for (; row + kRows <= p.m; row += kRows) {
    Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) sums[r][v] = splat(T{0});
    }
    const T* a = p.a.data + row * p.a.row_stride;
    const T* b = p.b.data;
    T* c = p.c + row * p.c_row_stride;
    if (p.accumulate && p.k >= 64) {
      for (int r = 0; r < kRows; ++r) {
        for (int j = 0; j < kVectors * kLanes<T>; j += kLine)
          __builtin_prefetch(c + r * p.c_row_stride + j, 1);
      }
    }
    const int64_t line = row / kRows * kLine;
    const bool fetches_b = p.next_b.data && line < kPanelWidth<T>;
    const T* ahead = fetches_b ? p.next_b.data + line : a + 8 * p.a.column_stride + kRows - 1;
    const int64_t ahead_step = fetches_b ? p.next_b.row_stride : p.a.column_stride;
    int64_t left = p.k;
    do {
      Vec<T> terms[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) terms[v] = load(b + v * kLanes<T>);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const Vec<T> factor = splat(a[r * p.a.row_stride]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[r][v] = add_product<kPairs>(sums[r][v], factor, terms[v]);
      }
      __builtin_prefetch(ahead);
      ahead += ahead_step;
      a += p.a.column_stride;
      b += p.b.row_stride;
    } while (--left > 0);
    if (p.accumulate) add_rows(sums, c, p.c_row_stride);
    if (p.bias) add_rows(sums, p.bias, 0);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r, c += p.c_row_stride) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) store<T>(sums[r][v], c + v * kLanes<T>);
    }
  }
  return row;
}

// `panel.n` is a whole number of vectors, and the rows of `panel.b` are contiguous.
template <class T, int kVectors = kPanelVectors, bool kPairs = false>
void run_panel(const Panel<T>& panel) {
  if constexpr (kVectors > 1) {
    if (panel.n < kVectors * kLanes<T>) return run_panel<T, kVectors - 1, kPairs>(panel);
  }
  if constexpr (kMayMultiplyPairs<T> && !kPairs) {
    if (panel.has_pairs) return run_panel<T, kVectors, true>(panel);
  }
  int64_t row = run_tiles<T, tile_rows(kVectors), kVectors, kPairs>(panel, 0);
  if (row + 4 <= panel.m) row = run_tiles<T, 4, kVectors, kPairs>(panel, row);
  if (row + 2 <= panel.m) row = run_tiles<T, 2, kVectors, kPairs>(panel, row);
  if (row < panel.m) run_tiles<T, 1, kVectors, kPairs>(panel, row);
}

// c = sums, or c += sums. `sums` may be read to the end of its last vector.
template <class T>
HWY_INLINE void write_row(const T* sums, T* c, int64_t count, bool accumulate) {
  if (count < kLanes<T>) {
    store_first<T>(accumulate ? hn::Add(load(sums), load_first(c, count)) : load(sums), c, count);
    return;
  }
  const auto result = [&](int64_t j) HWY_ATTR {
    return accumulate ? hn::Add(load(sums + j), load(c + j)) : load(sums + j);
  };
  const int64_t last = count - kLanes<T>;
  const Vec<T> overlapping = result(last);
  for (int64_t j = 0; j < last; j += kLanes<T>) store<T>(result(j), c + j);
  store<T>(overlapping, c + last);
}

// A packed panel that ends inside a vector: its results pass through a buffer of whole ones.
template <class T>
void run_ragged_panel(const Gemm<T>& panel) {
  constexpr int64_t kRows = 24;
  const int64_t width = ceil_div(panel.n, kLanes<T>) * kLanes<T>;
  alignas(64) T results[kRows * kPanelWidth<T>];
  alignas(64) T bias[kPanelWidth<T>];
  if (panel.bias) pack_matrix<T>({panel.bias, 0, 1}, 1, panel.n, bias, 0);
  for (int64_t row = 0; row < panel.m; row += kRows) {
    const int64_t rows = std::min(kRows, panel.m - row);
    run_panel<T>({{rows, width, panel.k, panel.a.from(row, 0), panel.b, results, width, false,
                   panel.bias && !panel.accumulate ? bias : nullptr, panel.has_pairs}});
    for (int64_t r = 0; r < rows; ++r) {
      T* c = panel.c + (row + r) * panel.c_row_stride;
      write_row(results + r * width, c, panel.n, panel.accumulate);
      if (panel.bias && panel.accumulate) write_row(bias, c, panel.n, true);
    }
  }
}

// Whether a panel of `b` is read so seldom, or lies so close together, that a copy would not pay.
template <class T>
bool reads_in_place(const Gemm<T>& panel) {
  constexpr int64_t kCompactBytes = 32 << 10;
  if (panel.b.column_stride != 1 || panel.n % kLanes<T> != 0) return false;
  return panel.m <= 16 || panel.b.row_stride == panel.n ||
         panel.k * panel.b.row_stride <= kCompactBytes / int64_t{sizeof(T)};
}

template <class T>
void run_block(const Gemm<T>& block) {
  alignas(64) T packed[kBlockDepth * kPanelWidth<T>];
  // Narrower panels have tiles of eight rows, which leave nothing over of these heights.
  const int64_t step =
      (block.m == 8 || block.m == 16) && !block.panels ? 2 * kLanes<T> : kPanelWidth<T>;
  for (int64_t column = 0; column < block.n; column += step) {
    Panel<T> panel{part_of(block, 0, block.m, column, step)};
    if (block.b.column_stride == 1) {
      const int64_t next = column + step;
      panel.next_b = next < block.n ? block.b.from(0, next) : block.b.from(block.k, 0);
    }
    const int64_t width = ceil_div(panel.n, kLanes<T>) * kLanes<T>;
    if (panel.panels) {
      panel.b = {panel.panels, kPanelWidth<T>, 1};
      panel.next_b = {column + step < block.n ? panel.panels + step * block.panel_depth
                                              : block.panels + block.k * kPanelWidth<T>,
                      kPanelWidth<T>, 1};
    } else if (!reads_in_place(panel)) {
      pack_matrix(panel.b, panel.k, panel.n, packed, width);
      panel.b = {packed, width, 1};
    }
    if (width == panel.n) {
      run_panel(panel);
    } else {
      run_ragged_panel(panel);
    }
  }
}

// A block of `a` that many panels pass is copied first, if it is spread over too many pages.
template <class T>
void run_block_packing_a(Gemm<T> block) {
  constexpr int64_t kPaddedDepth = kBlockDepth + 16;
  const bool spread = block.a.column_stride != 1 || block.a.row_stride > 512;
  if (!spread || block.n < 6 * kPanelWidth<T> || block.k < kBlockDepth / 2) return run_block(block);
  const Scratch<T> packed(block.m * kPaddedDepth);
  pack_matrix(block.a, block.m, block.k, packed.data(), kPaddedDepth);
  block.a = {packed.data(), kPaddedDepth, 1};
  run_block(block);
}

// The size of the fewest near-equal pieces of at most `limit`, which is a multiple of `step`.
int64_t piece_size(int64_t total, int64_t limit, int64_t step) {
  if (total <= limit) return total;
  return ceil_div(ceil_div(total, ceil_div(total, limit)), step) * step;
}

template <class T>
bool is_wide(const Gemm<T>& problem) {
  return problem.n > 8 * kPanelWidth<T>;
}

template <class T>
void hand_over(const Gemm<T>& part, const FinishBlock* finish) {
  if (finish != nullptr) (*finish)(part.c, part.m, part.n, part.c_row_stride);
}

template <class T>
void multiply_by_tiles(const Gemm<T>& problem, int64_t depth, const FinishBlock* finish) {
  // Short sums are bound by the writes to `c`, which are quickest along a few whole rows.
  const bool writes_rows = problem.k <= 16 && problem.b.column_stride == 1 && is_wide(problem);
  const int64_t rows = piece_size(problem.m, writes_rows ? 12 : kBlockRows<T>, 12);
  for (int64_t row = 0; row < problem.m; row += rows) {
    const Gemm<T> strip = part_of(problem, row, rows, 0, problem.n);
    for (int64_t first = 0; first < problem.k; first += depth) {
      run_block_packing_a(slice_of(strip, first, depth));
    }
    hand_over(strip, finish);
  }
}

// Writes the sum of the lanes of each vector. `totals` has room for a vector at least.
// Each step adds neighbouring lanes, and packs two vectors' results into one.
template <class T, int kTerms = kLanes<T>, int kCount>
HWY_INLINE void sum_each(const Vec<T> (&vectors)[kCount], T* totals) {
  if constexpr (kTerms == 1) {
    for (int i = 0; i < kCount; ++i) store<T>(vectors[i], totals + i * kLanes<T>);
  } else {
#if HWY_TARGET != HWY_SCALAR
    Vec<T> halved[(kCount + 1) / 2];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; i += 2) {
      const Vec<T> next = vectors[std::min(i + 1, kCount - 1)];
      halved[i / 2] = hn::Add(hn::ConcatEven(Tag<T>(), next, vectors[i]),
                              hn::ConcatOdd(Tag<T>(), next, vectors[i]));
    }
    sum_each<T, kTerms / 2>(halved, totals);
#endif
  }
}

// totals[r * kColumns + j] = a[r] . b[j], for contiguous runs of a vector's length or more.
template <class T, int kRows, int kColumns>
HWY_INLINE void dot_each(const T* (&a)[kRows], const T* (&b)[kColumns], int64_t depth, T* totals) {
  Vec<T> sums[kRows * kColumns];
#pragma GCC unroll 16
  for (Vec<T>& sum : sums) sum = splat(T{0});
  const auto add_terms = [&](const auto& read) HWY_ATTR {
    Vec<T> factors[kRows];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) factors[r] = read(a[r]);
#pragma GCC unroll 8
    for (int j = 0; j < kColumns; ++j) {
      const Vec<T> term = read(b[j]);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        sums[r * kColumns + j] = hn::MulAdd(factors[r], term, sums[r * kColumns + j]);
      }
    }
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= depth; i += kLanes<T>) {
    add_terms([&](const T* run) HWY_ATTR { return load(run + i); });
  }
  if (i < depth) {
    const auto counted = hn::FirstN(Tag<T>(), i + kLanes<T> - depth);
    add_terms([&](const T* run)
                  HWY_ATTR { return hn::IfThenZeroElse(counted, load(run + depth - kLanes<T>)); });
  }
  sum_each<T>(sums, totals);
}

// A tile that overhangs the edge repeats the last row or column, and drops those results.
template <class T, int kRows, int kColumns>
HWY_NOINLINE void run_dots(const Gemm<T>& problem) {
  const Gemm<T> p = problem;
  const auto run_tile = [&](int64_t row, int64_t column) HWY_ATTR {
    const T* a[kRows];
    const T* b[kColumns];
    for (int r = 0; r < kRows; ++r) a[r] = p.a.from(std::min(row + r, p.m - 1), 0).data;
    for (int j = 0; j < kColumns; ++j) b[j] = p.b.from(0, std::min(column + j, p.n - 1)).data;
    alignas(64) T totals[std::max<int64_t>(int64_t{kRows} * kColumns, kLanes<T>)];
    dot_each<T>(a, b, p.k, totals);
    for (int r = 0; r < kRows && row + r < p.m; ++r) {
      T* c = p.c + (row + r) * p.c_row_stride + column;
      for (int j = 0; j < kColumns && column + j < p.n; ++j) {
        T total = totals[r * kColumns + j];
        if (p.accumulate) total += c[j];
        c[j] = p.bias ? total + p.bias[column + j] : total;
      }
    }
  };
  // The outer loop is over the larger operand, which is then read from memory once.
  const bool tall = p.m > p.n;
  const int64_t row_tiles = ceil_div(p.m, kRows);
  const int64_t column_tiles = ceil_div(p.n, kColumns);
  for (int64_t outer = 0; outer < (tall ? row_tiles : column_tiles); ++outer) {
    for (int64_t inner = 0; inner < (tall ? column_tiles : row_tiles); ++inner) {
      run_tile((tall ? outer : inner) * kRows, (tall ? inner : outer) * kColumns);
    }
  }
}

template <class T>
void multiply_by_dots(const Gemm<T>& problem) {
  constexpr int64_t kDepth = 128 * kLanes<T>;
  for (int64_t first = 0, depth = 0; first < problem.k; first += depth) {
    depth = problem.k - first < 2 * kDepth ? problem.k - first : kDepth;
    const Gemm<T> slice = slice_of(problem, first, depth);
    if (problem.m == 1) {
      run_dots<T, 1, 8>(slice);
    } else if (problem.n <= 2) {
      run_dots<T, 8, 1>(slice);
    } else {
      run_dots<T, kHas32Registers ? 4 : 2, 4>(slice);
    }
  }
}

// Dots need no transposed copy of `b` and waste no lanes on a narrow `c`, but each result costs a
// sum across lanes.
template <class T>
bool prefers_dots(const Gemm<T>& p) {
  if (p.a.column_stride != 1 || p.b.row_stride != 1 || p.k < kLanes<T>) return false;
  return (p.m <= 16 && p.m * kLanes<T> <= p.k) || (2 * p.n <= kLanes<T> && 12 * p.n <= p.k) ||
         p.n == 1;
}

template <class T>
double work_of(const Gemm<T>& p) {
  const auto m = static_cast<double>(p.m);
  const auto n = static_cast<double>(p.n);
  const auto k = static_cast<double>(p.k);
  return m * n * k / (2 * kLanes<T>)+(m * k + k * n + m * n) / 4;
}

// Gives each thread one rectangle of one of the products, as near to square as the count allows.
// The products have the same rows and columns.
template <class T>
void share_out(std::span<const Gemm<T>> products, FunctionRef<void(const Gemm<T>&)> multiply) {
  const Gemm<T>& p = products[0];
  const auto count = std::ssize(products);
  const double worth = work_of(p) * static_cast<double>(count) / kWorkPerThread;
  if (worth < 2) {
    for (const Gemm<T>& product : products) multiply(product);
    return;
  }
  const auto all_threads = static_cast<int64_t>(std::min<double>(available_threads(), worth));
  const int64_t threads = all_threads / std::gcd(all_threads, count);
  int64_t rows = p.m;
  int64_t columns = p.n;
  for (int64_t across = 1; across <= threads; ++across) {
    if (threads % across != 0) continue;
    const int64_t height = ceil_div(ceil_div(p.m, threads / across), 2) * 2;
    const int64_t step = p.panels ? kPanelWidth<T> : 2 * kLanes<T>;
    const int64_t width = ceil_div(ceil_div(p.n, across), step) * step;
    // Rows are preferred: element-wise kernels split that way, so the data is in the right cache.
    if (across == 1 || 2 * height + width < 2 * rows + columns) {
      rows = height;
      columns = width;
    }
  }
  // Each block of rows packs `b` anyway, so blocks can be stolen.
  rows = ceil_div(ceil_div(rows, ceil_div(rows, kBlockRows<T>)), 2) * 2;
  const int64_t across = ceil_div(p.n, columns);
  const int64_t each = ceil_div(p.m, rows) * across;
  const auto work = static_cast<int64_t>(std::max<double>(work_of(p) / each, kWorkPerThread));
  parallel_items(count * each, work, [=](Items& items) {
    while (const std::optional<int64_t> item = items.next()) {
      const int64_t i = *item;
      multiply(part_of(products[i / each], i % each / across * rows, rows, i % across * columns,
                       columns));
    }
  });
}

// Where the sums are the longest side, threads take half of the terms each. That is also how other
// kernels cut the operands, so only the result moves between the cores' caches.
template <class T>
bool prefers_halves(const Gemm<T>& p) {
  constexpr int64_t kLargestResult = 1 << 18;
  return p.k >= 128 && p.k > std::max(p.m, p.n) && p.m * p.n <= kLargestResult &&
         work_of(p) >= 2 * kWorkPerThread;
}

template <class T>
void multiply_in_halves(const Gemm<T>& p, FunctionRef<void(const Gemm<T>&)> multiply,
                        const FinishBlock* finish) {
  const Scratch<T> second(p.m * p.n);
  const int64_t half = ceil_div(p.k, 2);
  std::array halves = {slice_of(p, 0, half), slice_of(p, half, half)};
  halves[1].c = second.data();
  halves[1].c_row_stride = p.n;
  halves[1].accumulate = false;
  halves[1].bias = nullptr;
  share_out<T>(halves, multiply);
  parallel_for(p.m, 2 * p.n, [&](int64_t begin, int64_t end) HWY_ATTR {
    const auto add = [](auto x, auto y) HWY_ATTR { return hn::Add(x, y); };
    for (int64_t row = begin; row < end; ++row) {
      T* c = p.c + row * p.c_row_stride;
      map_vectors(c, p.n, add, c, second.data() + row * p.n);
      if (p.bias) map_vectors(c, p.n, add, c, p.bias);
    }
    hand_over(part_of(p, begin, end - begin, 0, p.n), finish);
  });
}

// For so few terms that setting up a tile would take longer.
template <class T>
void multiply_by_elements(const Gemm<T> p) {
  const hn::CappedTag<T, 1> one;
  for (int64_t i = 0; i < p.m; ++i) {
    T* c = p.c + i * p.c_row_stride;
    for (int64_t j = 0; j < p.n; ++j) {
      auto sum = hn::Zero(one);
      for (int64_t term = 0; term < p.k; ++term) {
        sum = hn::MulAdd(hn::LoadU(one, p.a.from(i, term).data),
                         hn::LoadU(one, p.b.from(term, j).data), sum);
      }
      const T total = p.accumulate ? hn::GetLane(sum) + c[j] : hn::GetLane(sum);
      c[j] = p.bias ? total + p.bias[j] : total;
    }
  }
}

// Where `b` is too large for the second-level cache.
bool prefers_streaming(const Gemm<float>& p) {
  return p.m <= 4 && p.n >= 256 && p.k >= 32 && p.n * p.k >= 1 << 18 && p.b.column_stride == 1 &&
         p.a.column_stride == 1 && (p.m == 1 || (p.a.row_stride == p.k && p.c_row_stride == p.n)) &&
         !p.accumulate && !p.has_pairs;
}

void multiply_by_streaming(const Gemm<float>& p, const FinishBlock* finish) {
  stream(Streamed<float>{p.m, p.n, p.k, p.a.data, p.b, p.c});
  for (int64_t row = 0; row < p.m && p.bias != nullptr; ++row) {
    write_row(p.bias, p.c + row * p.c_row_stride, p.n, true);
  }
  hand_over(p, finish);
}

template <class T>
void multiply(Gemm<T> p, const FinishBlock* finish) {
  if (p.m == 0 || p.n == 0) return;
  if (p.k == 0 || (p.k <= 4 && p.m * p.n <= 16 && !p.has_pairs)) {
    multiply_by_elements(p);
    return hand_over(p, finish);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (prefers_streaming(p)) return multiply_by_streaming(p, finish);
  }
  if (prefers_dots(p) && !p.has_pairs) {
    return share_out<T>({&p, 1}, [&](const Gemm<T>& part) {
      multiply_by_dots(part);
      hand_over(part, finish);
    });
  }
  if (p.n == 1 && p.a.row_stride == 1 && p.c_row_stride == 1 && !p.bias) {
    p = {1,   p.m, p.k,          p.b.transposed(), p.a.transposed(),
         p.c, p.m, p.accumulate, nullptr,          p.has_pairs};
  }
  if (p.n == 1) p.b.column_stride = 1;
  // A wide `b` that is read only once goes by in few enough rows for the prefetcher to follow.
  const bool streams = p.m <= 6 && p.b.column_stride == 1 && is_wide(p);
  const auto by_tiles = [streams](const Gemm<T>& part, const FinishBlock* then) {
    multiply_by_tiles(part, piece_size(part.k, streams ? 16 : kBlockDepth, 16), then);
  };
  if (prefers_halves(p)) {
    return multiply_in_halves<T>(
        p, [&](const Gemm<T>& part) { by_tiles(part, nullptr); }, finish);
  }
  share_out<T>({&p, 1}, [&](const Gemm<T>& part) { by_tiles(part, finish); });
}

}  // namespace

int64_t size_of_panels(const Gemm<float>& p) {
  return ceil_div(p.n, kPanelWidth<float>) * kPanelWidth<float> * p.k;
}

void fill_panels(const Gemm<float>& p, float* to) {
  constexpr int64_t kWidth = kPanelWidth<float>;
  parallel_for(ceil_div(p.n, kWidth), kWidth * p.k, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * kWidth; column < end * kWidth; column += kWidth) {
      pack_matrix(p.b.from(0, column), p.k, std::min(kWidth, p.n - column), to + column * p.k,
                  kWidth);
    }
  });
}

void gemm_float(const Gemm<float>& problem, const FinishBlock* finish) {
  multiply(problem, finish);
}
void gemm_double(const Gemm<double>& problem, const FinishBlock* finish) {
  multiply(problem, finish);
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(gemm_float);
HWY_EXPORT(gemm_double);
HWY_EXPORT(size_of_panels);
HWY_EXPORT(fill_panels);

int64_t packed_size(const Gemm<float>& problem) {
  return HWY_DYNAMIC_DISPATCH(size_of_panels)(problem);
}

void pack_panels(const Gemm<float>& problem, float* to) {
  HWY_DYNAMIC_DISPATCH(fill_panels)(problem, to);
}

void gemm(const Gemm<float>& problem) { HWY_DYNAMIC_DISPATCH(gemm_float)(problem, nullptr); }

void gemm(const Gemm<double>& problem) { HWY_DYNAMIC_DISPATCH(gemm_double)(problem, nullptr); }

void gemm(const Gemm<float>& problem, FinishBlock finish) {
  HWY_DYNAMIC_DISPATCH(gemm_float)(problem, &finish);
}

void gemm(const Gemm<double>& problem, FinishBlock finish) {
  HWY_DYNAMIC_DISPATCH(gemm_double)(problem, &finish);
}

}  // namespace oarlock::cpu
#endif
