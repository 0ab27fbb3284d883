// The innermost loops of reductions. They combine the same pairs of values for every vector width.
#if defined(OARLOCK_FOLD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_FOLD_INL_H
#undef OARLOCK_FOLD_INL_H
#else
#define OARLOCK_FOLD_INL_H
#endif

#include <algorithm>
#include <limits>

#include "backends/cpu/reduce/reduce.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// For integers and complex numbers. The compiler vectorises what it can.
template <Fold kFold, class T>
class Folder {
 public:
  explicit Folder(double /*scale*/) {}

  // Long sums are cut into runs, and each run into this many totals, which keeps them accurate.
  template <int64_t kWidth = std::is_integral_v<T> ? 64 : 8>
  static HWY_INLINE T fold_row(const T* values, int64_t count) {
    if constexpr (kWidth > 1) {
      if (count < kWidth) return fold_row<kWidth / 8>(values, count);
    }
    T lanes[std::max<size_t>(kWidth,
                             128 / sizeof(T))];  // Any less, and GCC warns of its own vectors.
    std::copy_n(values, kWidth, lanes);
    int64_t i = kWidth;
    for (; i + kWidth <= count; i += kWidth) fold_into(lanes, values + i, kWidth);
    fold_into(lanes, values + i, count % kWidth);
#pragma GCC unroll 6
    for (int64_t half = kWidth / 2; half > 0; half /= 2) fold_into(lanes, lanes + half, half);
    return lanes[0];
  }

  static HWY_INLINE void fold_rows(const T* in, int64_t rows, int64_t stride, int64_t width, T* out,
                                   bool continues) {
    if (!continues) std::copy_n(in, width, out);
    for (int64_t row = continues ? 0 : 1; row < rows; ++row)
      fold_into(out, in + row * stride, width);
  }

 private:
  static HWY_INLINE void fold_into(T* HWY_RESTRICT totals, const T* HWY_RESTRICT values,
                                   int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kFold == Fold::kMax) totals[i] = std::max(T{totals[i]}, T{values[i]});
      if constexpr (kFold == Fold::kMin) totals[i] = std::min(T{totals[i]}, T{values[i]});
      if constexpr (kFold == Fold::kSum) totals[i] += values[i];
      if constexpr (kFold == Fold::kProduct) totals[i] *= values[i];
    }
  }
};

template <Fold kFold, std::floating_point T>
class Folder<kFold, T> {
 public:
  explicit Folder(double scale) : scale_(static_cast<T>(scale)) {}

  // Element i goes to total i % kWidth, and the halves of the totals are then combined.
  HWY_INLINE T fold_row(const T* values, int64_t count) const {
    constexpr int64_t kWidth = 128 / sizeof(T);
    constexpr int kVectors = kWidth / kLanes<T>;
    Vec<T> totals[kVectors];
#pragma GCC unroll 32
    for (Vec<T>& total : totals) total = splat(kNeutral);
    for (; count >= kWidth; count -= kWidth, values += kWidth) {
#pragma GCC unroll 32
      for (int v = 0; v < kVectors; ++v)
        totals[v] = add_term(totals[v], load(values + v * kLanes<T>));
    }
#pragma GCC unroll 32
    for (int v = 0; v < kVectors; ++v, count -= kLanes<T>, values += kLanes<T>) {
      if (count <= 0) break;
      totals[v] = add_term(totals[v],
                           count >= kLanes<T> ? load(values) : load_first(values, count, kNeutral));
    }
#pragma GCC unroll 5
    for (int half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 16
      for (int v = 0; v < half; ++v) totals[v] = combine(totals[v], totals[v + half]);
    }
    return fold_lanes(totals[0]);
  }

  // The same for up to four elements, without the lanes that hold none.
  template <int kCount>
  HWY_INLINE T fold_short_row(const T* values) const {
    const hn::CappedTag<T, 1> one;
    const auto term = [&](int i) HWY_ATTR { return term_of(hn::LoadU(one, values + i)); };
    const auto with_partner = [&](int i) HWY_ATTR {
      return i + 2 < kCount ? combine(term(i), term(i + 2)) : term(i);
    };
    return hn::GetLane(combine(with_partner(0), with_partner(1)));
  }

  // Folds the rows in their order, several for each load and store of the totals.
  HWY_INLINE void fold_rows(const T* in, int64_t rows, int64_t stride, int64_t width, T* out,
                            bool continues) const {
    constexpr int64_t kRowsAtOnce = 8;
    if (width < kLanes<T>) {
      Vec<T> total = continues ? load_first(out, width) : splat(kNeutral);
      for (int64_t row = 0; row < rows; ++row)
        total = add_term(total, load_first(in + row * stride, width));
      return store_first<T>(total, out, width);
    }
    for (; rows > 0; rows -= kRowsAtOnce, in += kRowsAtOnce * stride, continues = true) {
      const auto column = [&](int64_t j) HWY_ATTR {
        Vec<T> total = continues ? load(out + j) : splat(kNeutral);
#pragma GCC unroll 8
        for (int row = 0; row < kRowsAtOnce; ++row) {
          if (row < rows) total = add_term(total, load(in + row * stride + j));
        }
        return total;
      };
      const int64_t last = width - kLanes<T>;
      const Vec<T> overlapping = column(last);
      for (int64_t j = 0; j < last; j += kLanes<T>) store<T>(column(j), out + j);
      store<T>(overlapping, out + last);
    }
  }

 private:
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNeutral = kFold == Fold::kMax       ? -kInfinity
                                : kFold == Fold::kMin     ? kInfinity
                                : kFold == Fold::kProduct ? 1
                                                          : -0.0;

  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    if constexpr (kFold == Fold::kMax || kFold == Fold::kMin) {
      // A NaN wins, and `a` on a tie. That is what x86 does with its second operand.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
      const V best = kFold == Fold::kMax ? hn::Max(b, a) : hn::Min(b, a);
#else
      const V best = hn::IfThenElse(kFold == Fold::kMax ? hn::Gt(b, a) : hn::Lt(b, a), b, a);
#endif
      return hn::IfThenElse(hn::Eq(b, b), best, b);
    }
    return kFold == Fold::kProduct ? a * b : a + b;
  }

  template <class V>
  HWY_INLINE V term_of(V value) const {
    if constexpr (kFold != Fold::kSquares) return value;
    const V scaled = value * hn::Set(hn::DFromV<V>(), scale_);
    return scaled * scaled;
  }

  HWY_INLINE Vec<T> add_term(Vec<T> total, Vec<T> value) const {
    return combine(total, term_of(value));
  }

  template <class V>
  static HWY_INLINE T fold_lanes(V value) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (hn::MaxLanes(hn::DFromV<V>()) > 1) {
      const hn::Half<hn::DFromV<V>> half;
      return fold_lanes(combine(hn::LowerHalf(half, value), hn::UpperHalf(half, value)));
    }
#endif
    return hn::GetLane(value);
  }

  T scale_;
};

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
