// Backward passes, and the ways to run Python code in them. oarlock/autograd wraps these.
#include "oarlock/autograd.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/autograd/callbacks.h"
#include "oarlock/autograd/hooks.h"
#include "oarlock/autograd/saved_tensors.h"

namespace oarlock::python {
namespace {

using Tensors = std::vector<Tensor>;

void bind_passes(nb::module_& module) {
  module.def("is_grad_enabled", is_grad_enabled, "Whether this thread records ops for backward.");
  module.def("set_grad_enabled", set_grad_enabled);
  module.def("backward", [](const Tensors& outputs, const OptionalTensors& seeds, bool retain_graph,
                            bool create_graph, const nb::bytes& dump_directory) {
    backward(outputs, {with_gaps(seeds), retain_graph, create_graph, path_of(dump_directory)});
  });
  module.def("grad", [](const Tensors& outputs, const Tensors& inputs, const OptionalTensors& seeds,
                        bool create_graph, bool allow_unused, const Tensors& no_grad_vars,
                        const nb::bytes& dump_directory) {
    return grad(
        outputs, inputs,
        {with_gaps(seeds), create_graph, allow_unused, no_grad_vars, path_of(dump_directory)});
  });
  module.def("clear_gradient",
             [](const Tensor& x, bool set_to_zero) { x.clear_gradient(set_to_zero); });
}

void bind_hooks(nb::module_& module) {
  nb::class_<HookHandle>(module, "HookHandle").def("remove", &HookHandle::remove);
  module.def("register_hook", [](const Tensor& x, nb::handle hook) {
    return register_hook(x, gradient_hook(hook));
  });
  module.def("register_reduce_hook", [](const Tensor& x, nb::handle hook) {
    return register_reduce_hook(x, plain_hook(hook));
  });
  module.def("add_final_hook", [](nb::handle hook) {
    refuse_if_exporting("uses a hook");
    add_final_hook(plain_hook(hook));
  });
  module.def("retain_grads", retain_grads);
}

struct OpenSavedTensorHooks {
  OpenSavedTensorHooks(nb::handle pack, nb::handle unpack)
      : guard(std::in_place, python_packer(pack, unpack)) {
    refuse_if_exporting("uses a hook");
  }

  std::optional<SavedTensorHooks> guard;
};

void bind_user_rules(nb::module_& module) {
  nb::class_<OpenSavedTensorHooks>(module, "SavedTensorHooks")
      .def(nb::init<nb::handle, nb::handle>())
      .def("close", [](OpenSavedTensorHooks& self) { self.guard.reset(); });
  module.def("call_function", [](const std::string& name, const Tensors& inputs, nb::handle forward,
                                 nb::handle rule) {
    return call_function(python_function(name, forward, rule), inputs);
  });
  module.def("recompute", [](nb::handle function, const Tensors& inputs, bool preserve_rng_state) {
    recompute(recomputed_function(function), inputs, preserve_rng_state);
  });
  module.def("is_same", [](const Tensor& a, const Tensor& b) { return a.is_same(b); });
}

}  // namespace

void bind_autograd(nb::module_& module) {
  bind_passes(module);
  bind_hooks(module);
  bind_user_rules(module);
}

}  // namespace oarlock::python
