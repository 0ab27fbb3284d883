#include "ops/optim/updates.h"

namespace oarlock {
namespace {

// A step checks the operands of all its updates before the first one runs.
void infer_update(OpCall& call) {
  call.set_kernel_dtype(is_half(call.in(0).dtype()) ? kFloat32 : call.in(0).dtype());
}

OpDef update_op(const char* name) {
  return {.name = name,
          .infer = infer_update,
          .tags = kOptimizerUpdate,
          .writes = input(0) | inputs_from(kFirstStateInput),
          .vjp = NoRule::kOutsideGraph};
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

const OpDef kSgdUpdate = update_op("sgd_update");
const OpDef kMomentumUpdate = update_op("momentum_update");
const OpDef kAdamUpdate = update_op("adam_update");
const OpDef kAdagradUpdate = update_op("adagrad_update");
const OpDef kAdadeltaUpdate = update_op("adadelta_update");
const OpDef kAdamaxUpdate = update_op("adamax_update");
const OpDef kRmspropUpdate = update_op("rmsprop_update");
const OpDef kNadamUpdate = update_op("nadam_update");
const OpDef kRadamUpdate = update_op("radam_update");
const OpDef kAsgdUpdate = update_op("asgd_update");
const OpDef kRpropUpdate = update_op("rprop_update");

const OpDef kWriteBack{
    .name = "write_back",
    .infer = [](OpCall& call) { call.set_kernel_dtype(call.in(0).dtype()); },
    .writes = input(0),
    .vjp = NoRule::kOutsideGraph,
};

const OpDef kAddSquares{
    .name = "add_squares",
    .infer = [](OpCall& call) { call.set_kernel_dtype(call.in(0).dtype()); },
    .writes = input(1),
    .vjp = NoRule::kOutsideGraph,
};

const OpDef kAddThenDot{
    .name = "add_then_dot",
    .infer = infer_add_then_dot,
    .writes = input(0) | input(3),
    .vjp = NoRule::kOutsideGraph,
};

}  // namespace oarlock
