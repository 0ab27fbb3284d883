// The scopes that turn debugging tools on, for oarlock/utils.
#include "oarlock/debug.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/support/interpreter.h"
#include "debug/op_counter.h"
#include "lazy/context.h"
#include "op/kernel.h"

namespace oarlock::python {
namespace {

struct OpenGuard {
  std::shared_ptr<void> guard;
};

template <class Guard, class... Args>
OpenGuard open_guard(const Args&... args) {
  return {std::make_shared<Guard>(args...)};
}

}  // namespace

void bind_debug(nb::module_& module) {
  module.def("program_epoch", trace_epoch);
  module.def("has_kernels", has_cpu_kernel);

  nb::class_<debug::OpCounter>(module, "OpCounter")
      .def(nb::init<>())
      .def("counts", &debug::OpCounter::counts);
  nb::class_<OpenGuard>(module, "OpenGuard").def("close", [](OpenGuard& self) {
    self.guard.reset();
  });
  module.def("capture_backward_subgraph", [](const nb::bytes& directory, bool with_values) {
    return open_guard<debug::CaptureBackwardSubgraph>(path_of(directory), with_values);
  });
  module.def("vlog_guard", open_guard<debug::VlogGuard, std::map<std::string, int>>);
  module.def("backward_vlog_guard", open_guard<debug::BackwardVlogGuard, int>);
}

}  // namespace oarlock::python
