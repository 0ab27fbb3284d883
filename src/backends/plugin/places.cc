// The public functions that name and describe devices.
#include <algorithm>
#include <charconv>

#include "backends/plugin/device.h"
#include "backends/plugin/loader.h"
#include "core/launcher.h"
#include "core/memory_peaks.h"
#include "lazy/op_queue.h"

namespace oarlock {
namespace {

using plugin::PluginDevice;

PluginStatus status_of(const plugin::Library& library) {
  if (!library.error.empty()) return {.path = library.path, .error = library.error};
  PluginStatus status{library.path, library.table.type};
  int32_t count = 0;
  PluginDevice::note_driver_use();
  if (PluginDevice::is_forked_child()) {
    status.error = "this process was forked after a driver had started; start it with 'spawn'";
  } else if (library.table.count_devices(&count) == OARLOCK_OK) {
    status.device_count = count;
    if (count == 0) status.error = "it finds no device";
  } else {
    const char* reason = library.table.last_error();
    status.error = reason != nullptr ? reason : "it gives no reason";
  }
  return status;
}

const plugin::Library* library_for(std::string_view type) {
  for (const plugin::Library& library : plugin::libraries()) {
    if (library.error.empty() && library.table.type == type) return &library;
  }
  return nullptr;
}

[[noreturn]] void refuse_type(std::string_view name) {
  std::string types = "'cpu'";
  std::string broken;
  for (const plugin::Library& library : plugin::libraries()) {
    if (library.error.empty()) {
      types += fmt::format(", '{}'", library.table.type);
    } else {
      broken += fmt::format("\n  The plug-in {} was not loaded: {}", library.path, library.error);
    }
  }
  fail(ErrorKind::kInvalidArgument, {}, "the device '{}' is not available; the types are {}{}",
       name, types, broken);
}

// A driver's threads may still be at work while the process takes its libraries down. An idle one
// is left alone, since its thread-local state is gone by now.
void finish_at_exit() {
  try {
    for (PluginDevice* device : PluginDevice::all()) {
      if (!device->is_settled()) device->synchronize();
    }
  } catch (const Error& error) {
    fmt::print(stderr, "oarlock: {}\n", error.what());
  }
}

}  // namespace

Place find_place(std::string_view name) {
  if (name == "cpu" || name == "cpu:0") return {};
  const size_t colon = std::min(name.find(':'), name.size());
  const std::string_view type = name.substr(0, colon) == "cuda" ? "gpu" : name.substr(0, colon);
  int index = 0;
  if (colon < name.size()) {
    const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), index);
    check(error == std::errc() && end == name.end() && index >= 0, {},
          "the device '{}' is not available; a name is a type and a number, as in 'gpu:0'", name);
  } else if (const int rank = launched_as().local_rank; rank > 0) {
    index = rank % std::max(device_count(type), 1);
  }
  const std::string full_name = fmt::format("{}:{}", type, index);
  static std::mutex opening;
  const std::lock_guard lock(opening);
  for (const PluginDevice* device : PluginDevice::all()) {
    if (device->name() == full_name) return device->place;
  }
  const plugin::Library* library = library_for(type);
  if (library == nullptr) refuse_type(name);
  const PluginStatus status = status_of(*library);
  check(status.error.empty(), {}, "the device '{}' is not available: {}", name, status.error);
  check(index < status.device_count, {}, "the device '{}' is not available; the last is '{}:{}'",
        name, type, status.device_count - 1);
  const Place place = PluginDevice::open(library->table, index);
  std::atexit(finish_at_exit);
  return place;
}

std::vector<PluginStatus> plugins() {
  std::vector<PluginStatus> statuses;
  std::ranges::transform(plugin::libraries(), std::back_inserter(statuses), status_of);
  return statuses;
}

int device_count(std::string_view type) {
  const plugin::Library* library = library_for(type);
  return library != nullptr ? status_of(*library).device_count : 0;
}

void synchronize(Place place) {
  if (!place.is_cpu()) graph_break("it waited for a device");
  if (!place.is_cpu()) device_at(place).synchronize();
}

void synchronize_all() {
  for (PluginDevice* device : PluginDevice::all()) device->synchronize();
}

DeviceProperties device_properties(Place place) {
  const PluginDevice& device = PluginDevice::at(place);
  const char* model = device.info->model;
  const bool has_capability = device.info->size > offsetof(OarlockDeviceInfo, capability);
  return {model != nullptr ? model : "", device.info->memory_bytes, device.can_capture(),
          has_capability ? device.info->capability : 0};
}

MemoryStats memory_stats(Place place) {
  if (place.is_cpu()) return memory_stats();
  PluginDevice& device = PluginDevice::at(place);
  const PluginDevice::Lock guard = device.lock();
  return device.blocks.stats;
}

void reset_peak_memory(Place place, Peak peak) {
  if (place.is_cpu()) return reset_peak_memory(peak);
  PluginDevice& device = PluginDevice::at(place);
  const PluginDevice::Lock guard = device.lock();
  reset_peaks(device.blocks.stats, peak);
}

void empty_cache(Place place) {
  if (place.is_cpu()) return empty_cache();
  PluginDevice& device = PluginDevice::at(place);
  const PluginDevice::Lock guard = device.lock();
  device.empty_cache();
}

DeviceCounts device_counts(Place place) {
  PluginDevice& device = PluginDevice::at(place);
  const PluginDevice::Lock guard = device.lock();
  return device.counts;
}

}  // namespace oarlock
