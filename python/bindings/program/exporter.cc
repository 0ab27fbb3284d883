#include "bindings/program/exporter.h"

#include <algorithm>

#include "autograd/hooks.h"
#include "bindings/support/casters.h"
#include "core/tensor_impl.h"
#include "ops/random/generator.h"

namespace oarlock::python {

int exporting_threads = 0;

namespace {

thread_local PyObject* exporter = nullptr;

nb::object call_with_exporter(nb::handle object, nb::handle function) {
  const ExporterScope scope(object.is_none() ? nullptr : object.ptr());
  const std::vector<RandomStream> none;
  const ReplayDraws apart_from_the_generator(none);
  const HiddenOps made_up_values;  // The NaN check must not report them.
  return function();
}

bool has_hooks(const Tensor& x) {
  const Extras* extras = x.impl().grad_slot ? x.impl().grad_slot->extras.find() : nullptr;
  // DataParallel's own hooks do not count: a saved program runs on one rank.
  const auto is_users = [](const auto& hook) { return !hook->on_start; };
  return extras != nullptr && std::ranges::any_of(hooks_in(*extras), is_users);
}

}  // namespace

ExporterScope::ExporterScope(PyObject* object) : outer_(std::exchange(exporter, object)) {
  ++exporting_threads;
}

ExporterScope::~ExporterScope() {
  exporter = outer_;
  --exporting_threads;
}

bool this_thread_exports() { return exporter != nullptr; }

PyObject* call_exporter_with(const char* method, const nb::tuple& args) {
  const nb::object bound = nb::handle(exporter).attr(method);
  const ExporterScope off(nullptr);
  return checked(PyObject_CallObject(bound.ptr(), args.ptr()));
}

void note_unexportable_use() noexcept {
  Py_XDECREF(guarded([] { return call_exporter("refuse_native_use"); }));
  PyErr_Clear();
}

void bind_exporter(nb::module_& module) {
  module.def("call_with_recorder", call_with_exporter, nb::arg().none(), nb::arg(),
             nb::sig("def call_with_recorder(exporter: Any, function: Any, /) -> Any"));
  module.def(
      "recorder", [] { return is_exporting() ? nb::borrow(exporter) : nb::none(); },
      nb::sig("def recorder() -> Any"));
  module.def("new_handle", [](const Tensor& x) { return x; });
  module.def("alias", [](const Tensor& x) { return make_alias(x); });
  module.def("has_hooks", has_hooks);
  module.def("may_share_memory", may_share_memory);
}

}  // namespace oarlock::python
