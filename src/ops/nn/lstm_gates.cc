// The element-wise part of an LSTM's step. On the CPU it is one op, since each of its ten parts is
// too small to share among threads.
#include "ops/nn/lstm_gates.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"

namespace oarlock {
namespace {

struct Gates {
  Gates(const Tensor& total, const Tensor& last_c) {
    const auto parts = split(total, 4, -1);
    input = sigmoid(parts[0]);
    forget = sigmoid(parts[1]);
    candidate = tanh(parts[2]);
    output = sigmoid(parts[3]);
    c = forget * last_c + input * candidate;
  }

  Tensor input;
  Tensor forget;
  Tensor candidate;
  Tensor output;
  Tensor c;
};

// From the total, the last c, and the gradients of h and c, to those of the total and the last c.
const OpDef kLstmGatesGrad{
    .name = "lstm_gates_grad",
    .infer =
        [](OpCall& call) {
          for (const int i : {0, 1}) call.add_output(call.in(i).shape(), call.in(i).dtype());
        },
    .samples = kAllInputs,
    .vjp = NoRule::kFirstOrderOnly,
};

Tensors differentiable_gradients(const Tensor& total, const Tensor& last_c, const Tensor& by_h,
                                 const Tensor& by_next) {
  const Gates gates(total, last_c);
  const Tensor squashed = tanh(gates.c);
  const Tensor by_c = by_next + by_h * gates.output * (1 - squashed * squashed);
  const auto slope = [](const Tensor& gate) { return gate * (1 - gate); };
  return {concat({by_c * gates.candidate * slope(gates.input), by_c * last_c * slope(gates.forget),
                  by_c * gates.input * (1 - gates.candidate * gates.candidate),
                  by_h * squashed * slope(gates.output)},
                 -1),
          by_c * gates.forget};
}

void lstm_gates_rule(Vjp& c) {
  const Tensor total = c.out(2);
  const Tensor last_c = c.in(2);
  const auto g = [&](int i) { return c.g(i).defined() ? c.g(i) : zeros_like(last_c); };
  Tensors gradients = c.may_fuse() ? apply_all(kLstmGatesGrad, {total, last_c, g(0), g(1)})
                                   : differentiable_gradients(total, last_c, g(0), g(1));
  if (c.g(2).defined()) gradients[0] = gradients[0] + c.g(2);
  for (const int i : {0, 1, 2}) {
    if (c.needs(i)) c.set(i, gradients[i / 2]);
  }
}

// It gives h, c, and for its rule the total of both shares.
const OpDef kLstmGates{
    .name = "lstm_gates",
    .infer =
        [](OpCall& call) {
          for (const int i : {2, 2, 0}) call.add_output(call.in(i).shape(), call.in(i).dtype());
        },
    .samples = kAllInputs,
    .saves = {input(2) | output(2), input(2) | output(2), input(2) | output(2)},
    .vjp = lstm_gates_rule,
};

}  // namespace

RnnState lstm_gates(const Tensor& of_input, const Tensor& of_state, const Tensor& c) {
  const bool is_plain = c.ndim() == 2 && of_input.shape() == Shape{c.shape(0), 4 * c.shape(1)} &&
                        of_state.shape() == of_input.shape();
  const bool is_on_cpu =
      of_input.place().is_cpu() && of_state.place().is_cpu() && c.place().is_cpu();
  if (is_plain && is_on_cpu && !is_half(c.dtype())) {
    Tensors results = apply_all(kLstmGates, {of_input, of_state, c});
    return {std::move(results[0]), std::move(results[1])};
  }
  const Gates gates(of_input + of_state, c);
  return {gates.output * tanh(gates.c), gates.c};
}

}  // namespace oarlock
