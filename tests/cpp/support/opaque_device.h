// A device as unlike the host as a real one may be: its handles are not addresses, and its kernels
// run only when a result is read.
#pragma once

#include <bit>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "core/device.h"
#include "op/kernel.h"

namespace oarlock {

class OpaqueDevice : public Device {
 public:
  // It has one kernel: the float32 product of contiguous tensors of one size.
  static OpaqueDevice& instance() {
    static OpaqueDevice* const device = [] {
      auto owned = std::make_unique<OpaqueDevice>();
      OpaqueDevice* created = owned.get();
      created->place = register_device(std::move(owned));
      register_kernel(
          {.op = "multiply",
           .dtypes = dtypes(kFloat32),
           .run = [](const OpCall& call) { instance().queue_multiply(call); },
           .accepts = [](const OpCall& call) { return call.in(0).shape() == call.in(1).shape(); },
           .place = created->place});
      return created;
    }();
    return *device;
  }

  std::string name() const override { return "opaque:0"; }
  void* allocate(int64_t bytes) override {
    buffers_[++last_buffer_].resize(bytes);
    return std::bit_cast<void*>(last_buffer_ * kSpacing);
  }
  void free(void* handle) noexcept override {
    queue_.emplace_back(
        [this, handle] { buffers_.erase(std::bit_cast<uintptr_t>(handle) / kSpacing); });
  }
  void upload(void* handle, int64_t offset, const void* source, int64_t bytes) override {
    queue_.emplace_back(
        [this, handle, offset, data = std::string(static_cast<const char*>(source), bytes)] {
          std::memcpy(memory_of(handle) + offset, data.data(), data.size());
        });
  }
  void download(void* destination, void* handle, int64_t offset, int64_t bytes) override {
    finish();
    std::memcpy(destination, memory_of(handle) + offset, bytes);
  }
  void synchronize() override { finish(); }

  void finish() {
    for (const auto& work : std::exchange(queue_, {})) work();
  }
  size_t buffer_count() const { return buffers_.size(); }

  Place place;
  int products_run = 0;

 private:
  static constexpr uintptr_t kSpacing = uintptr_t{1} << 32;

  char* memory_of(void* handle) {
    const auto number = std::bit_cast<uintptr_t>(handle);
    return buffers_.at(number / kSpacing).data() + number % kSpacing;
  }

  void queue_multiply(const OpCall& call) {
    const auto locate = [this](const Tensor& x) {
      return [this, handle = x.impl().storage->handle, offset = x.impl().offset] {
        return reinterpret_cast<float*>(memory_of(handle)) + offset;
      };
    };
    queue_.emplace_back([this, x = locate(call.in(0)), y = locate(call.in(1)),
                         out = locate(call.out()), count = call.out().numel()] {
      for (int64_t i = 0; i < count; ++i) out()[i] = x()[i] * y()[i];
      ++products_run;
    });
  }

  uintptr_t last_buffer_ = 0;
  std::map<uintptr_t, std::vector<char>> buffers_;
  std::vector<std::function<void()>> queue_;
};

}  // namespace oarlock
