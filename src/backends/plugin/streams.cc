#include "backends/plugin/device.h"
#include "core/upcalls.h"
#include "dispatch/execute.h"
#include "lazy/op_queue.h"

namespace oarlock {
namespace {

using plugin::PluginDevice;

// Deferred ops must reach the stream that was current at their line.
void settle(std::string_view op) {
  refuse_in_capture(op, "a graph records one stream");
  graph_break("it used a stream or an event");
}

bool query(Place place, void* event, bool waits) {
  PluginDevice& device = PluginDevice::at(place);
  device.lock().unlock();  // Refuses a forked child.
  const LongKernelScope unlocked;
  int32_t has_happened = 0;
  device.require(device.table.query_event(device.native, event, waits ? 1 : 0, &has_happened),
                 "query an event");
  return has_happened != 0;
}

void check_same_place(Place a, Place b) {
  check(a == b, {}, "streams and events of {} and {} cannot be mixed", a.name(), b.name());
}

}  // namespace

Stream::Stream(Place place) : Stream(place, PluginDevice::at(place).take_context()) {}

Stream::Stream(Place place, std::shared_ptr<plugin::Context> context)
    : place_(place), context_(std::move(context)) {}

Stream Stream::current(Place place) { return {place, PluginDevice::at(place).chosen_context()}; }

Stream Stream::make_current() const {
  settle("set_stream");
  Stream previous = current(place_);
  PluginDevice::at(place_).choose_context(context_);
  return previous;
}

void Stream::synchronize() const {
  settle("synchronize");
  PluginDevice::at(place_).synchronize(*context_);
}

bool Stream::is_done() const { return DeviceEvent(*this).has_happened(); }

void Stream::wait_for(const Stream& other) const { DeviceEvent(other).hold_up(*this); }

DeviceEvent::DeviceEvent(const Stream& stream) : place_(stream.place_) {
  settle("record_event");
  PluginDevice& device = PluginDevice::at(place_);
  if (device.table.record_event == nullptr) {
    fail(ErrorKind::kUnimplemented, {}, "the plug-in of {} has no events", device.name());
  }
  const PluginDevice::Lock guard = device.lock();
  void* event = nullptr;
  device.require(device.table.record_event(device.native, stream.context_->stream, &event),
                 "record an event");
  event_.reset(event, [&device](void* held) {
    if (PluginDevice::is_forked_child()) return;
    const PluginDevice::Lock lock = device.lock();
    device.table.destroy_event(device.native, held);
  });
}

void DeviceEvent::synchronize() const { query(place_, event_.get(), true); }

bool DeviceEvent::has_happened() const { return query(place_, event_.get(), false); }

void DeviceEvent::hold_up(const Stream& stream) const {
  settle("wait_event");
  check_same_place(place_, stream.place_);
  PluginDevice& device = PluginDevice::at(place_);
  const PluginDevice::Lock guard = device.lock();
  device.require(device.table.wait_event(device.native, stream.context_->stream, event_.get()),
                 "wait for an event");
}

double DeviceEvent::milliseconds_until(const DeviceEvent& later) const {
  check_same_place(place_, later.place_);
  synchronize();
  later.synchronize();
  PluginDevice& device = PluginDevice::at(place_);
  const PluginDevice::Lock guard = device.lock();
  double milliseconds = 0;
  device.require(
      device.table.time_events(device.native, event_.get(), later.event_.get(), &milliseconds),
      "time two events");
  return milliseconds;
}

}  // namespace oarlock
