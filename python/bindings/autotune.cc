#include "oarlock/autotune.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/casters.h"

namespace oarlock::python {
namespace {

nb::dict by_name(const KernelChoice& choice) {
  nb::dict result;
  result["op"] = choice.op;
  result["dtype"] = std::string(dtype_name(choice.dtype));
  result["shapes"] = choice.shapes;
  result["threads"] = choice.threads;
  result["winner"] = choice.winner;
  result["seconds"] = choice.seconds;
  return result;
}

nb::dict status_by_name() {
  const AutotuneStatus status = autotune_status();
  nb::list choices;
  for (const KernelChoice& choice : status.choices) choices.append(by_name(choice));
  nb::dict result;
  result["enable"] = status.enabled;
  result["step"] = status.step;
  result["tuning_range"] = std::vector{status.start, status.stop};
  result["choices"] = choices;
  return result;
}

}  // namespace

void bind_autotune(nb::module_& module) {
  module.def("set_autotune_enabled", set_autotune_enabled);
  module.def("set_autotune_range", set_autotune_range);
  module.def("autotune_status", status_by_name, nb::sig("def autotune_status() -> dict[str, Any]"));
}

}  // namespace oarlock::python
