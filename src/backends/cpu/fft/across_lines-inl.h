// The layout for many lines: each lane holds another line, so element k of all of them is a vector.
#if defined(OARLOCK_ACROSS_LINES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_ACROSS_LINES_INL_H
#undef OARLOCK_ACROSS_LINES_INL_H
#else
#define OARLOCK_ACROSS_LINES_INL_H
#endif

#include <algorithm>

#include "backends/cpu/fft/lines.h"
#include "backends/cpu/fft/stockham-inl.h"
#include "backends/cpu/simd/transpose-inl.h"
#include "core/allocator.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// WithinLine has the same members. lines.cc says how they are used.
template <class T>
class AcrossLines {
 public:
  static constexpr int64_t kLines = kLanes<T>;

  AcrossLines(const LineTransform& transform, const FourierPlan<T>& plan)
      : transform_(transform),
        plan_(plan),
        room_((plan.size + 1 + kLines) * 2 * kLines),
        memory_(2 * room_) {}

  Sequence<T> buffer(int i) const { return Sequence<T>::of_vectors(memory_.data() + i * room_); }

  template <class Body>
  static HWY_INLINE void for_each(int64_t count, const Body& body) {
    for (int64_t k = 0; k < count; ++k) body(k);
  }
  static HWY_INLINE ComplexVec<T> entry(const ComplexTable<T>& table, int64_t k) {
    return splat_entry(table, k);
  }
  static HWY_INLINE ComplexVec<T> get_backwards(Sequence<T> x, int64_t k) { return x.get(k); }
  static void clear(Sequence<T> x, int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) x.set(k, {splat(T{0}), splat(T{0})});
  }

  void transform(Sequence<T>& x, Sequence<T>& spare) const {
    if (stockham(plan_.first, x, {spare, x}).re != x.re) std::swap(x, spare);
  }

  void read(const T* input, int64_t line, Packing packing, int64_t count, Sequence<T> to) const {
    const Tile tile = tile_at(line, transform_.input_length, packing, count);
    if (transform_.inner == 1) {
      read_transposed(input + tile.offset_of(line), tile, to.re);
    } else {
      read_rows(input, tile, to);
    }
    if (packing == Packing::kReal) {
      for (int64_t k = 0; k < count; ++k) store<T>(splat(T{0}), to.im + k * to.stride);
    } else if (packing == Packing::kPaired && count % 2 != 0) {
      store<T>(splat(T{0}), to.im + count / 2 * to.stride);
    }
  }

  void write(Sequence<T> from, Packing packing, int64_t count, T scale, int64_t line,
             T* result) const {
    const Tile tile = tile_at(line, transform_.result_length, packing, count);
    if (transform_.inner == 1) {
      write_transposed(from.re, tile, scale, result + tile.offset_of(line));
    } else {
      write_rows(from, tile, scale, result);
    }
  }

 private:
  // The first `count` elements of up to kLines lines of an array.
  struct Tile {
    int64_t offset_of(int64_t line) const {
      return (line / inner * length * inner + line % inner) * parts;
    }
    // How many lines from this one on are neighbours in memory.
    int64_t run_from(int64_t line) const { return std::min(end - line, inner - line % inner); }

    int64_t begin;
    int64_t end;
    int64_t length;
    int64_t inner;
    int64_t count;
    int64_t parts;
    int64_t gap;  // In the Sequence, between the vectors of one real number and of the next.
  };

  Tile tile_at(int64_t line, int64_t length, Packing packing, int64_t count) const {
    return {.begin = line,
            .end = std::min(line + kLines, transform_.outer * transform_.inner),
            .length = length,
            .inner = transform_.inner,
            .count = count,
            .parts = packing == Packing::kComplex ? 2 : 1,
            .gap = packing == Packing::kReal ? 2 * kLines : kLines};
  }

  // Each line is contiguous. Up to a square's worth of zeros follow the elements.
  static HWY_NOINLINE void read_transposed(const T* from, Tile tile, T* to) {
    const int64_t lines = tile.end - tile.begin;
    const int64_t stride = tile.length * tile.parts;
    for (int64_t j = 0, reals = tile.count * tile.parts; j < reals; j += kLines) {
      Vec<T> square[kLines];
      if (lines == kLines && j + kLines <= reals) {
#pragma GCC unroll 16
        for (int i = 0; i < kLines; ++i) square[i] = load(from + i * stride + j);
      } else {
        const int64_t width = std::min(kLines, reals - j);
#pragma GCC unroll 16
        for (int i = 0; i < kLines; ++i) {
          square[i] = i < lines ? load_first(from + i * stride + j, width) : splat(T{0});
        }
      }
      transpose_vectors<T>(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLines; ++i) store<T>(square[i], to + (j + i) * tile.gap);
    }
  }

  static HWY_NOINLINE void write_transposed(const T* from, Tile tile, T scale, T* to) {
    const int64_t lines = tile.end - tile.begin;
    const int64_t stride = tile.length * tile.parts;
    for (int64_t j = 0, reals = tile.count * tile.parts; j < reals; j += kLines) {
      const int64_t width = std::min(kLines, reals - j);
      Vec<T> square[kLines];
#pragma GCC unroll 16
      for (int i = 0; i < kLines; ++i) {
        square[i] =
            hn::Mul(load(from + (j + std::min<int64_t>(i, width - 1)) * tile.gap), splat(scale));
      }
      transpose_vectors<T>(square);
      if (lines == kLines && width == kLines) {
#pragma GCC unroll 16
        for (int i = 0; i < kLines; ++i) store<T>(square[i], to + i * stride + j);
      } else {
#pragma GCC unroll 16
        for (int i = 0; i < kLines; ++i) {
          if (i < lines) store_first<T>(square[i], to + i * stride + j, width);
        }
      }
    }
  }

  static HWY_NOINLINE void copy_rows(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                                     int64_t rows, int64_t width, T scale) {
    const auto scaled = [scale](Vec<T> value) { return hn::Mul(value, splat(scale)); };
    for (int64_t k = 0; k < rows; ++k) {
      map_vectors(to + k * to_stride, width, scaled, from + k * from_stride);
    }
  }

  // Runs of neighbouring lines are copied side by side. Complex numbers are then split in place.
  static HWY_NOINLINE void read_rows(const T* input, Tile tile, Sequence<T> to) {
    const int64_t stride = tile.inner * tile.parts;
    if (tile.parts == 2 && tile.run_from(tile.begin) == kLines) {
      const T* from = input + tile.offset_of(tile.begin);
      for (int64_t k = 0; k < tile.count; ++k) to.set(k, load_pairs(from + k * stride));
      return;
    }
    // Idle lanes could hold subnormal numbers, which are slow.
    if (tile.end - tile.begin < kLines) std::fill_n(to.re, tile.count * tile.parts * tile.gap, 0);
    for (int64_t line = tile.begin; line < tile.end; line += tile.run_from(line)) {
      copy_rows(input + tile.offset_of(line), stride, to.re + (line - tile.begin) * tile.parts,
                tile.gap * tile.parts, tile.count, tile.run_from(line) * tile.parts, 1);
    }
    if (tile.parts == 1) return;
    for (int64_t k = 0; k < tile.count; ++k) to.set(k, load_pairs(to.re + k * to.stride));
  }

  static HWY_NOINLINE void write_rows(Sequence<T> from, Tile tile, T scale, T* result) {
    const int64_t stride = tile.inner * tile.parts;
    if (tile.parts == 2 && tile.run_from(tile.begin) == kLines) {
      T* to = result + tile.offset_of(tile.begin);
      for (int64_t k = 0; k < tile.count; ++k) {
        store_pairs(scaled(from.get(k), scale), to + k * stride);
      }
      return;
    }
    if (tile.parts == 2) {
      for (int64_t k = 0; k < tile.count; ++k) store_pairs(from.get(k), from.re + k * from.stride);
    }
    for (int64_t line = tile.begin; line < tile.end; line += tile.run_from(line)) {
      copy_rows(from.re + (line - tile.begin) * tile.parts, tile.gap * tile.parts,
                result + tile.offset_of(line), stride, tile.count, tile.run_from(line) * tile.parts,
                scale);
    }
  }

  const LineTransform& transform_;
  const FourierPlan<T>& plan_;
  int64_t room_;
  Scratch<T> memory_;
};

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
