#include "ops/optimizer_updates.h"

namespace oarlock {
namespace {

constexpr ValueSet kParameterAndState = input(0) | inputs_from(kFirstStateInput);

// The inputs in `kSingles` hold one number; the gradient and the other state match the parameter.
template <ValueSet kSingles>
void infer_update(OpCall& call) {
  const Tensor& parameter = call.in(0);
  for (int i = 1; i < call.inputs.size(); ++i) {
    if (i == kFirstStateInput - 1) continue;
    const Tensor& other = call.in(i);
    const bool fits =
        (kSingles & input(i)) != 0 ? other.numel() == 1 : other.shape() == parameter.shape();
    check(fits && other.dtype() == parameter.dtype(), {},
          "a parameter of {} {} does not fit its {} of {} {}", parameter.dtype(), parameter.shape(),
          i == 1 ? "gradient" : "state", other.dtype(), other.shape());
  }
  call.set_kernel_dtype(parameter.dtype());
}

void infer_add_then_dot(OpCall& call) {
  const Tensor& x = call.in(0);
  check_type(!is_half(x.dtype()), {}, "expected float32 or float64, got {}", x.dtype());
  for (const int i : {1, 2}) {
    const Tensor& other = call.in(i);
    check(other.shape() == x.shape() && other.dtype() == x.dtype(), {},
          "a vector of {} {} does not fit one of {} {}", other.dtype(), other.shape(), x.dtype(),
          x.shape());
  }
  call.set_kernel_dtype(x.dtype());
}

}  // namespace

const OpDef kSgdUpdate{.name = "sgd_update", .infer = infer_update<0>, .writes = input(0)};

const OpDef kMomentumUpdate{
    .name = "momentum_update", .infer = infer_update<0>, .writes = kParameterAndState};

const OpDef kAdamUpdate{
    .name = "adam_update",
    .infer = infer_update<input(kFirstStateInput + 2) | input(kFirstStateInput + 3)>,
    .writes = kParameterAndState,
};

const OpDef kAddSquares{
    .name = "add_squares",
    .infer = [](OpCall& call) { call.set_kernel_dtype(call.in(0).dtype()); },
    .writes = input(1),
};

const OpDef kAddThenDot{
    .name = "add_then_dot", .infer = infer_add_then_dot, .writes = input(0) | input(3)};

}  // namespace oarlock
