// What the layers above ask of devices beside kernels. The device backends supply it.
#pragma once

#include <functional>
#include <span>

#include "lazy/fusion.h"

namespace oarlock {

// Whether this thread is capturing a graph.
bool is_capturing();
void refuse_in_capture(std::string_view op, std::string_view reason);
// `numbers` is a host tensor. Each replay of the graph that this thread is capturing takes them
// from `remake`.
void refresh_in_replays(const Tensor& numbers, std::function<Tensor()> remake);
// Each replay then counts as a write to `x`.
void note_write_in_capture(const Tensor& x);

// Under FLAGS_benchmark, waits for the device.
void wait_if_benchmarking(Place place);

struct DeviceCopy {
  void* to;
  void* from;
  int64_t bytes;
};
// In few launches. The device must be able to compile.
void copy_on_device(Place place, std::span<const DeviceCopy> copies);

// As fusable_prefix and fuse, for instructions on a device.
size_t fusable_device_prefix(std::span<const Instruction> instructions,
                             const std::vector<Buffer>& buffers);
std::unique_ptr<FusedKernel> fuse_for_device(std::span<const Instruction> instructions,
                                             const std::vector<bool>& is_inner);

}  // namespace oarlock
