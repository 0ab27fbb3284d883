// Vector helpers, compiled once per instruction set. A kernel file has this outline:
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "backends/cpu/this_file.cc"
//   #include <hwy/foreach_target.h>
//   #include "backends/cpu/simd-inl.h"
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

// The first `count` lanes, then zeros. Touches no memory beyond them.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  T lanes[kLanes<T>] = {};
  std::memcpy(lanes, from, count * sizeof(T));
  return load(lanes);
#else
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
#endif
}
// The first `count` lanes, then `padding`.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, int64_t count, T padding) {
  return hn::IfThenElse(hn::FirstN(Tag<T>(), count), load_first(from, count), splat(padding));
}
template <class T>
HWY_INLINE void store_first(Vec<T> value, T* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  T lanes[kLanes<T>];
  store(value, lanes);
  std::memcpy(to, lanes, count * sizeof(T));
#else
  hn::BlendedStore(value, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
#endif
}

template <class V>
HWY_INLINE hn::TFromV<V> sum_of_lanes(V value) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), value));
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
