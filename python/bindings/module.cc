// The extension module oarlock._C.
//
// interop.h and support/ hold what all bindings share. tensor/ is the Tensor type, and functions/
// makes a Python function of each schema. Every other folder or file binds one subsystem by hand,
// for the subpackage of that name.
#include "bindings/support/interpreter.h"

namespace oarlock::python {

void bind_amp(nb::module_& module);
void bind_argument_rules(nb::module_& module);
void bind_autograd(nb::module_& module);
void bind_autotune(nb::module_& module);
void bind_debug(nb::module_& module);
void bind_derivatives(nb::module_& module);
void bind_func(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_distributed(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_dtypes(nb::module_& module);
void bind_errors(nb::module_& module);
void bind_exporter(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_io(nb::module_& module);
void bind_jit(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_numpy(nb::module_& module);
void bind_optimizers(nb::module_& module);
void bind_profiler(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_registry(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_storage(nb::module_& module);
void bind_tensor(nb::module_& module);

}  // namespace oarlock::python

NB_MODULE(_C, module) {
  using namespace oarlock::python;
  nanobind::set_leak_warnings(false);  // The dtypes live as long as the process.
  bind_errors(module);
  bind_dtypes(module);
  bind_tensor(module);
  bind_storage(module);
  bind_dlpack(module);
  bind_numpy(module);
  bind_autograd(module);
  bind_jit(module);
  bind_debug(module);
  bind_argument_rules(module);
  bind_layers(module);
  bind_profiler(module);
  bind_derivatives(module);
  bind_func(module);
  bind_autotune(module);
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
