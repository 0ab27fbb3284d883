// A tile of sums stays in registers while it takes a block of a panel's rows.
#include "backends/cpu/gemm/offset_gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/offset_gemm.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/halves-inl.h"
#include "backends/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPanelVectors = kRegisters / 8;
template <class T>
constexpr int64_t kPanelWidth = int64_t{kPanelVectors} * kLanes<T>;
// Terms that are added one after another. Winograd's products, whose errors grow more, take fewer.
constexpr int64_t kBlockDepth = int64_t{16} * kRegisters;
constexpr int64_t kAccurateDepth = 256;
constexpr int64_t kTilesAtOnce = 4;

// The pointers to more rows would not fit in registers.
constexpr int kMostRows = 8;
constexpr int most_rows(int vectors) {
  return std::min(kMostRows, (kRegisters - vectors - 1) / vectors);
}

template <class T>
struct Block {
  const T* a;
  Offsets terms;
  const T* b;
  bool accumulates;
};

template <class T, int kRows, int kVectors, bool kPairs>
HWY_INLINE void multiply_tile(const Block<T>& block, const int64_t* a_rows,
                              Lookahead::Stream& ahead, T* to) {
  const T* rows[kRows];
  Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    rows[r] = block.a + a_rows[r];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = splat(T{0});
  }
  const T* b = block.b;
  for (const int64_t term : block.terms) {
    Vec<T> factors[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) factors[v] = load(b + v * kLanes<T>);
    b += kVectors * kLanes<T>;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it need not point to an object.
    __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
    ahead.address += ahead.step;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> a = splat(rows[r][term]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = add_product<kPairs>(sums[r][v], a, factors[v]);
    }
  }
  const bool accumulates = block.accumulates;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v, to += kLanes<T>) {
      store<T>(accumulates ? sums[r][v] + load(to) : sums[r][v], to);
    }
  }
}

template <class T, int kRows, int kVectors, bool kPairs>
void multiply_tiles(const Block<T>& shared, const int64_t* a_rows, int64_t count,
                    Lookahead::Stream ahead, T* to) {
  const Block<T> block = shared;  // Vector stores may alias anything but a local copy.
  for (; count > 0; --count, a_rows += kRows, to += int64_t{kRows} * kVectors * kLanes<T>) {
    multiply_tile<T, kRows, kVectors, kPairs>(block, a_rows, ahead, to);
  }
}

// By vectors and rows, both from one.
template <class T, bool kPairs, int... kIndex>
constexpr auto tile_table(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      multiply_tiles<T, std::min(kIndex % kMostRows + 1, most_rows(kIndex / kMostRows + 1)),
                     kIndex / kMostRows + 1, kPairs>...};
}
template <class T, bool kPairs>
constexpr auto kTiles =
    tile_table<T, kPairs>(std::make_integer_sequence<int, kPanelVectors * kMostRows>());

// Cuts `total` into the fewest pieces of at most `limit`, which differ by one at most.
struct EvenCut {
  EvenCut(int64_t total, int64_t limit)
      : count(std::max<int64_t>(1, ceil_div(total, limit))),
        shorter(total / count),
        longer_count(total % count) {}
  int64_t size(int64_t piece) const { return shorter + (piece < longer_count ? 1 : 0); }

  int64_t count;
  int64_t shorter;
  int64_t longer_count;
};

