// The gates of an LSTM's step, and their gradient, which computes them again.
#include "backends/cpu/simd/float_kernel.h"
#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/nn/lstm_gates.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// A vector of one sample's units.
template <class T>
struct Units {
  HWY_INLINE int64_t in_gate(int gate) const { return (4 * row + gate) * hidden + first; }
  HWY_INLINE int64_t in_state() const { return row * hidden + first; }
  HWY_INLINE Vec<T> read(const T* from) const {
    return hidden - first >= kLanes<T> ? load(from) : load_first(from, hidden - first);
  }
  HWY_INLINE void write(Vec<T> values, T* to) const {
    hidden - first >= kLanes<T> ? store<T>(values, to) : store_first<T>(values, to, hidden - first);
  }

  int64_t hidden;
  int64_t row;
  int64_t first;
};

template <class T, class Body>
void for_each_vector(const Tensor& state, const Body& body) {
  const int64_t hidden = state.shape(1);
  parallel_for(state.shape(0), 16 * hidden, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t first = 0; first < hidden; first += kLanes<T>)
        body(Units<T>{hidden, row, first});
    }
  });
}

template <class T>
struct Gates {
  HWY_INLINE Gates(const Units<T>& at, const T* total, const T* last)
      : input(vector_sigmoid(at.read(total + at.in_gate(0)))),
        forget(vector_sigmoid(at.read(total + at.in_gate(1)))),
        candidate(vector_tanh(at.read(total + at.in_gate(2)))),
        output(vector_sigmoid(at.read(total + at.in_gate(3)))),
        last_c(at.read(last + at.in_state())),
        c(forget * last_c + input * candidate),
        squashed(vector_tanh(c)) {}

  Vec<T> input;
  Vec<T> forget;
  Vec<T> candidate;
  Vec<T> output;
  Vec<T> last_c;
  Vec<T> c;
  Vec<T> squashed;
};

template <class T>
void lstm_gates(const OpCall& call) {
  const T* of_input = call.input<T>(0);
  const T* of_state = call.input<T>(1);
  const T* last_c = call.input<T>(2);
  T* h = call.output<T>(0);
  T* c = call.output<T>(1);
  T* total = call.output<T>(2);
  for_each_vector<T>(call.in(2), [=](const Units<T>& at) HWY_ATTR {
    for (int gate = 0; gate < 4; ++gate) {
      const int64_t i = at.in_gate(gate);
      at.write(at.read(of_input + i) + at.read(of_state + i), total + i);
    }
    const Gates<T> gates(at, total, last_c);
    at.write(gates.output * gates.squashed, h + at.in_state());
    at.write(gates.c, c + at.in_state());
  });
}

template <class T>
void lstm_gates_grad(const OpCall& call) {
  const T* total = call.input<T>(0);
  const T* last_c = call.input<T>(1);
  const T* h_gradient = call.input<T>(2);
  const T* c_gradient = call.input<T>(3);
  T* by_total = call.output<T>(0);
  T* by_last_c = call.output<T>(1);
  for_each_vector<T>(call.in(1), [=](const Units<T>& at) HWY_ATTR {
    const Vec<T> one = splat<T>(1);
    const auto of_sigmoid = [&](Vec<T> y) HWY_ATTR { return y * (one - y); };
    const auto of_tanh = [&](Vec<T> y) HWY_ATTR { return (one - y) * (one + y); };
    const Gates<T> gates(at, total, last_c);
    const Vec<T> by_h = at.read(h_gradient + at.in_state());
    const Vec<T> by_c =
        at.read(c_gradient + at.in_state()) + by_h * gates.output * of_tanh(gates.squashed);
    at.write(by_c * gates.candidate * of_sigmoid(gates.input), by_total + at.in_gate(0));
    at.write(by_c * gates.last_c * of_sigmoid(gates.forget), by_total + at.in_gate(1));
    at.write(by_c * gates.input * of_tanh(gates.candidate), by_total + at.in_gate(2));
    at.write(by_h * gates.squashed * of_sigmoid(gates.output), by_total + at.in_gate(3));
    at.write(by_c * gates.forget, by_last_c + at.in_state());
  });
}

OARLOCK_DEFINE_FLOAT_KERNEL(lstm_gates, call.out())
OARLOCK_DEFINE_FLOAT_KERNEL(lstm_gates_grad, call.out())

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(lstm_gates_kernel);
HWY_EXPORT(lstm_gates_grad_kernel);
const RegisterKernels kKernels{OARLOCK_FLOAT_KERNEL(lstm_gates),
                               OARLOCK_FLOAT_KERNEL(lstm_gates_grad)};

}  // namespace
}  // namespace oarlock::cpu
#endif
