#include "backends/plugin/blocks.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "core/memory_peaks.h"

namespace oarlock::plugin {

int64_t Blocks::size_for(int64_t bytes) {
  constexpr uint64_t kSmallestStep = 512;
  const uint64_t step = std::max(kSmallestStep, std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return static_cast<int64_t>((bytes + step - 1) / step * step);
}

int Blocks::take_cached(int64_t size, Context* context) {
  const auto found = cached_.find({size, context});
  if (found == cached_.end() || found->second.empty()) return 0;
  const int number = found->second.back();
  found->second.pop_back();
  stats.cached_bytes -= size;
  stats.allocated_bytes += size;
  return number;
}

int Blocks::add(void* memory, int64_t size, Context* context) {
  if (vacant_.empty()) {
    constexpr size_t kMostBlocks = size_t{1} << (63 - kOffsetBits);
    if (blocks_.size() == kMostBlocks) {
      fail(ErrorKind::kResourceExhausted, {}, "a device holds at most {} buffers", kMostBlocks);
    }
    vacant_.push_back(static_cast<int>(blocks_.size()));
    blocks_.emplace_back();
  }
  const int number = vacant_.back();
  vacant_.pop_back();
  blocks_[number] = {memory, size, context};
  ++stats.system_allocations;
  stats.allocated_bytes += size;
  return number;
}

void Blocks::hold(int number) {
  blocks_[number].is_held = true;
  ++stats.allocations;
  raise_peaks(stats);
}

void Blocks::let_go(int number) {
  blocks_[number].is_held = false;
  cache_if_unused(number);
}

void Blocks::unpin(int number) {
  --blocks_[number].pins;
  cache_if_unused(number);
}

void Blocks::cache_if_unused(int number) {
  const Block& block = blocks_[number];
  if (block.is_held || block.pins > 0) return;
  cached_[{block.bytes, block.context}].push_back(number);
  stats.allocated_bytes -= block.bytes;
  stats.cached_bytes += block.bytes;
}

std::vector<Block> Blocks::evict_all() {
  std::vector<Block> evicted;
  for (const auto& [key, numbers] : std::exchange(cached_, {})) {
    for (const int number : numbers) {
      evicted.push_back(blocks_[number]);
      vacant_.push_back(number);
    }
  }
  stats.cached_bytes = 0;
  return evicted;
}

}  // namespace oarlock::plugin
