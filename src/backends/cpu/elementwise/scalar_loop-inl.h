// Turns a function of single elements into an element-wise kernel. It is compiled once per
// instruction set, and the compiler vectorises what it can.
#if defined(OARLOCK_SCALAR_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_SCALAR_LOOP_INL_H
#undef OARLOCK_SCALAR_LOOP_INL_H
#else
#define OARLOCK_SCALAR_LOOP_INL_H
#endif

#include <hwy/highway.h>

#include <utility>

#include "backends/cpu/elementwise/loop.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

template <class Function, int kCost, class... Args>
struct ScalarLoop {
  using Result = decltype(Function{}(Args{}...));
  // The compiler vectorises no loads of bool.
  template <class T>
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

  static void each(Stored<Result>* out, int64_t count, const Stored<Args>*... in) {
    for (int64_t i = 0; i < count; ++i) out[i] = Function{}(static_cast<Args>(in[i])...);
  }
  template <size_t... I>
  static void unpack(void* out, const void* const* in, int64_t count, std::index_sequence<I...>) {
    each(static_cast<Stored<Result>*>(out), count, static_cast<const Stored<Args>*>(in[I])...);
  }
  static void run(void* out, const void* const* in, int64_t count) {
    unpack(out, in, count, std::index_sequence_for<Args...>{});
  }
  static constexpr Loop kLoop{run, dtype_of<Result>(), {dtype_of<Args>()...}, kCost};
};

// Registers `Function`, a captureless lambda, for each of the compute types.
template <int kCost, class... Types>
struct ScalarKernels {
  template <class Function>
  static void unary(const char* op, Function /*function*/) {
    (register_loop<ScalarLoop<Function, kCost, Types>::kLoop>(op, computed_as<Types>()), ...);
  }
  template <class Function>
  static void binary(const char* op, Function /*function*/) {
    (register_loop<ScalarLoop<Function, kCost, Types, Types>::kLoop>(op, computed_as<Types>()),
     ...);
  }
  template <class Function>
  static void ternary(const char* op, Function /*function*/) {
    (register_loop<ScalarLoop<Function, kCost, Types, Types, Types>::kLoop>(op,
                                                                            computed_as<Types>()),
     ...);
  }
  template <class Function>
  static void select(const char* op, Function /*function*/) {
    (register_loop<ScalarLoop<Function, kCost, bool, Types, Types>::kLoop>(op,
                                                                           computed_as<Types>()),
     ...);
  }
};

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
