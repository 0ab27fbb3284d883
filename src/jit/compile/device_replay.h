// Runs a segment's device work as one device graph. A graph has fixed addresses and no host, so:
// - the host's instructions run first, and all host numbers go to the device in one upload;
// - an input that has moved between calls is copied to a buffer of the graph's;
// - results are copied out, so that they outlive the next call.
#pragma once

#include <mutex>
#include <span>

#include "lazy/kernel_graph.h"
#include "oarlock/device.h"

namespace oarlock::jit {

class CompiledSegment;

class DeviceReplay {
 public:
  // Null if no instruction is on a device. The first `warm_ups` runs are left to the caller.
  static std::unique_ptr<DeviceReplay> of(const KernelGraph& graph, int warm_ups);
  DeviceReplay(const KernelGraph& graph, Place place, int warm_ups);
  DeviceReplay(const DeviceReplay&) = delete;
  DeviceReplay& operator=(const DeviceReplay&) = delete;
  ~DeviceReplay();

  // As CompiledSegment::run. False if it did nothing, and the caller must run the kernels.
  bool run(std::span<const Binding> inputs, std::span<const Ref<Storage>> results);

 private:
  struct DeviceInput {
    int port;
    Extent bytes;  // Counted from the start of the buffer.
    bool is_written;
    void* address = nullptr;  // In the latest call.
    Ref<Storage> copy;
  };
  struct HostValues {
    bool is_input;  // Else a result of the host's part.
    int port;
    Extent bytes;
    int64_t position;  // In the mirror.
  };

  void note_addresses(std::span<const Binding> inputs);
  void run_host_part(std::span<const Binding> inputs, std::span<const Ref<Storage>> results);
  void capture(std::span<const Binding> inputs, size_t result_count);

  Place place_;
  int warm_ups_left_;
  bool has_run_ = false;
  std::mutex mutex_;
  std::unique_ptr<CompiledSegment> host_part_;
  std::unique_ptr<CompiledSegment> device_part_;  // Its inputs are the next two lists, in order.
  std::vector<DeviceInput> device_inputs_;
  std::vector<HostValues> host_values_;
  std::vector<int64_t> handed_over_bytes_;               // Of the host part's extra results.
  std::vector<std::pair<int, int64_t>> device_results_;  // Ports and sizes.
  std::vector<char> packed_;
  Ref<Storage> mirror_;
  DeviceGraph graph_;
  bool is_captured_ = false;
  std::vector<Ref<Storage>> own_results_;
};

}  // namespace oarlock::jit
