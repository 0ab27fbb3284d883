// Vectors of float32 from and to memory that may hold 16-bit floats. Include after simd-inl.h.
#if defined(OARLOCK_HALVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_HALVES_INL_H
#undef OARLOCK_HALVES_INL_H
#else
#define OARLOCK_HALVES_INL_H
#endif

#include <algorithm>

#include "backends/cpu/simd/simd-inl.h"
#include "core/element.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

HWY_INLINE Vec<float> load_widened(const float* from) { return load(from); }

template <class D = Tag<float>>
HWY_INLINE hn::Vec<D> load_widened(const BFloat16* from, D tag = D()) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, D>(), reinterpret_cast<const uint16_t*>(from));
  return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(hn::Rebind<uint32_t, D>(), bits)));
}

// Where Highway emulates this, it gets infinities wrong.
HWY_INLINE Vec<float> load_widened(const Float16* from) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
  return hn::PromoteTo(Tag<float>(), hn::LoadU(hn::Rebind<hwy::float16_t, Tag<float>>(),
                                               reinterpret_cast<const hwy::float16_t*>(from)));
#else
  float lanes[kLanes<float>];
  for (int64_t i = 0; i < kLanes<float>; ++i) lanes[i] = from[i].to_float();
  return load(lanes);
#endif
}

// The first `count` lanes, then zeros.
template <class T>
HWY_INLINE Vec<float> load_first_widened(const T* from, int64_t count) {
  if constexpr (std::is_same_v<T, float>) return load_first(from, count);
  T lanes[kLanes<float>] = {};
  std::copy_n(from, count, lanes);
  return load_widened(lanes);
}

// The first `count` lanes, rounded as BFloat16::from() does.
HWY_INLINE void store_narrowed(Vec<float> values, BFloat16* to, int64_t count) {
  const hn::Rebind<uint16_t, Tag<float>> narrow;
  const Vec<uint32_t> bits = hn::BitCast(Tag<uint32_t>(), values);
  const Vec<uint32_t> rounded = hn::IfThenElse(
      hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(values)), hn::Or(bits, splat(0x400000U)),
      bits + splat(0x7FFFU) + hn::And(hn::ShiftRight<16>(bits), splat(1U)));
  const auto halves =
      hn::DemoteTo(narrow, hn::BitCast(Tag<int32_t>(), hn::ShiftRight<16>(rounded)));
  if (count == kLanes<float>) return hn::StoreU(halves, narrow, reinterpret_cast<uint16_t*>(to));
  uint16_t lanes[kLanes<float>];
  hn::StoreU(halves, narrow, lanes);
  std::memcpy(to, lanes, count * sizeof(uint16_t));
}

// With kPairs, each lane of `a` and `b` holds two bfloat16, and both products are added. That needs
// multiplies_pairs(). The assembler knows the instruction even where the compiler's target lacks
// it.
template <bool kPairs, class V>
HWY_INLINE V add_product(V sum, V a, V b) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kPairs) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return hn::MulAdd(a, b, sum);
}

template <class T>
inline constexpr bool kMayMultiplyPairs = HWY_TARGET == HWY_AVX3&& std::is_same_v<T, float>;

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
