#include "op/attrs/rotary.h"

#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// The forms are constants, so that the compiler vectorises the loop.
template <class T, bool kAdjacent, bool kAdjoint>
void turn_heads(const T* __restrict x, const T* __restrict sin, const T* __restrict cos,
                int64_t heads, int64_t dim, T* __restrict y) {
  const int64_t half = dim / 2;
  for (int64_t head = 0; head < heads; ++head, x += dim, y += dim) {
    for (int64_t pair = 0; pair < half; ++pair) {
      const int64_t i = kAdjacent ? 2 * pair : pair;
      const int64_t j = kAdjacent ? i + 1 : i + half;
      y[i] = x[i] * cos[i] + x[j] * (kAdjoint ? sin[j] : -sin[i]);
      y[j] = x[j] * cos[j] + x[i] * (kAdjoint ? -sin[i] : sin[j]);
    }
  }
}

template <class T>
void rotary(const OpCall& call) {
  const Shape& shape = call.in(0).shape();
  const Shape& table = call.in(1).shape();
  const auto& attrs = call.attrs.as<RotaryAttrs>();
  const auto turn =
      attrs.adjacent != 0
          ? (attrs.adjoint != 0 ? turn_heads<T, true, true> : turn_heads<T, true, false>)
          : (attrs.adjoint != 0 ? turn_heads<T, false, true> : turn_heads<T, false, false>);
  const int64_t width = shape[2] * shape[3];
  parallel_for(shape[0] * shape[1], width, [&](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) {
      const int64_t row = token / shape[1] % table[0] * table[1] + token % table[1];
      turn(call.input<T>(0) + token * width, call.input<T>(1) + row * shape[3],
           call.input<T>(2) + row * shape[3], shape[2], shape[3], call.output<T>() + token * width);
    }
  });
}

void rotary_kernel(const OpCall& call) {
  if (call.out().numel() == 0) return;
  visit_float(call.in(0).dtype(), [&](auto zero) { rotary<decltype(zero)>(call); });
}

const RegisterKernels kKernels{
    {.op = "rotary", .dtypes = kFloats, .run = rotary_kernel, .widens_halves = true},
};

}  // namespace
}  // namespace oarlock::cpu
