#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "oarlock/tensor.h"

namespace oarlock {

struct Kernel;
struct OpCall;

// Memory that the host cannot touch. A handle is no address, but adding n to it names byte n of the
// same buffer. Work may be queued: a device runs kernels, copies and frees in the order given.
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

  // A kernel that is not in the kernel table, or null.
  virtual const Kernel* find_kernel(const OpCall& /*call*/) { return nullptr; }
  // Which kernel that is, for the log.
  virtual std::string explain_kernel(const OpCall& /*call*/) { return {}; }
  // Whether its kernels take operands for which is_host_number() holds where those are.
  virtual bool takes_host_numbers() const { return false; }
};

// A device lives as long as the process. Later places outrank earlier ones, and all the CPU.
Place register_device(std::unique_ptr<Device> device);
Device& device_at(Place place);

namespace detail {
extern constinit std::atomic<bool> has_devices;
Place scoped_place();
// Returns what it replaces.
int set_scoped_place(int id);
}  // namespace detail

inline bool has_devices() { return detail::has_devices.load(std::memory_order_relaxed); }

// Where to make a tensor that comes from no other: the innermost PlaceScope's, else get_device().
inline Place default_place() { return has_devices() ? detail::scoped_place() : Place{}; }

// Keeps the constants of a composite or a gradient rule beside its operands.
class PlaceScope {
 public:
  explicit PlaceScope(Place place) {
    if (has_devices()) outer_ = detail::set_scoped_place(place.id);
  }
  PlaceScope(const PlaceScope&) = delete;
  PlaceScope& operator=(const PlaceScope&) = delete;
  ~PlaceScope() {
    if (outer_) detail::set_scoped_place(*outer_);
  }

 private:
  std::optional<int> outer_;
};

// A few numbers on the host, which can travel among a kernel's arguments.
bool is_host_number(const Tensor& x);

// Copies the memory that `source` spans to `destination`, which has the same shape, strides and
// dtype on another place.
void transfer_into(const Tensor& destination, const Tensor& source);
// A copy of `x` on another place, with the same strides and no history.
Tensor transfer(const Tensor& x, Place place);

}  // namespace oarlock
