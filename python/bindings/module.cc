// The extension module oarlock._C.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "autograd/view_history.h"
#include "bindings/support/interpreter.h"
#include "dispatch/logical_layout.h"
#include "lazy/context.h"
#include "oarlock/runtime.h"
#include "ops/tensor/in_place.h"

namespace oarlock::python {

void bind_devices(nb::module_& module);
void bind_distributed(nb::module_& module);
void bind_amp(nb::module_& module);
void bind_io(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_registry(nb::module_& module);
void bind_exporter(nb::module_& module);

namespace {

// Makes a Python object stand for a view of the tensor that it stood for.
void rebind(nb::handle object, const Tensor& view) {
  check_type(is_tensor(object.ptr()), "rebind", "needs a Tensor");
  Tensor& tensor = reinterpret_cast<PyTensor*>(object.ptr())->tensor;
  note_rewiring(tensor);
  if (tensor.impl().storage->buffer >= 0) {
    note_effect("it changed the shape of a tensor that it did not compute");
  }
  tensor = view;
}

void bind_tensor_helpers(nb::module_& module) {
  module.def("rebind", rebind);
  module.def("replace_data", replace_data);
  module.def("move_to_copy", move_to_copy);
  module.def("is_contiguous", [](const Tensor& x) { return logical_alias(x).is_contiguous(); });
  module.def("shares_memory", [](const Tensor& x) {
    const Storage& storage = *x.impl().storage;
    return !storage.unique() || storage.is_shared() || membership_of(x).group_size > 1;
  });
  module.def("strides_in_memory", [](const Tensor& x) {
    return std::vector<int64_t>(x.strides().begin(), x.strides().end());
  });
}

void bind_runtime(nb::module_& module) {
  module.attr("__version__") = version();
  module.def("instruction_set", instruction_set);
  module.def("backends", backends);
  module.def("get_num_threads", get_num_threads, "How many threads large kernels use.");
  module.def("set_num_threads", set_num_threads, nb::arg("count"),
             "Sets how many threads large kernels use.");
  module.def("get_flag", get_flag);
  module.def("set_flag", set_flag);
  module.def("get_text_flag", [](std::string_view name) {
    const std::string value = get_text_flag(name);
    return nb::bytes(value.data(), value.size());
  });
  module.def("set_text_flag",
             [](std::string_view name, nb::handle value) { set_text_flag(name, path_of(value)); });
  module.def("text_flag_names", text_flag_names);
  module.def(
      "get_default_dtype", [] { return dtype_name(get_default_dtype()); },
      "The name of the floating dtype of tensors made without one.");
  module.def("set_default_dtype", set_default_dtype);
  module.def("set_hooks", [](nb::object size_type, nb::object as_tensor, nb::object dtype_name,
                             nb::object place_id) {
    hooks = {size_type.release().ptr(), as_tensor.release().ptr(), dtype_name.release().ptr(),
             place_id.release().ptr()};
  });
}

}  // namespace
}  // namespace oarlock::python

NB_MODULE(_C, module) {
  using namespace oarlock::python;
  nanobind::set_leak_warnings(false);  // The dtypes live as long as the process.
  bind_errors(module);
  bind_dtypes(module);
  bind_tensor(module);
  bind_tensor_helpers(module);
  bind_arrays(module);
  bind_numpy(module);
  bind_autograd(module);
  bind_jit(module);
  bind_debug(module);
  bind_layers(module);
  bind_profiler(module);
  bind_derivatives(module);
  bind_autotune(module);
  bind_row_sparse(module);
  bind_runtime(module);
  bind_devices(module);
  bind_distributed(module);
  bind_amp(module);
  bind_registry(module);
  bind_io(module);
  bind_programs(module);
  bind_exporter(module);
  bind_functions(module);
  bind_optimizers(module);
  share_interpreter();
  share_stack();
}