// Calls done(row, rows, sums) for a few tiles of a panel at a time. `sums` has room for all rows.
template <class T, class Done>
HWY_INLINE void run_panel(const OffsetGemm<T>& p, int64_t most_depth, T* sums, bool keeps_sums,
                          const Done& done) {
  const auto vectors = static_cast<int>(ceil_div(p.columns, kLanes<T>));
  const auto* by_rows = &(p.has_pairs ? kTiles<T, kMayMultiplyPairs<T>>
                                      : kTiles<T, false>)[size_t{kMostRows} * (vectors - 1)];
  const int64_t width = vectors * kLanes<T>;
  const EvenCut tiles(std::ssize(p.a_rows), most_rows(vectors));
  const EvenCut blocks(std::ssize(p.a_terms), most_depth);
  const int64_t pitch = keeps_sums || blocks.count > 1 ? width : 0;
  for (int64_t i = 0, first = 0; i < blocks.count; first += blocks.size(i++)) {
    const int64_t depth = blocks.size(i);
    const Block<T> block{p.a, p.a_terms.subspan(first, depth), p.packed_b + first * width, i > 0};
    const auto next_block = reinterpret_cast<uintptr_t>(block.b + depth * width);
    const int64_t bytes = p.ahead.fetches_panels ? depth * width * int64_t{sizeof(T)} : 0;
    // All tiles share the fetching of the next block, unless there are many.
    const int64_t step =
        1 + bytes / std::max<int64_t>(1, std::min(tiles.count, 3 * kTilesAtOnce) * depth);
    for (int64_t tile = 0, row = 0; tile < tiles.count;) {
      const int64_t alike = (tile < tiles.longer_count ? tiles.longer_count : tiles.count) - tile;
      const int64_t count = std::min(alike, kTilesAtOnce);
      const int64_t rows = tiles.size(tile);
      const int64_t fetched = tile * depth * std::min<int64_t>(step, 64);
      by_rows[rows - 1](block, &p.a_rows[row], count,
                        fetched < bytes
                            ? Lookahead::Stream{next_block + fetched, std::min<int64_t>(step, 64)}
                            : p.ahead.take(count * depth),
                        sums + row * pitch);
      if (i + 1 == blocks.count) done(row, count * rows, sums + row * pitch);
      tile += count;
      row += count * rows;
    }
  }
}

template <class T>
void multiply_panels(const OffsetGemm<T>& p, const OffsetResults<T>& results) {
  constexpr int64_t kRowsAtOnce = 144;
  alignas(64) T sums[kRowsAtOnce * kPanelWidth<T>];
  const Finish<T> finish = finish_for(results.epilogue);
  if (p.a_rows.empty()) return;
  const EvenCut strips(std::ssize(p.a_rows), kRowsAtOnce);
  for (int64_t column = 0; column < p.columns; column += kPanelWidth<T>) {
    const int64_t width = std::min(kPanelWidth<T>, p.columns - column);
    const int64_t pitch = ceil_div(width, kLanes<T>) * kLanes<T>;
    const T* panel = p.packed_b + column * std::ssize(p.a_terms);
    for (int64_t i = 0, first = 0; i < strips.count; first += strips.size(i++)) {
      run_panel<T>({p.a, p.a_rows.subspan(first, strips.size(i)), p.a_terms, panel, width, p.ahead,
                    p.has_pairs},
                   kBlockDepth, sums, false, [&](int64_t row, int64_t rows, const T* tile) {
                     finish(results.epilogue, {tile, pitch, results.c + column,
                                               Offsets(results.rows + first + row, rows), width,
                                               results.first_channel + column});
                   });
    }
  }
}

// Rows whose offsets lie within one vector, as a filter's taps do, are read together and
// transposed. Returns how many of the first rows that was.
template <class T>
int64_t pack_neighbours(const OffsetMatrix<T>& b, int64_t padded, T* packed) {
  int64_t low = b.rows[0];
  int64_t high = low;
  int64_t count = 1;
  for (; count < std::ssize(b.rows); ++count) {
    const int64_t row = b.rows[count];
    if (std::max(high, row) - std::min(low, row) >= kLanes<T>) break;
    low = std::min(low, row);
    high = std::max(high, row);
  }
  if (count < 3) return 0;
  for (int64_t j = 0; j < b.columns; j += kLanes<T>) {
    const T* from = b.data + low + j * b.column_stride;
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      square[lane] = j + lane < b.columns
                         ? load_first(from + lane * b.column_stride, high - low + 1)
                         : splat(T{0});
    }
    // There are more rows than the processor follows by itself.
    for (int lane = 0; lane < kLanes<T>; ++lane)
      __builtin_prefetch(from + lane * b.column_stride + 3 * kLanes<T>, 0, 2);
    transpose_vectors<T>(square);
    for (int64_t i = 0; i < count; ++i) store<T>(square[b.rows[i] - low], packed + i * padded + j);
  }
  return count;
}

