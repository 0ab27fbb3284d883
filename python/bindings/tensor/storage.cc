// Asking about the memory behind a Tensor object, and replacing it, which no op can do.
#include <nanobind/stl/vector.h>

#include "autograd/view_history.h"
#include "bindings/support/casters.h"
#include "dispatch/logical_layout.h"
#include "graph/leaf.h"
#include "graph/node.h"
#include "lazy/context.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/operators.h"
#include "ops/tensor/in_place.h"

namespace oarlock::python {
namespace {

// Makes a Python object stand for a view of the tensor that it stood for.
void rebind(nb::handle object, const Tensor& view) {
  check_type(is_tensor(object.ptr()), "rebind", "needs a Tensor");
  Tensor& tensor = reinterpret_cast<PyTensor*>(object.ptr())->tensor;
  note_grad_flow_change(tensor);
  if (tensor.impl().storage->buffer >= 0) {
    note_effect("it changed the shape of a tensor that it did not compute");
  }
  tensor = view;
}

// For Layer.to. The tensor keeps its identity, by which optimizers, hooks and other layers know it.
// Existing graphs keep the old values.
void convert_in_place(nb::handle object, DType dtype, uint8_t place_id) {
  if (!is_tensor(object.ptr())) throw nb::type_error("convert_in_place: expected a Tensor");
  const Tensor x = unwrap(object.ptr());
  const Place place{place_id};
  if (x.dtype() == dtype && x.place() == place) return;
  note_effect("it changed the dtype or the device of a layer");
  const Tensor values = cast(x.detach(), dtype).to(place);
  const bool stays_trainable = !x.stop_gradient() && is_inexact(dtype);
  if (!x.is_leaf()) {  // Its graph belongs to the old values, so only this object changes.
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

void bind_storage(nb::module_& module) {
  module.def("rebind", rebind);
  module.def("convert_in_place", convert_in_place);
  module.def("replace_data", replace_data);
  module.def("move_to_copy", move_to_copy);
  module.def("is_contiguous", [](const Tensor& x) { return logical_alias(x).is_contiguous(); });
  module.def("is_selected_rows", [](const Tensor& x) { return x.is_selected_rows(); });
  module.def("shares_memory", [](const Tensor& x) {
    const Storage& storage = *x.impl().storage;
    return !storage.unique() || storage.is_shared() || membership_of(x).group_size > 1;
  });
  module.def("strides_in_memory", [](const Tensor& x) {
    return std::vector<int64_t>(x.strides().begin(), x.strides().end());
  });
}

}  // namespace oarlock::python
