#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "oarlock/tensor.h"

namespace oarlock {

// Memory that the host cannot touch. Handles need not be addresses, and work may be queued: a
// device runs kernels, copies and frees in the order given.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  virtual void* allocate(int64_t bytes) = 0;
  virtual void free(void* handle) noexcept = 0;
  // Both are done with the host memory when they return.
  virtual void upload(void* handle, int64_t offset, const void* source, int64_t bytes) = 0;
  virtual void download(void* destination, void* handle, int64_t offset, int64_t bytes) = 0;
  // Waits for all queued work, and raises its errors.
  virtual void synchronize() = 0;
};

// A device lives as long as the process. Later places outrank earlier ones, and all the CPU.
Place register_device(std::unique_ptr<Device> device);
Device& device_at(Place place);

// Copies the memory that `source` spans to `destination`, which has the same shape, strides and
// dtype on another place.
void transfer_into(const Tensor& destination, const Tensor& source);
// A copy of `x` on another place, with the same strides and no history.
Tensor transfer(const Tensor& x, Place place);

}  // namespace oarlock
