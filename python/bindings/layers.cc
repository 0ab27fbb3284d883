// What nn.Layer does to tensors that no op can.
#include "dispatch/node.h"
#include "dispatch/recording.h"
#include "oarlock/ops.h"
#include "ops/in_place.h"
#include "tensor_caster.h"

namespace oarlock::python {
namespace {

// The Python object stays, since optimizers and other layers hold it. Graphs keep the old tensor.
void convert_in_place(nb::handle object, DType dtype, uint8_t place_id) {
  if (!is_tensor(object.ptr())) throw nb::type_error("convert_in_place: expected a Tensor");
  const Tensor old = unwrap(object.ptr());
  const Place place{place_id};
  if (old.dtype() == dtype && old.place() == place) return;
  note_effect("it changed the dtype or the device of a layer");
  if (old.dtype() == dtype && old.is_leaf()) {  // It stays the tensor that optimizers know.
    const Tensor gradient = old.grad();
    replace_data(old, old.detach().to(place));
    if (gradient.defined()) old.set_grad(gradient);
    return advance_program_epoch();
  }
  Tensor fresh = cast(old.detach(), dtype).to(place);
  if (!old.stop_gradient() && (is_floating(dtype) || is_complex(dtype))) {
    fresh.set_stop_gradient(false);
    if (old.is_leaf()) grad_slot_of(fresh).shard_group = grad_slot_of(old).shard_group;
    const Tensor gradient = old.is_leaf() ? old.grad() : Tensor();
    if (gradient.defined()) fresh.set_grad(cast(gradient.detach(), dtype));
  }
  reinterpret_cast<PyTensor*>(object.ptr())->tensor = std::move(fresh);
  advance_program_epoch();
}

}  // namespace

void bind_layers(nb::module_& module) { module.def("convert_in_place", convert_in_place); }

}  // namespace oarlock::python