template <class T>
void pack_panel(OffsetMatrix<T> b, T* packed) {
  const int64_t padded = ceil_div(b.columns, kLanes<T>) * kLanes<T>;
  while (!b.rows.empty()) {
    const T* from = b.data + b.rows[0];
    int64_t count = b.column_stride == 1 ? 0 : pack_neighbours(b, padded, packed);
    if (count == 0 && b.column_stride == 1) {
      int64_t j = 0;
      for (; j + kLanes<T> <= b.columns; j += kLanes<T>) store<T>(load(from + j), packed + j);
      if (j < b.columns) store<T>(load_first(from + j, b.columns - j), packed + j);
    } else if (count == 0) {
      store<T>(splat(T{0}), packed + padded - kLanes<T>);
      for (int64_t j = 0; j < b.columns; ++j) packed[j] = from[j * b.column_stride];
    }
    count = std::max<int64_t>(count, 1);
    b.rows = b.rows.subspan(count);
    packed += count * padded;
  }
}

// A few rows of every panel at a time, so that a row-major matrix is read in order.
template <class T>
void pack_panels(const OffsetMatrix<T>& b, T* packed) {
  const int64_t height = std::ssize(b.rows);
  const int64_t step = b.column_stride == 1 ? 16 : std::max<int64_t>(height, 1);
  parallel_for(ceil_div(b.columns, kPanelWidth<T>), height * kPanelWidth<T>,
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = 0; row < height; row += step) {
                   const Offsets rows = b.rows.subspan(row, std::min(step, height - row));
                   for (int64_t column = begin * kPanelWidth<T>; column < end * kPanelWidth<T>;
                        column += kPanelWidth<T>) {
                     const int64_t width = std::min(kPanelWidth<T>, b.columns - column);
                     pack_panel<T>(
                         {b.data + column * b.column_stride, rows, width, b.column_stride},
                         packed + column * height + row * ceil_div(width, kLanes<T>) * kLanes<T>);
                   }
                 }
               });
}

PanelSizes sizes_for(int64_t item_size) {
  const int64_t lanes = item_size == sizeof(float) ? kLanes<float> : kLanes<double>;
  return {lanes, kPanelVectors * lanes};
}
void pack_floats(const OffsetMatrix<float>& b, float* packed) { pack_panels(b, packed); }
void pack_doubles(const OffsetMatrix<double>& b, double* packed) { pack_panels(b, packed); }
void multiply_floats(const OffsetGemm<float>& p, const OffsetResults<float>& results) {
  multiply_panels(p, results);
}
void multiply_doubles(const OffsetGemm<double>& p, const OffsetResults<double>& results) {
  multiply_panels(p, results);
}
void multiply_float_panel(const OffsetGemm<float>& p, float* sums) {
  run_panel(p, kAccurateDepth, sums, true, [](int64_t, int64_t, const float*) {});
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(sizes_for);
HWY_EXPORT(pack_floats);
HWY_EXPORT(pack_doubles);
HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_doubles);
HWY_EXPORT(multiply_float_panel);

PanelSizes panel_sizes(int64_t item_size) { return HWY_DYNAMIC_DISPATCH(sizes_for)(item_size); }

template <>
void pack(const OffsetMatrix<float>& b, float* packed) {
  HWY_DYNAMIC_DISPATCH(pack_floats)(b, packed);
}
template <>
void pack(const OffsetMatrix<double>& b, double* packed) {
  HWY_DYNAMIC_DISPATCH(pack_doubles)(b, packed);
}
template <>
void multiply(const OffsetGemm<float>& problem, const OffsetResults<float>& results) {
  HWY_DYNAMIC_DISPATCH(multiply_floats)(problem, results);
}
template <>
void multiply(const OffsetGemm<double>& problem, const OffsetResults<double>& results) {
  HWY_DYNAMIC_DISPATCH(multiply_doubles)(problem, results);
}
void multiply_panel(const OffsetGemm<float>& problem, float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_float_panel)(problem, sums);
}

}  // namespace oarlock::cpu
#endif
