// Asking about the memory behind a Tensor object, and replacing it, which no op can do.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "autograd/view_history.h"
#include "bindings/program/exporter.h"
#include "bindings/support/casters.h"
#include "core/packed_weights.h"
#include "dispatch/logical_layout.h"
#include "graph/leaf.h"
#include "graph/node.h"
#include "lazy/op_queue.h"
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

// Of the storage. Its memory is row-major from here on, if the tensor says that it is.
uintptr_t address_of(const Tensor& x) {
  refuse_if_exporting("reads a tensor's address");
  adopt_logical_layout(x);
  graph_break("it read a tensor's address");
  note_effect("it read a tensor's address");
  bar_packings(*x.impl().storage);
  return reinterpret_cast<uintptr_t>(x.impl().storage->handle);
}

struct GradNode {
  Ref<Node> node;
};

std::optional<GradNode> node_along(const Edge& edge) {
  if (!edge.node) return std::nullopt;
  return GradNode{edge.node};
}

std::vector<GradNode> next_nodes(const GradNode& self) {
  std::vector<GradNode> nodes;
  for (const NodeInput& input : std::span(self.node->inputs(), self.node->input_count)) {
    if (input.edge.node) nodes.push_back({input.edge.node});
  }
  return nodes;
}

void bind_grad_node(nb::module_& module) {
  nb::class_<GradNode>(module, "GradNode", "A step of the backward graph.")
      .def(
          "name", [](const GradNode& self) { return self.node->name(); },
          "The op that it differentiates.")
      .def(
          "node_ptr",
          [](const GradNode& self) { return reinterpret_cast<uintptr_t>(self.node.get()); },
          "A number that no other living node has.")
      .def_prop_ro("next_functions", next_nodes, "The nodes that it passes gradients to.");
  module.def("grad_node", [](const Tensor& x) {
    refuse_if_exporting("reads a tensor's grad_fn");
    note_effect("it read a tensor's grad_fn");
    return node_along(gradient_edge(x));
  });
}

}  // namespace

void bind_storage(nb::module_& module) {
  bind_grad_node(module);
  module.def("storage_address", address_of);
  module.def("height_of", [](const Tensor& x) { return x.shape(0); });
  module.def("storage_bytes", [](const Tensor& x) { return x.impl().storage->bytes; });
  module.def("byte_offset", [](const Tensor& x) {
    refuse_if_exporting("reads a tensor's offset");
    note_effect("it read a tensor's offset");
    return logical_alias(x).impl().offset * item_size(x.dtype());
  });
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
