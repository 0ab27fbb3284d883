// Host memory. Everything is aligned to 64 bytes, and a failure is a ResourceExhausted error.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace oarlock {
namespace detail {

inline constexpr size_t kAlignment = 64;
inline constexpr size_t kBlockClasses = 16;

struct FreeBlock {
  FreeBlock* next;
};

struct BlockList {
  FreeBlock* first = nullptr;
  int room = 0;  // Also zero until the thread's first allocation, and once it is ending.
};

struct ThreadBlocks {
  std::array<BlockList, kBlockClasses> lists;
  bool opened = false;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadBlocks thread_blocks;

void* allocate_new_block(size_t index);
void free_spare_block(void* block, size_t index) noexcept;

}  // namespace detail

// Small records (tensors, storages, nodes), from free lists of the calling thread.
inline void* allocate_block(size_t bytes) {
  const size_t index = (bytes - 1) / detail::kAlignment;
  if (index < detail::kBlockClasses) {
    detail::BlockList& list = detail::thread_blocks.lists[index];
    if (list.first != nullptr) [[likely]] {
      ++list.room;
      return std::exchange(list.first, list.first->next);
    }
  }
  return detail::allocate_new_block(index);
}

inline void free_block(void* block, size_t bytes) noexcept {
  const size_t index = (bytes - 1) / detail::kAlignment;
  if (index < detail::kBlockClasses) {
    detail::BlockList& list = detail::thread_blocks.lists[index];
    if (list.room > 0) [[likely]] {
      --list.room;
      list.first = new (block) detail::FreeBlock{list.first};
      return;
    }
  }
  detail::free_spare_block(block, index);
}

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
