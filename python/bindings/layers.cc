// What nn.Layer does to tensors that no op can.
#include "dispatch/recording.h"
#include "oarlock/ops.h"
#include "tensor_caster.h"

namespace oarlock::python {
namespace {

// The Python object stays, since optimizers and other layers hold it. Graphs keep the old tensor.
void change_dtype(nb::handle object, DType dtype) {
  if (!is_tensor(object.ptr())) throw nb::type_error("change_dtype: expected a Tensor");
  const Tensor old = unwrap(object.ptr());
  if (old.dtype() == dtype) return;
  note_effect("it changed the dtype of a layer");
  Tensor fresh = cast(old.detach(), dtype);
  if (!old.stop_gradient() && (is_floating(dtype) || is_complex(dtype))) {
    fresh.set_stop_gradient(false);
    const Tensor gradient = old.is_leaf() ? old.grad() : Tensor();
    if (gradient.defined()) fresh.set_grad(cast(gradient.detach(), dtype));
  }
  reinterpret_cast<PyTensor*>(object.ptr())->tensor = std::move(fresh);
  advance_program_epoch();
}

}  // namespace

void bind_layers(nb::module_& module) { module.def("change_dtype", change_dtype); }

}  // namespace oarlock::python
