#include "core/device.h"

#include <pthread.h>

#include <algorithm>
#include <array>

#include "core/check.h"
#include "core/tensor_impl.h"
#include "oarlock/device.h"

namespace oarlock {
namespace {

constexpr int kMostPlaces = 256;
std::array<std::atomic<Device*>, kMostPlaces> devices;
std::atomic<int> next_place = 1;
std::atomic<uint8_t> chosen_place = 0;
constexpr int kNoScope = -1;
constinit thread_local int scope_place = kNoScope;

// A device's driver cannot be used in a forked child.
[[maybe_unused]] const int kGuardsForks =
    pthread_atfork(nullptr, nullptr, [] { chosen_place = 0; });

}  // namespace

constinit std::atomic<bool> detail::has_devices = false;

Place get_device() { return {chosen_place}; }

void set_device(Place place) {
  if (!place.is_cpu()) device_at(place);
  chosen_place = place.id;
}

Place detail::scoped_place() {
  return scope_place == kNoScope ? get_device() : Place{static_cast<uint8_t>(scope_place)};
}

int detail::set_scoped_place(int id) { return std::exchange(scope_place, id); }

bool is_host_number(const Tensor& x) {
  constexpr int64_t kMostNumbers = 8;
  if (!x.place().is_cpu() || is_complex(x.dtype()) || x.numel() == 0) return false;
  const Extent extent = extent_of(x.shape(), x.strides());
  return extent.begin == 0 && extent.end <= kMostNumbers;
}

Place register_device(std::unique_ptr<Device> device) {
  const int id = next_place++;
  check(id < kMostPlaces, "register_device", "there are {} places already", kMostPlaces);
  devices[id] = device.release();
  detail::has_devices = true;
  return {static_cast<uint8_t>(id)};
}

Device& device_at(Place place) {
  Device* device = devices[place.id];
  if (device == nullptr) fail(ErrorKind::kNotFound, {}, "there is no device {}", int{place.id});
  return *device;
}

std::string Place::name() const { return is_cpu() ? "cpu" : device_at(*this).name(); }

void transfer_into(const Tensor& destination, const Tensor& source) {
  if (!source.place().is_cpu() && !destination.place().is_cpu()) {
    return transfer_into(destination, transfer(source, Place{}));
  }
  const Extent extent = extent_of(source.shape(), source.strides());
  const int64_t item = item_size(source.dtype());
  const int64_t bytes = (extent.end - extent.begin) * item;
  if (bytes == 0) return;
  const auto start_of = [&](const Tensor& x) { return (x.impl().offset + extent.begin) * item; };
  void* from = source.impl().storage->handle;
  void* to = destination.impl().storage->handle;
  if (source.place().is_cpu()) {
    device_at(destination.place())
        .upload(to, start_of(destination), static_cast<char*>(from) + start_of(source), bytes);
  } else {
    device_at(source.place())
        .download(static_cast<char*>(to) + start_of(destination), from, start_of(source), bytes);
  }
}

Tensor transfer(const Tensor& x, Place place) {
  Tensor copy = make_meta(Geometry{x.shape(), x.strides()}, x.dtype());
  allocate(copy, place);
  transfer_into(copy, x);
  return copy;
}

}  // namespace oarlock
