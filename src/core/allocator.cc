#include "core/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>

#include "core/check.h"
#include "core/flags.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

constexpr size_t kAlignment = 64;

[[noreturn]] void fail_to_allocate(int64_t bytes) {
  fail(ErrorKind::kResourceExhausted, {}, "cannot allocate {} bytes ({:.1f} GiB)", bytes,
       static_cast<double>(bytes) / 0x1p30);
}

// ---- Blocks

constexpr size_t kBlockClasses = 16;
constexpr int kBlocksKeptPerClass = 4096;

struct FreeBlock {
  FreeBlock* next;
};

struct BlockList {
  FreeBlock* first = nullptr;
  int room = 0;  // Zero until the thread's first allocation, and again once it is ending.
};

struct ThreadBlocks {
  std::array<BlockList, kBlockClasses> lists;
  bool opened = false;
};
constinit thread_local ThreadBlocks thread_blocks;

// Apart from ThreadBlocks, so that the fast path needs no check that it was constructed.
struct ThreadBlocksCloser {
  ~ThreadBlocksCloser() {
    for (BlockList& list : thread_blocks.lists) {
      while (list.first != nullptr) std::free(std::exchange(list.first, list.first->next));
      list.room = 0;
    }
  }
};

[[gnu::noinline]] void* allocate_new_block(size_t bytes) {
#ifndef __SANITIZE_ADDRESS__  // Reuse would hide uses after free.
  if (!std::exchange(thread_blocks.opened, true)) {
    thread_local const ThreadBlocksCloser closer;
    for (BlockList& list : thread_blocks.lists) list.room = kBlocksKeptPerClass;
  }
#endif
  void* block = std::aligned_alloc(kAlignment, bytes);
  if (block == nullptr) fail_to_allocate(static_cast<int64_t>(bytes));
  return block;
}

// ---- Buffers

constexpr int kClassesPerOctave = 8;
constexpr int64_t kSmallestBuffer = 512;
constexpr int64_t kLargestBuffer = int64_t{1} << 48;
constexpr int64_t kMappedFrom = int64_t{1} << 18;

struct SizeClass {
  int index;
  int64_t bytes;
};

SizeClass size_class(int64_t bytes) {
  const auto last = static_cast<uint64_t>(std::max(bytes, kSmallestBuffer) - 1);
  const int shift = static_cast<int>(std::bit_width(last)) - 4;
  const auto steps = static_cast<int64_t>(last >> shift) + 1;
  return {static_cast<int>(steps) + (shift - 1) * kClassesPerOctave, steps << shift};
}

// Large buffers are mapped directly, so that giving one up really returns it to the system.
void* system_allocate(int64_t bytes) {
  if (bytes < kMappedFrom) return std::aligned_alloc(kAlignment, bytes);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void system_free(void* memory, int64_t bytes) {
  if (bytes < kMappedFrom) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

// Free buffers, by size class. The most recently freed is reused first, while it is still in the
// processor's cache; the class that has gone unused longest is given up first.
class BufferCache {
 public:
  void* allocate(int64_t bytes) {
    if (bytes < 0 || bytes > kLargestBuffer) fail_to_allocate(bytes);
    const SizeClass size = size_class(bytes);
    const std::lock_guard lock(mutex);
    Bin& bin = bins_[size.index];
    bin.bytes = size.bytes;
    bin.last_used = ++stats.allocations;
    void* buffer = bin.first != nullptr ? pop(bin) : allocate_new(size.bytes);
    if (buffer == nullptr) fail_to_allocate(bytes);
    stats.allocated_bytes += size.bytes;
    stats.peak_allocated_bytes = std::max(stats.peak_allocated_bytes, stats.allocated_bytes);
    return buffer;
  }

  void free(void* buffer, int64_t bytes) {
    const SizeClass size = size_class(bytes);
    const int64_t bound = flags::allocator_cache_mb.load(std::memory_order_relaxed) << 20;
    const std::lock_guard lock(mutex);
    stats.allocated_bytes -= size.bytes;
    if (size.bytes > bound) {
      system_free(buffer, size.bytes);
    } else {
      Bin& bin = bins_[size.index];
      bin.first = new (buffer) FreeBlock{bin.first};
      stats.cached_bytes += size.bytes;
    }
    shrink_to(bound);
  }

  // The caller holds the mutex.
  void shrink_to(int64_t bound) {
    while (stats.cached_bytes > bound) {
      Bin& oldest = *std::min_element(bins_.begin(), bins_.end(), [](const Bin& a, const Bin& b) {
        return a.first != nullptr && (b.first == nullptr || a.last_used < b.last_used);
      });
      while (oldest.first != nullptr && stats.cached_bytes > bound) {
        system_free(pop(oldest), oldest.bytes);
      }
    }
  }

  std::mutex mutex;
  MemoryStats stats;

 private:
  struct Bin {
    FreeBlock* first = nullptr;
    int64_t bytes = 0;
    int64_t last_used = 0;
  };

  void* pop(Bin& bin) {
    stats.cached_bytes -= bin.bytes;
    return std::exchange(bin.first, bin.first->next);
  }

  void* allocate_new(int64_t bytes) {
    ++stats.system_allocations;
    void* buffer = system_allocate(bytes);
    if (buffer != nullptr) return buffer;
    shrink_to(0);
    return system_allocate(bytes);
  }

  std::array<Bin, size_t{48} * kClassesPerOctave> bins_;
};

constinit BufferCache cache;

[[gnu::constructor]] void guard_forks() {
  const auto unlock = [] { cache.mutex.unlock(); };
  pthread_atfork([] { cache.mutex.lock(); }, unlock, unlock);
}

}  // namespace

void* allocate_block(size_t bytes) {
  const size_t index = (bytes - 1) / kAlignment;
  if (index < kBlockClasses) {
    BlockList& list = thread_blocks.lists[index];
    if (list.first != nullptr) [[likely]] {
      ++list.room;
      return std::exchange(list.first, list.first->next);
    }
  }
  return allocate_new_block((index + 1) * kAlignment);
}

void free_block(void* block, size_t bytes) noexcept {
  const size_t index = (bytes - 1) / kAlignment;
  if (index < kBlockClasses) {
    BlockList& list = thread_blocks.lists[index];
    if (list.room > 0) [[likely]] {
      --list.room;
      list.first = new (block) FreeBlock{list.first};
      return;
    }
  }
  std::free(block);
}

void* allocate_buffer(int64_t bytes) { return cache.allocate(bytes); }

void free_buffer(void* buffer, int64_t bytes) noexcept { cache.free(buffer, bytes); }

MemoryStats memory_stats() {
  const std::lock_guard lock(cache.mutex);
  return cache.stats;
}

void reset_peak_memory() {
  const std::lock_guard lock(cache.mutex);
  cache.stats.peak_allocated_bytes = cache.stats.allocated_bytes;
}

void empty_cache() {
  const std::lock_guard lock(cache.mutex);
  cache.shrink_to(0);
}

}  // namespace oarlock
