// Accelerators: choosing one, waiting for it, its memory, streams, events and graphs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/runtime.h"

namespace oarlock {

// "cpu", "gpu:0", "opencl:1"; the first use opens the device. A type alone means its device 0, but
// the ranks that a launcher starts on one host take its devices in turn.
Place find_place(std::string_view name);

// Where tensors are made that come from no other tensor, in all threads. It starts as the CPU.
Place get_device();
void set_device(Place place);
inline void set_device(std::string_view name) { set_device(find_place(name)); }

struct PluginStatus {
  std::string path;
  std::string type;  // Empty if it could not be loaded.
  int device_count = 0;
  std::string error;  // Why it has no device.
};
// Loads the plug-ins in the folders of OARLOCK_PLUGIN_PATH, and those that come with Oarlock.
std::vector<PluginStatus> plugins();

// Of one type, such as "gpu". It is 0 without a plug-in or a driver.
int device_count(std::string_view type);

// Waits for the work on all streams, and raises its errors. On the CPU there is none.
void synchronize(Place place = get_device());
// The same for every device that was opened.
void synchronize_all();

struct DeviceProperties {
  std::string model;
  int64_t memory_bytes = 0;
  bool can_capture = false;
  int capability = 0;  // An NVIDIA GPU's compute capability: 90 for 9.0.
};
DeviceProperties device_properties(Place place);

MemoryStats memory_stats(Place place);
void reset_peak_memory(Place place, Peak peak = Peak::kBoth);
void empty_cache(Place place);

// Since the process began.
struct DeviceCounts {
  int64_t launches = 0;         // Of portable kernels, run or captured.
  int64_t vendor_launches = 0;  // Of the plug-in's own.
  int64_t compiles = 0;         // Kernels that the disk did not have.
  int64_t uploads = 0;
  int64_t downloads = 0;
  int64_t captures = 0;
  int64_t replays = 0;
};
DeviceCounts device_counts(Place place);
// By op: the calls that ran on the CPU because their device had no kernel.
std::map<std::string, int64_t> fallback_counts();

namespace plugin {
struct Context;
struct Capture;
}  // namespace plugin

// A queue of work on a device. Work that shares a tensor with another stream's waits for that by
// itself. Copies of a Stream name the same queue.
class Stream {
 public:
  // One that nobody else has.
  explicit Stream(Place place = get_device());
  // The one that this thread's ops go to.
  static Stream current(Place place = get_device());
  // Returns the one that was.
  Stream make_current() const;

  Place place() const { return place_; }
  void synchronize() const;
  bool is_done() const;
  // Later work on this stream waits for what `other` has so far.
  void wait_for(const Stream& other) const;
  bool operator==(const Stream&) const = default;

 private:
  friend class DeviceEvent;
  Stream(Place place, std::shared_ptr<plugin::Context> context);

  Place place_;
  std::shared_ptr<plugin::Context> context_;
};

// The moment when a stream has finished the work that it had when this was made.
class DeviceEvent {
 public:
  explicit DeviceEvent(const Stream& stream = Stream::current());

  void synchronize() const;
  bool has_happened() const;
  // Later work on `stream` waits for it.
  void hold_up(const Stream& stream) const;
  // Waits for both.
  double milliseconds_until(const DeviceEvent& later) const;

 private:
  Place place_;
  std::shared_ptr<void> event_;
};

// Work that is recorded once and then run with one call, on the memory that it used then.
class DeviceGraph {
 public:
  explicit DeviceGraph(Place place = get_device());
  DeviceGraph(const DeviceGraph&) = delete;
  DeviceGraph& operator=(const DeviceGraph&) = delete;
  ~DeviceGraph();

  // In between, this thread's ops on the device are recorded, and do not run.
  void begin_capture();
  void end_capture();
  // Each replay draws new random numbers, and takes its optimizers' current options.
  void replay() const;
  // Forgets the graph, even in the middle of its capture, and lets go of its memory.
  void reset();
  // The kernels in order, in Graphviz's language.
  std::string to_dot() const;

 private:
  Place place_;
  std::shared_ptr<plugin::Capture> capture_;
};

}  // namespace oarlock
