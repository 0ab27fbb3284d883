// Turns a function of vectors into an element-wise kernel for floats.
#if defined(OARLOCK_VECTOR_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_VECTOR_LOOP_INL_H
#undef OARLOCK_VECTOR_LOOP_INL_H
#else
#define OARLOCK_VECTOR_LOOP_INL_H
#endif

#include "backends/cpu/elementwise/loop.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

template <class Function, class T, int kArity, bool kIsCheap>
struct VectorLoop {
  static void run(void* out, const void* const* in, int64_t count) {
    const auto* x = static_cast<const T*>(in[0]);
    if constexpr (kArity == 1) {
      map_vectors(static_cast<T*>(out), count, Function{}, x);
    } else if constexpr (kArity == 2) {
      map_vectors(static_cast<T*>(out), count, Function{}, x, static_cast<const T*>(in[1]));
    } else {
      map_vectors(static_cast<T*>(out), count, Function{}, x, static_cast<const T*>(in[1]),
                  static_cast<const T*>(in[2]));
    }
  }
  static constexpr DType kType = dtype_of<T>();
  static constexpr Loop kLoop{run, kType, {kType, kType, kType}, kIsCheap ? 1 : int{sizeof(T)}};
};

template <int kArity, bool kIsCheap = false, class Function>
void register_vector(const char* op, Function /*function*/) {
  register_loop<VectorLoop<Function, float, kArity, kIsCheap>::kLoop>(op, computed_as<float>());
  register_loop<VectorLoop<Function, double, kArity, kIsCheap>::kLoop>(op, computed_as<double>());
}

template <class V>
HWY_INLINE V constant(V /*like*/, double value) {
  return splat(static_cast<hn::TFromV<V>>(value));
}

// x * weight, but zero where the weight has vanished, even if x is infinite.
template <class V>
HWY_INLINE V gated(V x, V weight) {
  const auto vanished = hn::Eq(weight, constant(x, 0));
  return hn::IfThenElse(vanished, hn::CopySign(weight, x), x * weight);
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
