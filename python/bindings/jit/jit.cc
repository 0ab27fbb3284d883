// Static functions, for oarlock/jit/dy2static/program_translator.py.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "bindings/autograd/cycles.h"
#include "bindings/jit/guards.h"
#include "bindings/support/interpreter.h"
#include "jit/function_cache.h"

namespace oarlock::python {
namespace {

using Labelled = std::pair<std::vector<Tensor>, int64_t>;

// `body` returns a tuple: the result's tensors; a number that identifies the result's structure;
// the guards that cover the call, or None; and why the call cannot be skipped, for the report.
jit::Results run_body(nb::handle body) {
  const auto answer = nb::cast<nb::tuple>(HeldObject(body)());
  jit::Results results{nb::cast<std::vector<Tensor>>(answer[0]), nb::cast<int64_t>(answer[1]),
                       answer[2].is_none(), text_of(answer[3])};
  if (!results.is_provisional) results.captured = nb::cast<const Guards&>(answer[2]).storages();
  return results;
}

// The default mode: runs `function` with its ops deferred. `split(result)[0]` lists the tensors in
// a nested result. `obstacle` says, for the report, why the call cannot be skipped.
nb::object defer(jit::FunctionCache& capture, nb::handle function, nb::handle split,
                 std::string_view obstacle) {
  nb::object result;
  capture.call(jit::FunctionCache::kUnrepeatable, 0, {}, [&] {
    result = HeldObject(function)();
    jit::Results results{is_tensor(result.ptr())
                             ? std::vector{unwrap(result.ptr())}
                             : nb::cast<std::vector<Tensor>>(HeldObject(split)(result)[0])};
    results.obstacle = obstacle;
    return results;
  });
  return result;
}

// The fast path of a skipped call, for the first variant. The arguments must be plain tensors that
// the function does not also capture.
std::optional<Labelled> try_skip(jit::FunctionCache& capture, int64_t version, const Guards& guards,
                                 const nb::tuple& arguments) {
  if (!are_plain_tensors(arguments) || !guards.guarded_among(arguments).empty() ||
      guards.failure() >= 0) {
    return std::nullopt;
  }
  std::optional<jit::Results> results =
      capture.try_skip(0, version, nb::cast<std::vector<Tensor>>(arguments));
  if (!results) return std::nullopt;
  return Labelled(std::move(results->tensors), results->label);
}

void bind_report(nb::module_& module) {
  using jit::Break;
  using jit::Report;
  nb::class_<Break>(module, "Break", "Where a program had to end, or why Python cannot be skipped.")
      .def_ro("reason", &Break::reason)
      .def_ro("location", &Break::location, "As 'file:line'; empty if no one line is the cause.")
      .def("__repr__", [](const Break& entry) {
        return fmt::format("Break({}{}{})", entry.location, entry.location.empty() ? "" : ": ",
                           entry.reason);
      });
  nb::class_<Report>(module, "Report", "What a static function did. Printing it lists the program.")
      .def_ro("compiles", &Report::compiles, "Distinct programs so far.")
      .def_ro("replays", &Report::replays, "Calls that needed no new program.")
      .def_ro("skips", &Report::skips, "Replays that did not run the Python.")
      .def_ro("ops", &Report::ops, "Recorded in the latest call.")
      .def_ro("kernels", &Report::kernels, "What those came to after fusion.")
      .def_ro("nodes", &Report::nodes, "Program nodes that the call added to the backward graph.")
      .def_ro("saved_bytes", &Report::saved_bytes, "What those keep of the values it computed.")
      .def_ro("breaks", &Report::breaks)
      .def("__repr__", [](const Report& report) { return (std::ostringstream() << report).str(); });
}

}  // namespace

void bind_static_call(nb::module_& module);

void bind_jit(nb::module_& module) {
  bind_report(module);
  bind_guards(module);
  bind_call_log(module);
  nb::class_<jit::FunctionCache>(
      module, "Capture", holder_slots<jit::FunctionCache, &jit::FunctionCache::visit_references>())
      .def("__init__",
           [](jit::FunctionCache* self, bool full_graph, bool device_graph) {
             new (self) jit::FunctionCache({full_graph, device_graph});
           })
      .def("call",
           [](jit::FunctionCache& self, int64_t variant, int64_t version,
              const std::vector<Tensor>& arguments, nb::handle body) {
             jit::Results results =
                 self.call(variant, version, arguments, [&] { return run_body(body); });
             return Labelled(std::move(results.tensors), results.label);
           })
      .def("defer", defer)
      .def("try_skip", try_skip)
      .def("explain", &jit::FunctionCache::explain);
  bind_static_call(module);
  module.def("enable_to_static", jit::enable_to_static);
  module.def("call_not_to_static", [](nb::handle function) {
    const jit::NotToStatic eager;
    return HeldObject(function)();
  });
  module.def("is_recording", [] { return thread_state.lazy != nullptr; });
  module.def("note_effect", note_effect);
  module.def("advance_program_epoch", advance_trace_epoch);
}

}  // namespace oarlock::python
