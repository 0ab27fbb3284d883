// A device's memory, cached by size and stream. The device's lock guards it.
#pragma once

#include <bit>
#include <deque>
#include <map>
#include <vector>

#include "oarlock/runtime.h"

namespace oarlock::plugin {

struct Capture;
struct Context;

struct Block {
  void* memory = nullptr;  // The plug-in's.
  int64_t bytes = 0;
  Context* context = nullptr;  // The stream of its latest use.
  const Capture* born_in = nullptr;
  int pins = 0;  // The graphs that use it.
  bool is_held = false;
};

// A handle is a block's number above an offset in it. Number 0 is no block.
inline constexpr int kOffsetBits = 40;
inline int block_of(void* handle) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(handle) >> kOffsetBits);
}
inline int64_t offset_of(void* handle) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(handle) & ((1ULL << kOffsetBits) - 1));
}
inline void* handle_of(int block) {
  return std::bit_cast<void*>(static_cast<uintptr_t>(block) << kOffsetBits);
}

class Blocks {
 public:
  // Eight sizes for each octave, so at most an eighth is wasted.
  static int64_t size_for(int64_t bytes);

  Block& operator[](int number) { return blocks_[number]; }

  // A free block that this stream used last, or 0.
  int take_cached(int64_t size, Context* context);
  int add(void* memory, int64_t size, Context* context);
  void hold(int number);
  // A block goes back to the cache once it is neither held nor pinned.
  void let_go(int number);
  void unpin(int number);
  // Empties the cache. The caller frees the memory.
  std::vector<Block> evict_all();

  MemoryStats stats;

 private:
  void cache_if_unused(int number);

  std::deque<Block> blocks_{1};
  std::vector<int> vacant_;
  std::map<std::pair<int64_t, Context*>, std::vector<int>> cached_;
};

}  // namespace oarlock::plugin
