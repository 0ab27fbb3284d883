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

}  // namespace oarlock
