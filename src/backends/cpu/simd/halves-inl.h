// Vectors of float32 from and to memory that may hold 16-bit floats. Include after simd-inl.h.
#if defined(OARLOCK_HALVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_HALVES_INL_H
#undef OARLOCK_HALVES_INL_H
#else
#define OARLOCK_HALVES_INL_H
#endif

#include "backends/cpu/simd/simd-inl.h"
#include "core/element.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

HWY_INLINE Vec<float> load_widened(const float* from) { return load(from); }

HWY_INLINE Vec<float> load_widened(const BFloat16* from) {
  const auto bits =
      hn::LoadU(hn::Rebind<uint16_t, Tag<float>>(), reinterpret_cast<const uint16_t*>(from));
  return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::PromoteTo(Tag<uint32_t>(), bits)));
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

// With kPairs, each lane of `a` and `b` holds two bfloat16, and both products are added. That needs
// multiplies_pairs(). The assembler knows the instruction even where the compiler's target lacks it.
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
inline constexpr bool kMayMultiplyPairs = HWY_TARGET == HWY_AVX3 && std::is_same_v<T, float>;

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
