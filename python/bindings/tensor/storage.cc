// What nn.Layer does to tensors that no op can.
#include "autograd/view_history.h"
#include "bindings/support/casters.h"
#include "graph/leaf.h"
#include "graph/node.h"
#include "lazy/context.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/operators.h"
#include "ops/tensor/in_place.h"

namespace oarlock::python {
namespace {

// It stays the tensor that optimizers, hooks and other layers know. Graphs keep the old values.
void convert_in_place(nb::handle object, DType dtype, uint8_t place_id) {
  if (!is_tensor(object.ptr())) throw nb::type_error("convert_in_place: expected a Tensor");
  const Tensor x = unwrap(object.ptr());
  const Place place{place_id};
  if (x.dtype() == dtype && x.place() == place) return;
  note_effect("it changed the dtype or the device of a layer");
  const Tensor values = cast(x.detach(), dtype).to(place);
  const bool stays_trainable = !x.stop_gradient() && is_inexact(dtype);
  if (!x.is_leaf()) {  // Its history is of the old values, and other holders keep both.
    reinterpret_cast<PyTensor*>(object.ptr())->tensor = values.set_stop_gradient(!stays_trainable);
    return advance_trace_epoch();
  }
  Tensor gradient = is_inexact(dtype) ? x.grad() : Tensor();
  GradSlot* slot = x.impl().grad_slot.get();
  const bool stays_wide = slot != nullptr && slot->is_wide && is_half(dtype);
  if (gradient.defined() && !stays_wide) gradient = cast(gradient.detach(), dtype);
  replace_data(x, values);
  x.set_stop_gradient(!stays_trainable);
  if (slot != nullptr) slot->is_wide = stays_wide;
  if (gradient.defined()) x.set_grad(gradient);
  advance_trace_epoch();
}

}  // namespace

void bind_layers(nb::module_& module) { module.def("convert_in_place", convert_in_place); }

}  // namespace oarlock::python
