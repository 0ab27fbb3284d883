// Vector helpers, compiled once per instruction set. A kernel file has this outline:
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "backends/cpu/this_file.cc"
//   #include <hwy/foreach_target.h>
//   #include "backends/cpu/simd/simd-inl.h"
//   HWY_BEFORE_NAMESPACE();
//   namespace oarlock::cpu::HWY_NAMESPACE { ...loops... }
//   HWY_AFTER_NAMESPACE();
//   #if HWY_ONCE
//   ...HWY_EXPORT(loop), and kernels that call HWY_DYNAMIC_DISPATCH(loop)...
//   #endif
//
// Only fixed-width instruction sets are built, so vectors may sit in arrays and structs. The
// fallback has one lane. Floating-point contraction is off: write MulAdd to get a fused one.
#if defined(OARLOCK_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_SIMD_INL_H
#undef OARLOCK_SIMD_INL_H
#else
#define OARLOCK_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());
inline constexpr int kRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

template <class T>
HWY_INLINE Vec<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}
template <class T>
HWY_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}
template <class T>
HWY_INLINE void store(Vec<T> value, T* to) {
  hn::StoreU(value, Tag<T>(), to);
}

// Some processors may fault on a lane that a mask leaves out, if it lies in another page.
template <class T>
HWY_INLINE bool can_mask([[maybe_unused]] const T* address) {
#if HWY_TARGET == HWY_AVX2 && !HWY_IS_ASAN
  return reinterpret_cast<uintptr_t>(address) % 4096 <= 4096 - sizeof(Vec<T>);
#else
  return !HWY_MEM_OPS_MIGHT_FAULT;
#endif
}

// The first `count` lanes, then zeros. Touches no memory beyond them.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, int64_t count) {
  if (HWY_LIKELY(can_mask(from)))
    return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
  T lanes[kLanes<T>] = {};
  // A call of memcpy would push the caller's vectors out of their registers.
  for (int64_t i = 0; i < kLanes<T>; ++i) {
    if (i < count) lanes[i] = from[i];
  }
  return load(lanes);
}
// The first `count` lanes, then `padding`.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, int64_t count, T padding) {
  return hn::IfThenElse(hn::FirstN(Tag<T>(), count), load_first(from, count), splat(padding));
}

// `count` is below the number of lanes. It stores one half of them, or none, and so on.
template <class D, class V>
HWY_INLINE void store_in_halves(D /*tag*/, [[maybe_unused]] V value,
                                [[maybe_unused]] hn::TFromD<D>* to,
                                [[maybe_unused]] int64_t count) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (constexpr int64_t kHalf = hn::MaxLanes(D()) / 2; kHalf > 0) {
    const hn::Half<D> half;
    if (count < kHalf) return store_in_halves(half, hn::LowerHalf(half, value), to, count);
    hn::StoreU(hn::LowerHalf(half, value), half, to);
    store_in_halves(half, hn::UpperHalf(half, value), to + kHalf, count - kHalf);
  }
#endif
}
template <class T>
HWY_INLINE void store_first(Vec<T> value, T* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  count < kLanes<T> ? store_in_halves(Tag<T>(), value, to, count) : store<T>(value, to);
#else
  hn::BlendedStore(value, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
#endif
}

template <class V>
HWY_INLINE hn::TFromV<V> sum_of_lanes(V value) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), value));
}

template <class T>
HWY_INLINE T dot(const T* a, const T* b, int64_t count) {
  Vec<T> sums = splat<T>(0);
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) sums = hn::MulAdd(load(a + i), load(b + i), sums);
  T total = sum_of_lanes(sums);
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

// out[i] = function(in[i]...). The tail goes through the same code as the body, so they agree.
template <class T, class Function, class... Sources>
HWY_INLINE void map_vectors(T* out, int64_t count, const Function& function, const Sources*... in) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) store<T>(function(load(in + i)...), out + i);
  if (i < count) store_first<T>(function(load_first(in + i, count - i)...), out + i, count - i);
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
