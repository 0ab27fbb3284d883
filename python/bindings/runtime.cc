// The settings of the process: threads, flags, the default dtype and the generator's state.
#include "oarlock/runtime.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/casters.h"
#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/random.h"

namespace oarlock::python {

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
  module.def("set_lapack_library", [](nb::handle file) { set_lapack_library(path_of(file)); });
  module.def("text_flag_names", text_flag_names);
  module.def(
      "get_default_dtype", [] { return dtype_name(get_default_dtype()); },
      "The name of the floating dtype of tensors made without one.");
  module.def("set_default_dtype", set_default_dtype);
  module.def("get_rng_state", [] {
    const GeneratorState state = get_rng_state();
    return std::pair(state.seed, state.draws);
  });
  module.def("set_hooks", [](nb::object size_type, nb::object as_tensor, nb::object dtype_name,
                             nb::object place_id) {
    hooks = {size_type.release().ptr(), as_tensor.release().ptr(), dtype_name.release().ptr(),
             place_id.release().ptr()};
  });
}

}  // namespace oarlock::python
