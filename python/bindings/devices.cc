// Devices, for oarlock/device. Python names a place by its number.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/interpreter.h"
#include "core/device.h"
#include "core/packed_weights.h"
#include "core/upcalls.h"
#include "oarlock/device.h"

namespace oarlock::python {
namespace {

using Counts = std::map<std::string, int64_t>;

Counts memory_stats_by_name(uint8_t id) {
  const MemoryStats stats = memory_stats({id});
  return {{"allocated_bytes", stats.allocated_bytes},
          {"peak_allocated_bytes", stats.peak_allocated_bytes},
          {"peak_reserved_bytes", stats.peak_reserved_bytes},
          {"cached_bytes", stats.cached_bytes},
          {"allocations", stats.allocations},
          {"system_allocations", stats.system_allocations}};
}

Counts counts_by_name(uint8_t id) {
  const DeviceCounts counts = device_counts({id});
  return {{"launches", counts.launches},   {"vendor_launches", counts.vendor_launches},
          {"compiles", counts.compiles},   {"uploads", counts.uploads},
          {"downloads", counts.downloads}, {"captures", counts.captures},
          {"replays", counts.replays}};
}

void bind_places(nb::module_& module) {
  module.def("has_devices", has_devices);
  module.def("find_place", [](std::string_view name) { return find_place(name).id; });
  module.def("place_name", [](uint8_t id) { return Place{id}.name(); });
  // Takes a handle: during jit.save the Tensor caster refuses, though this reads no values.
  module.def("place_of", [](nb::handle x) {
    check_type(is_tensor(x.ptr()), {}, "needs a Tensor, not {}", Py_TYPE(x.ptr())->tp_name);
    return unwrap(x.ptr()).place().id;
  });
  module.def("move", [](const Tensor& x, uint8_t id) { return x.to({id}); });
  module.def("get_device", [] { return get_device().id; });
  module.def("set_device", [](uint8_t id) { set_device(Place{id}); });
  module.def("device_count", device_count);
  nb::class_<PluginStatus>(module, "PluginStatus", "A plug-in, and why it has no device if so.")
      .def_ro("path", &PluginStatus::path)
      .def_ro("type", &PluginStatus::type)
      .def_ro("device_count", &PluginStatus::device_count)
      .def_ro("error", &PluginStatus::error);
  module.def("plugins", plugins, "Loads all plug-ins, and says what became of each.");
  nb::class_<DeviceProperties>(module, "DeviceProperties")
      .def_ro("name", &DeviceProperties::model)
      .def_ro("total_memory", &DeviceProperties::memory_bytes)
      .def_prop_ro("major", [](const DeviceProperties& self) { return self.capability / 10; })
      .def_prop_ro("minor", [](const DeviceProperties& self) { return self.capability % 10; })
      .def_ro("can_capture", &DeviceProperties::can_capture);
  module.def("device_properties", [](uint8_t id) { return device_properties({id}); });
}

void bind_work(nb::module_& module) {
  module.def("synchronize", [](uint8_t id) { synchronize({id}); });
  module.def("synchronize_all", synchronize_all);
  module.def("is_capturing", is_capturing);
  nb::class_<Stream>(module, "Stream")
      .def("__init__", [](Stream* self, uint8_t id) { new (self) Stream(Place{id}); })
      .def_static("current", [](uint8_t id) { return Stream::current({id}); })
      .def("make_current", &Stream::make_current)
      .def("synchronize", &Stream::synchronize)
      .def("is_done", &Stream::is_done)
      .def("wait_for", &Stream::wait_for)
      .def("is_same", &Stream::operator==);
  nb::class_<DeviceEvent>(module, "DeviceEvent")
      .def(nb::init<const Stream&>())
      .def("synchronize", &DeviceEvent::synchronize)
      .def("has_happened", &DeviceEvent::has_happened)
      .def("hold_up", &DeviceEvent::hold_up)
      .def("milliseconds_until", &DeviceEvent::milliseconds_until);
  nb::class_<DeviceGraph>(module, "DeviceGraph")
      .def("__init__", [](DeviceGraph* self, uint8_t id) { new (self) DeviceGraph({id}); })
      .def("begin_capture", &DeviceGraph::begin_capture)
      .def("end_capture", &DeviceGraph::end_capture)
      .def("replay", &DeviceGraph::replay)
      .def("reset", &DeviceGraph::reset)
      .def("to_dot", &DeviceGraph::to_dot);
}

}  // namespace

void bind_devices(nb::module_& module) {
  bind_places(module);
  bind_work(module);
  module.def("memory_stats", memory_stats_by_name, nb::arg("id") = 0);
  module.def("packed_weight_bytes", packed_weight_bytes);
  module.def(
      "reset_peak_memory", [](uint8_t id, uint8_t peak) { reset_peak_memory({id}, Peak{peak}); },
      nb::arg("id") = 0, nb::arg("peak") = 0);
  module.def(
      "empty_cache", [](uint8_t id) { empty_cache({id}); }, nb::arg("id") = 0);
  module.def("device_counts", counts_by_name);
  module.def("fallback_counts", fallback_counts,
             "By op: how many calls ran on the CPU because their device had no kernel.");
}

}  // namespace oarlock::python
