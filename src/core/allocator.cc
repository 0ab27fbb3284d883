#include "core/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "core/arena.h"
#include "core/check.h"
#include "core/flags.h"
#include "core/local_buffers.h"
#include "core/memory_peaks.h"
#include "oarlock/runtime.h"

#ifdef OARLOCK_CHECKS_ADDRESSES
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes)
#endif

namespace oarlock {
namespace {

using detail::BlockList;
using detail::FreeBlock;
using detail::kAlignment;
using detail::kBlockClasses;
using detail::thread_blocks;

[[noreturn]] void fail_to_allocate(int64_t bytes) {
  fail(ErrorKind::kResourceExhausted, {}, "cannot allocate {} bytes ({:.1f} GiB)", bytes,
       static_cast<double>(bytes) / 0x1p30);
}

// ---- Blocks

constexpr int kBlocksKeptPerClass = 4096;

// A thread's full free list, with one more block as its header. The buffer cache keeps these
// batches, or a large graph would fault its pages in again on every step.
struct Batch : FreeBlock {
  FreeBlock* blocks;
};

constexpr int64_t batch_bytes(size_t block_class) {
  return static_cast<int64_t>((kBlocksKeptPerClass + 1) * (block_class + 1) * kAlignment);
}

void free_all(FreeBlock* first) {
  while (first != nullptr) std::free(std::exchange(first, first->next));
}

// Separate from ThreadBlocks, which thus has no destructor and needs no check of its construction.
struct ThreadBlocksCloser {
  ~ThreadBlocksCloser() {
    for (BlockList& list : thread_blocks.lists) {
      free_all(std::exchange(list.first, nullptr));
      list.room = 0;
    }
  }
};

// ---- Buffers

constexpr int kClassesPerOctave = 16;  // So at most a sixteenth of a buffer is wasted.
constexpr int64_t kSmallestBuffer = 512;
constexpr int64_t kLargestBuffer = int64_t{1} << 48;
constexpr int64_t kMappedFrom = int64_t{1} << 18;

struct SizeClass {
  int index;
  int64_t bytes;
};

SizeClass size_class(int64_t bytes) {
  const auto last = static_cast<uint64_t>(std::max(bytes, kSmallestBuffer) - 1);
  // Sizes are multiples of 64 bytes, so those under 1 KiB have fewer classes.
  const int shift = std::max(static_cast<int>(std::bit_width(last)) - 5, 6);
  const auto steps = static_cast<int64_t>(last >> shift) + 1;
  return {static_cast<int>(steps) + (shift - 6) * kClassesPerOctave, steps << shift};
}

// Large buffers are mapped directly, so that giving one up really returns it to the system.
void* system_allocate(int64_t bytes) {
  if (bytes < kMappedFrom) return std::aligned_alloc(kAlignment, bytes);
  // Only whole, aligned stretches get huge pages, so the buffer begins with one.
  constexpr size_t kHugePage = 2 << 20;
  const size_t slack = static_cast<size_t>(bytes) >= kHugePage ? kHugePage : 0;
  size_t room = bytes + slack;
  void* mapped = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  void* memory = mapped;
  if (slack > 0) {
    std::align(kHugePage, bytes, memory, room);
    if (memory != mapped) munmap(mapped, bytes + slack - room);
    munmap(static_cast<char*>(memory) + bytes, room - bytes);
  }
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void system_free(void* memory, int64_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
  if (bytes < kMappedFrom) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

int64_t cache_bound() { return flags::allocator_cache_mb.load(std::memory_order_relaxed) << 20; }

// Free buffers and batches, by size class. The most recently freed is reused first, while it is
// still in the processor's cache; the class that has gone unused longest is given up first.
class BufferCache {
 public:
  void* allocate(int64_t bytes) {
    if (bytes < 0 || bytes > kLargestBuffer) fail_to_allocate(bytes);
    const SizeClass size = size_class(bytes);
    const std::lock_guard lock(mutex);
    Bin& bin = bins_[size.index];
    bin.bytes = size.bytes;
    bin.last_used = ++stats.allocations;
    void* buffer = arena.allocate(size.bytes);
    if (buffer == nullptr) buffer = bin.first != nullptr ? pop(bin) : allocate_new(size.bytes);
    if (buffer == nullptr) fail_to_allocate(bytes);
    // AddressSanitizer cannot see the cache, or the end of a request within its size class.
    ASAN_POISON_MEMORY_REGION(buffer, size.bytes);
    ASAN_UNPOISON_MEMORY_REGION(buffer, std::max<size_t>(bytes, sizeof(FreeBlock)));
    stats.allocated_bytes += size.bytes;
    raise_peaks(stats);
    return buffer;
  }

  void free(void* buffer, int64_t bytes) {
    const SizeClass size = size_class(bytes);
    const int64_t bound = cache_bound();
    const std::lock_guard lock(mutex);
    stats.allocated_bytes -= size.bytes;
    if (arena.free(buffer)) {
      if (arena.idle_bytes() > bound) arena.trim();
    } else if (size.bytes > bound) {
      system_free(buffer, size.bytes);
    } else {
      Bin& bin = bins_[size.index];
      bin.first = new (buffer) FreeBlock{bin.first};
      ASAN_POISON_MEMORY_REGION(bin.first + 1, size.bytes - sizeof(FreeBlock));
      stats.cached_bytes += size.bytes;
    }
    shrink_to(bound);
  }

  // Null if there is none.
  Batch* take_batch(size_t block_class) {
    const std::lock_guard lock(mutex);
    Bin& bin = bins_[kBufferClasses + block_class];
    return bin.first != nullptr ? static_cast<Batch*>(pop(bin)) : nullptr;
  }

  void keep_batch(size_t block_class, void* head, FreeBlock* blocks) {
    const std::lock_guard lock(mutex);
    Bin& bin = bins_[kBufferClasses + block_class];
    bin = {new (head) Batch{{bin.first}, blocks}, batch_bytes(block_class), stats.allocations};
    stats.cached_bytes += bin.bytes;
    raise_peaks(stats);
    shrink_to(cache_bound());
  }

  // The caller holds the mutex.
  void shrink_to(int64_t bound) {
    while (stats.cached_bytes > bound) {
      Bin& oldest = *std::min_element(bins_.begin(), bins_.end(), [](const Bin& a, const Bin& b) {
        return a.first != nullptr && (b.first == nullptr || a.last_used < b.last_used);
      });
      while (oldest.first != nullptr && stats.cached_bytes > bound) give_up_one(oldest);
    }
  }

  std::mutex mutex;
  MemoryStats stats;
  Arena arena;

 private:
  static constexpr size_t kBufferClasses = size_t{48} * kClassesPerOctave;

  struct Bin {
    FreeBlock* first = nullptr;
    int64_t bytes = 0;
    int64_t last_used = 0;
  };

  FreeBlock* pop(Bin& bin) {
    stats.cached_bytes -= bin.bytes;
    return std::exchange(bin.first, bin.first->next);
  }

  void give_up_one(Bin& bin) {
    if (&bin < &bins_[kBufferClasses]) return system_free(pop(bin), bin.bytes);
    auto* batch = static_cast<Batch*>(pop(bin));
    free_all(batch->blocks);
    std::free(batch);
  }

  void* allocate_new(int64_t bytes) {
    ++stats.system_allocations;
    void* buffer = system_allocate(bytes);
    if (buffer != nullptr) return buffer;
    shrink_to(0);
    return system_allocate(bytes);
  }

  std::array<Bin, kBufferClasses + kBlockClasses> bins_;
};

constinit BufferCache cache;

// Registered first, so that a fork takes this lock last: it may be needed under the others.
[[gnu::constructor(101)]] void guard_forks() {
  const auto unlock = [] { cache.mutex.unlock(); };
  pthread_atfork([] { cache.mutex.lock(); }, unlock, unlock);
}

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local detail::ThreadBlocks detail::thread_blocks;

void* detail::allocate_new_block(size_t index) {
#ifndef OARLOCK_CHECKS_ADDRESSES  // Reuse would hide uses after free.
  if (!std::exchange(thread_blocks.opened, true)) {
    thread_local const ThreadBlocksCloser closer;
    for (BlockList& list : thread_blocks.lists) list.room = kBlocksKeptPerClass;
  }
#endif
  if (index < kBlockClasses && thread_blocks.lists[index].room > 0) {
    if (Batch* batch = cache.take_batch(index)) {
      thread_blocks.lists[index] = {batch->blocks, 0};
      return batch;
    }
  }
  const size_t bytes = (index + 1) * kAlignment;
  void* block = std::aligned_alloc(kAlignment, bytes);
  if (block == nullptr) fail_to_allocate(static_cast<int64_t>(bytes));
  return block;
}

void detail::free_spare_block(void* block, size_t index) noexcept {
  if (index >= kBlockClasses || thread_blocks.lists[index].first == nullptr)
    return std::free(block);
  BlockList& list = thread_blocks.lists[index];
  cache.keep_batch(index, block, list.first);
  list = {nullptr, kBlocksKeptPerClass};
}

void* allocate_buffer(int64_t bytes) {
  void* local = LocalBuffers::current != nullptr ? LocalBuffers::current->allocate(bytes) : nullptr;
  return local != nullptr ? local : cache.allocate(bytes);
}

void free_buffer(void* buffer, int64_t bytes) noexcept {
  if (LocalBuffers::current == nullptr || !LocalBuffers::current->free(buffer))
    cache.free(buffer, bytes);
}

MemoryStats memory_stats() {
  const std::lock_guard lock(cache.mutex);
  MemoryStats stats = cache.stats;
  stats.cached_bytes += cache.arena.idle_bytes();
  stats.peak_reserved_bytes =
      std::max(stats.peak_reserved_bytes, stats.allocated_bytes + stats.cached_bytes);
  return stats;
}

void reset_peak_memory(Peak peak) {
  const std::lock_guard lock(cache.mutex);
  reset_peaks(cache.stats, peak);
}

void empty_cache() {
  const std::lock_guard lock(cache.mutex);
  cache.shrink_to(0);
  cache.arena.trim();
}

}  // namespace oarlock
