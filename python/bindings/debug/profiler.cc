// For oarlock/profiler. Enumerations cross as their numbers.
#include "oarlock/profiler.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/interpreter.h"

namespace oarlock::python {

using namespace profiler;

namespace {

void bind_profile(nb::module_& module) {
  nb::class_<Row>(module, "ProfileRow", "One line of a summary. Times are in nanoseconds.")
      .def_ro("name", &Row::name)
      .def_ro("calls", &Row::calls)
      .def_ro("total", &Row::total)
      .def_ro("max", &Row::max)
      .def_ro("min", &Row::min)
      .def_ro("bytes", &Row::bytes)
      .def_ro("inference", &Row::inference)
      .def_ro("kernel", &Row::kernel)
      .def_ro("node_creation", &Row::node_creation)
      .def_ro("own", &Row::own)
      .def_ro("accumulation", &Row::accumulation)
      .def_ro("forward", &Row::forward)
      .def_ro("backward", &Row::backward);
  nb::class_<Profile>(module, "Profile")
      .def("rows",
           [](const Profile& self, int table) { return self.rows(static_cast<Table>(table)); })
      .def("export_chrome_tracing",
           [](const Profile& self, nb::handle path) { self.export_chrome_tracing(path_of(path)); })
      .def("summary", [](const Profile& self, int sorted_by, bool op_detail, bool thread_sep,
                         const std::string& time_unit, const std::vector<int>& tables) {
        SummaryOptions options{static_cast<SortKey>(sorted_by), op_detail, thread_sep, time_unit};
        for (const int table : tables) options.tables.push_back(static_cast<Table>(table));
        return self.summary(options);
      });
}

}  // namespace

void bind_profiler(nb::module_& module) {
  bind_profile(module);
  module.def("scheduled_state", [](int64_t closed, int64_t ready, int64_t record, int64_t repeat,
                                   int64_t skip_first, int64_t step) {
    return static_cast<int>(make_scheduler({closed, ready, record, repeat, skip_first})(step));
  });
  nb::class_<Profiler>(module, "Profiler")
      .def("__init__",
           [](Profiler* self, nb::handle scheduler, nb::handle on_trace_ready, bool record_shapes,
              bool profile_memory) {
             const auto state_at = [call = HeldObject(scheduler)](int64_t step) {
               return static_cast<State>(nb::cast<int>(call(step)));
             };
             const auto hand_over =
                 [call = HeldObject(on_trace_ready)](const Profile& /*profile*/) { call(); };
             new (self) Profiler({state_at, hand_over, record_shapes, profile_memory});
           })
      .def("start", &Profiler::start)
      .def("step", &Profiler::step)
      .def("stop", &Profiler::stop)
      .def("step_number", &Profiler::step_number)
      .def("state", [](const Profiler& self) { return static_cast<int>(self.state()); })
      .def("profile", [](const Profiler& self) { return self.profile(); });
  nb::class_<RecordEvent>(module, "RecordEvent")
      .def("__init__",
           [](RecordEvent* self, const nb::str& name, const std::string& category) {
             new (self) RecordEvent(text_of(name), category);
           })
      .def("end", &RecordEvent::end);
}

}  // namespace oarlock::python
