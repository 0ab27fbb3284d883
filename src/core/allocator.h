// Host memory. Everything is aligned to 64 bytes, and a failure is a ResourceExhausted error.
#pragma once

#include <cstddef>
#include <cstdint>

namespace oarlock {

// Small records (tensors, storages, nodes), from free lists of the calling thread.
void* allocate_block(size_t bytes);
void free_block(void* block, size_t bytes) noexcept;

// Tensor data, from a bounded cache that all threads share.
void* allocate_buffer(int64_t bytes);
void free_buffer(void* buffer, int64_t bytes) noexcept;

// Uninitialised working memory for a kernel.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) {
    if (__builtin_mul_overflow(count, sizeof(T), &bytes_)) bytes_ = INT64_MAX;
    data_ = static_cast<T*>(allocate_buffer(bytes_));
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { free_buffer(data_, bytes_); }

  T* data() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }

 private:
  int64_t bytes_ = 0;
  T* data_;
};

}  // namespace oarlock
