// Copying rectangles of elements. Plain copies and the common casts are compiled for each
// instruction set, and the other pairs of dtypes once.
#include <algorithm>

#include "backends/cpu/elementwise/tiling.h"
#include "backends/cpu/simd/stored.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/elementwise/patch_converter.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"
#include "backends/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// Returns how many elements it has converted. Only x86 rounds to float16 as convert() does.
template <class To, class From>
HWY_INLINE int64_t convert_by_hardware([[maybe_unused]] To* out, [[maybe_unused]] const From* in,
                                       [[maybe_unused]] int64_t count) {
  int64_t i = 0;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  [[maybe_unused]] const hn::Rebind<hwy::float16_t, Tag<float>> halves;
  if constexpr (std::is_same_v<To, Float16> && std::is_same_v<From, float>) {
    for (; i + kLanes<float> <= count; i += kLanes<float>) {
      hn::StoreU(hn::DemoteTo(halves, load(in + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(out + i));
    }
  } else if constexpr (std::is_same_v<To, Float16> && std::is_same_v<From, double>) {
    constexpr int64_t kBatch = 64;
    for (float narrowed[kBatch]; i + kBatch <= count; i += kBatch) {
      for (int64_t j = 0; j < kBatch; ++j) narrowed[j] = narrow_for_half(in[i + j]);
      convert_by_hardware(out + i, narrowed, kBatch);
    }
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, Float16>) {
    for (; i + kLanes<float> <= count; i += kLanes<float>) {
      store<float>(
          hn::PromoteTo(Tag<float>(),
                        hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(in + i))),
          out + i);
    }
  }
#endif
  return i;
}

// The rows of `to` and the columns of `from` are contiguous. The last squares overlap the others.
template <class T>
void transpose_patch(Patch to, Patch from, int64_t rows, int64_t columns) {
  for (int64_t top = 0; top < rows; top += kLanes<T>) {
    const int64_t i = std::min(top, rows - kLanes<T>);
    for (int64_t left = 0; left < columns; left += kLanes<T>) {
      const int64_t j = std::min(left, columns - kLanes<T>);
      const T* source = from.transposed().row<T>(j) + i;
      Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
      for (int k = 0; k < kLanes<T>; ++k) square[k] = load(source + k * from.column_stride);
      transpose_vectors<T>(square);
#pragma GCC unroll 16
      for (int k = 0; k < kLanes<T>; ++k) store<T>(square[k], to.row<T>(i + k) + j);
    }
  }
}

// T stands for every type of its size.
template <class T>
HWY_INLINE void copy_row(T* out, const T* in, int64_t step, int64_t count) {
  const bool is_under_a_vector = count < kLanes<T>;
  if (step == 1 && (is_under_a_vector ? count > 4 : count * sizeof(T) > 256)) {
    std::memmove(out, in, count * sizeof(T));
  } else if (step >= (sizeof(T) > 1 ? -1 : 0) && step <= 1 && !is_under_a_vector) {
    T first;
    std::memcpy(&first, in, sizeof(T));
    const auto at = [&](int64_t i) HWY_ATTR {
      if constexpr (sizeof(T) > 1) {
        if (step == -1) return hn::Reverse(Tag<T>(), load(in - i - (kLanes<T> - 1)));
      }
      return step == 0 ? splat(first) : load(in + i);
    };
    const int64_t last = count - kLanes<T>;
    for (int64_t i = 0; i < last; i += kLanes<T>) store<T>(at(i), out + i);
    store<T>(at(last), out + last);
  } else if (sizeof(T) == 1 && step == -1) {
    for (int64_t i = 0; i < count; ++i)
      out[i] = in[-i];  // The compiler reverses bytes; Highway cannot.
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(out + i, in + i * step, sizeof(T));
  }
}

template <class T>
void copy_patch(Patch to, Patch from, int64_t rows, int64_t columns) {
  if (to.column_stride != 1 && to.row_stride == 1 && rows > 1) {
    return copy_patch<T>(to.transposed(), from.transposed(), columns, rows);
  }
  if (to.column_stride == -1) {
    to = {to.data - (columns - 1) * sizeof(T), to.row_stride, 1};
    from = {reinterpret_cast<char*>(from.transposed().row<T>(columns - 1)), from.row_stride,
            -from.column_stride};
  }
  if (from.row_stride == -1 && std::abs(from.column_stride) > 1) {
    to = {reinterpret_cast<char*>(to.row<T>(rows - 1)), -to.row_stride, to.column_stride};
    from = {reinterpret_cast<char*>(from.row<T>(rows - 1)), 1, from.column_stride};
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (to.column_stride == 1 && from.row_stride == 1 && std::abs(from.column_stride) > 1 &&
        std::min(rows, columns) >= kLanes<T>) {
      return transpose_patch<T>(to, from, rows, columns);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    T* out = to.row<T>(row);
    const T* in = from.row<T>(row);
    if (to.column_stride == 1) {
      copy_row(out, in, from.column_stride, columns);
      continue;
    }
    for (int64_t i = 0; i < columns; ++i) {
      std::memcpy(out + i * to.column_stride, in + i * from.column_stride, sizeof(T));
    }
  }
}

template <class To, class From>
void convert_rows(Patch to, Patch from, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    To* out = to.row<To>(row);
    const From* in = from.row<From>(row);
    if (to.column_stride == 1 && from.column_stride == 1) {
      for (int64_t i = convert_by_hardware(out, in, columns); i < columns; ++i)
        out[i] = convert<To>(number_at(in + i));
    } else {
      for (int64_t i = 0; i < columns; ++i) {
        out[i * to.column_stride] = convert<To>(number_at(in + i * from.column_stride));
      }
    }
  }
}

// A source that lies transposed is turned square by square first.
template <class To, class From>
void convert_patch(Patch to, Patch from, int64_t rows, int64_t columns) {
  if constexpr (sizeof(From) == 4 || sizeof(From) == 8) {
    constexpr int64_t kSide = 32;
    if (to.column_stride == 1 && from.row_stride == 1 && from.column_stride > 1 &&
        std::min(rows, columns) >= kLanes<float>) {
      using Bits = hwy::FloatFromSize<sizeof(From)>;
      alignas(64) char square[kSide * kSide * sizeof(From)];
      for (int64_t i = 0; i < rows; i += kSide) {
        for (int64_t j = 0; j < columns; j += kSide) {
          const int64_t height = std::min(kSide, rows - i);
          const int64_t width = std::min(kSide, columns - j);
          copy_patch<Bits>({square, kSide, 1}, from.from<From>(i, j), height, width);
          convert_rows<To, From>(to.from<To>(i, j), {square, kSide, 1}, height, width);
        }
      }
      return;
    }
  }
  convert_rows<To, From>(to, from, rows, columns);
}

template <class T>
constexpr bool kIsCommon = std::is_floating_point_v<T> || kIsHalf<T> ||
                           std::is_same_v<T, uint8_t> || std::is_same_v<T, int64_t>;

template <class To, class From>
ConvertPatch converter_for() {
  if constexpr (std::is_same_v<To, From> && sizeof(To) <= 8) {
    if constexpr (sizeof(To) >= 4) {
      return copy_patch<hwy::FloatFromSize<sizeof(To)>>;
    } else {
      return copy_patch<hwy::UnsignedFromSize<sizeof(To)>>;
    }
  } else if constexpr (HWY_TARGET == HWY_STATIC_TARGET ||  // NOLINT(misc-redundant-expression)
                       (std::is_floating_point_v<To> &&
                        (kIsCommon<From> || std::is_same_v<From, bool>)) ||
                       (std::is_floating_point_v<From> &&
                        (kIsCommon<To> || std::is_same_v<To, bool>))) {
    return convert_patch<To, From>;
  } else {
    return nullptr;
  }
}

ConvertPatch find_converter(DType to, DType from) {
  return visit_dtype(to, [&]<class To>(To /*type*/) {
    return visit_dtype(from, []<class From>(From /*type*/) { return converter_for<To, From>(); });
  });
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(find_converter);

ConvertPatch patch_converter(DType to, DType from) {
  const ConvertPatch tuned = HWY_DYNAMIC_DISPATCH(find_converter)(to, from);
  return tuned != nullptr ? tuned : HWY_STATIC_DISPATCH(find_converter)(to, from);
}

}  // namespace oarlock::cpu
#endif
