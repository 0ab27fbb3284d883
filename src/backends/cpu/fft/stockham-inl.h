// Stockham's Fourier transform of one sequence in each lane. Real and imaginary parts lie in
// different vectors, so no pass shuffles lanes.
#if defined(OARLOCK_STOCKHAM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_STOCKHAM_INL_H
#undef OARLOCK_STOCKHAM_INL_H
#else
#define OARLOCK_STOCKHAM_INL_H
#endif

#include <array>
#include <numbers>
#include <utility>

#include "backends/cpu/fft/plan.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

static_assert(kLanes<float> <= kWidestVector);

template <class T>
struct ComplexVec {
  Vec<T> re;
  Vec<T> im;
};

template <class T>
HWY_INLINE ComplexVec<T> plus(ComplexVec<T> a, ComplexVec<T> b) {
  return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
}
template <class T>
HWY_INLINE ComplexVec<T> minus(ComplexVec<T> a, ComplexVec<T> b) {
  return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
}
// a + i b, and a - i b.
template <class T>
HWY_INLINE ComplexVec<T> plus_i(ComplexVec<T> a, ComplexVec<T> b) {
  return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}
template <class T>
HWY_INLINE ComplexVec<T> minus_i(ComplexVec<T> a, ComplexVec<T> b) {
  return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
}
template <class T>
HWY_INLINE ComplexVec<T> times(ComplexVec<T> a, ComplexVec<T> b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
template <class T>
HWY_INLINE ComplexVec<T> scaled(ComplexVec<T> a, T factor) {
  return {hn::Mul(a.re, splat(factor)), hn::Mul(a.im, splat(factor))};
}
template <class T>
HWY_INLINE ComplexVec<T> add_scaled(ComplexVec<T> sum, ComplexVec<T> a, T factor) {
  return {hn::MulAdd(a.re, splat(factor), sum.re), hn::MulAdd(a.im, splat(factor), sum.im)};
}

// Between vectors and numbers whose two parts are neighbours.
template <class T>
HWY_INLINE ComplexVec<T> load_pairs(const T* from) {
  ComplexVec<T> value;
  hn::LoadInterleaved2(Tag<T>(), from, value.re, value.im);
  return value;
}
template <class T>
HWY_INLINE void store_pairs(ComplexVec<T> value, T* to) {
  hn::StoreInterleaved2(value.re, value.im, Tag<T>(), to);
}

// Complex numbers in working memory. The parts of element k are at re + k * stride and at
// im + k * stride.
template <class T>
struct Sequence {
  // Vectors of real and of imaginary parts, in turn.
  static Sequence of_vectors(T* memory) { return {memory, memory + kLanes<T>, 2 * kLanes<T>}; }

  HWY_INLINE ComplexVec<T> get(int64_t k) const {
    return {load(re + k * stride), load(im + k * stride)};
  }
  HWY_INLINE void set(int64_t k, ComplexVec<T> value) const {
    store<T>(value.re, re + k * stride);
    store<T>(value.im, im + k * stride);
  }
  // Exchanging the parts before and after a transform gives the inverse transform.
  Sequence with_parts_exchanged() const { return {im, re, stride}; }

  T* re;
  T* im;
  int64_t stride;
};

// A table's entry k in every lane, and its entries from k on.
template <class T>
HWY_INLINE ComplexVec<T> splat_entry(const ComplexTable<T>& table, int64_t k) {
  return {splat(table.re[k]), splat(table.im[k])};
}
template <class T>
HWY_INLINE ComplexVec<T> load_entries(const ComplexTable<T>& table, int64_t k) {
  return {load(&table.re[k]), load(&table.im[k])};
}

// The butterflies transform x[0], x[1], ... in place.

template <class T>
HWY_INLINE void butterfly4(ComplexVec<T>* x) {
  const ComplexVec<T> even_sum = plus(x[0], x[2]);
  const ComplexVec<T> even_difference = minus(x[0], x[2]);
  const ComplexVec<T> odd_sum = plus(x[1], x[3]);
  const ComplexVec<T> odd_difference = minus(x[1], x[3]);
  x[0] = plus(even_sum, odd_sum);
  x[1] = minus_i(even_difference, odd_difference);
  x[2] = minus(even_sum, odd_sum);
  x[3] = plus_i(even_difference, odd_difference);
}

template <class T>
HWY_INLINE void butterfly8(ComplexVec<T>* x) {
  constexpr T kHalfRoot = std::numbers::sqrt2_v<T> / 2;
  ComplexVec<T> even[4] = {x[0], x[2], x[4], x[6]};
  ComplexVec<T> odd[4] = {x[1], x[3], x[5], x[7]};
  butterfly4(even);
  butterfly4(odd);
  const ComplexVec<T> first = minus_i(odd[1], odd[1]);
  const ComplexVec<T> third = plus_i(odd[3], odd[3]);
  x[0] = plus(even[0], odd[0]);
  x[4] = minus(even[0], odd[0]);
  x[1] = add_scaled(even[1], first, kHalfRoot);
  x[5] = add_scaled(even[1], first, -kHalfRoot);
  x[2] = minus_i(even[2], odd[2]);
  x[6] = plus_i(even[2], odd[2]);
  x[3] = add_scaled(even[3], third, -kHalfRoot);
  x[7] = add_scaled(even[3], third, kHalfRoot);
}

// Results k and radix - k share their products. `re` and `im` hold the powers of w(radix).
template <class T, int kRoom>
HWY_INLINE void odd_butterfly(ComplexVec<T>* x, int radix, const T* re, const T* im) {
  const int half = radix / 2;
  const ComplexVec<T> first = x[0];
  ComplexVec<T> sums[kRoom / 2 + 1];
  ComplexVec<T> differences[kRoom / 2 + 1];
#pragma GCC unroll 3
  for (int j = 1; j <= half; ++j) {
    sums[j] = plus(x[j], x[radix - j]);
    differences[j] = minus(x[j], x[radix - j]);
    x[0] = plus(x[0], sums[j]);
  }
#pragma GCC unroll 3
  for (int k = 1; k <= half; ++k) {
    ComplexVec<T> cosines = add_scaled(first, sums[1], re[k]);
    ComplexVec<T> sines = scaled(differences[1], im[k]);
#pragma GCC unroll 2
    for (int j = 2, power = k; j <= half; ++j) {
      power += power + k < radix ? k : k - radix;
      cosines = add_scaled(cosines, sums[j], re[power]);
      sines = add_scaled(sines, differences[j], im[power]);
    }
    x[k] = plus_i(cosines, sines);
    x[radix - k] = minus_i(cosines, sines);
  }
}

// Splits each of `parts` interleaved transforms into `radix` shorter ones. kRadix is `radix`, or 0
// for any odd one.
template <class T, int kRadix>
HWY_NOINLINE void stockham_pass(const StockhamPlan<T>& plan, int any_radix, int64_t parts,
                                Sequence<T> from, Sequence<T> to) {
  constexpr int kRoom = kRadix != 0 ? kRadix : kLargestRadix;
  const int radix = kRadix != 0 ? kRadix : any_radix;
  const int64_t gap = plan.size / radix;
  const T* const root_re = plan.roots.re.data();
  const T* const root_im = plan.roots.im.data();
  T re[kRoom];
  T im[kRoom];
  for (int k = 0; k < radix; ++k) {
    re[k] = root_re[k * gap];
    im[k] = root_im[k * gap];
  }
  for (int64_t start = 0; start < gap; start += parts) {
    for (int64_t part = 0; part < parts; ++part) {
      ComplexVec<T> x[kRoom];
#pragma GCC unroll 8
      for (int j = 0; j < radix; ++j) x[j] = from.get(start + part + j * gap);
      if constexpr (kRadix == 2) {
        x[1] = minus(std::exchange(x[0], plus(x[0], x[1])), x[1]);
      } else if constexpr (kRadix == 4) {
        butterfly4(x);
      } else if constexpr (kRadix == 8) {
        butterfly8(x);
      } else {
        odd_butterfly<T, kRoom>(x, radix, re, im);
      }
      if (start > 0) {
#pragma GCC unroll 8
        for (int k = 1; k < radix; ++k) {
          x[k] = times(x[k], {splat(root_re[k * start]), splat(root_im[k * start])});
        }
      }
#pragma GCC unroll 8
      for (int k = 0; k < radix; ++k) to.set(start * radix + part + k * parts, x[k]);
    }
  }
}

// The passes write to the two buffers in turn, of which the second may be `from`. The last pass
// writes to `last`, if that is given. Returns where the result is.
template <class T>
HWY_NOINLINE Sequence<T> stockham(const StockhamPlan<T>& plan, Sequence<T> from,
                                  const std::array<Sequence<T>, 2>& buffers,
                                  const Sequence<T>* last = nullptr) {
  int64_t parts = 1;
  for (int i = 0; i < plan.radices.size(); ++i) {
    const auto radix = static_cast<int>(plan.radices[i]);
    const Sequence<T> to = last != nullptr && i + 1 == plan.radices.size() ? *last : buffers[i % 2];
    const auto pass = radix == 8   ? stockham_pass<T, 8>
                      : radix == 4 ? stockham_pass<T, 4>
                      : radix == 2 ? stockham_pass<T, 2>
                      : radix == 3 ? stockham_pass<T, 3>
                      : radix == 5 ? stockham_pass<T, 5>
                      : radix == 7 ? stockham_pass<T, 7>
                                   : stockham_pass<T, 0>;
    pass(plan, radix, parts, from, to);
    parts *= radix;
    from = to;
  }
  return from;
}

// How the real numbers of a line fill a Sequence.
enum class Packing : uint8_t {
  kComplex,  // An element has two, which are its parts.
  kPaired,   // An element has one, and two elements make a complex number.
  kReal,     // An element has one, which is its real part.
};

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
