#include "jit/compile/memory_plan.h"

#include <algorithm>
#include <map>

#include "lazy/fusion.h"

namespace oarlock::jit {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kMostSmallBytes = 256;

// Assigns offsets. A block reuses a dead one of the same size, as long segments repeat their sizes.
int64_t place_in_order(std::vector<Block>& blocks) {
  std::multimap<int, const Block*> alive;  // By last use.
  std::map<int64_t, std::vector<int64_t>> vacant;
  int64_t end = 0;
  for (Block& block : blocks) {
    for (; !alive.empty() && alive.begin()->first < block.first; alive.erase(alive.begin())) {
      vacant[alive.begin()->second->bytes].push_back(alive.begin()->second->offset);
    }
    std::vector<int64_t>& offsets = vacant[block.bytes];
    if (offsets.empty()) offsets.push_back(std::exchange(end, checked_add(end, block.bytes)));
    block.offset = offsets.back();
    offsets.pop_back();
    alive.emplace(block.last, &block);
  }
  return end;
}

// Merges a block into one of the same size whose lifetime ends just before its own begins.
std::vector<Block> handed_on(std::vector<Block> blocks) {
  std::vector<Block> joined;
  std::multimap<std::tuple<int, int64_t, int>, size_t> by_end;  // Last use, size and place.
  for (Block& block : blocks) {
    size_t index = joined.size();
    if (const auto dead = by_end.find({block.first - 1, block.bytes, block.place.id});
        dead != by_end.end()) {
      index = dead->second;
      by_end.erase(dead);
      joined[index].last = block.last;
      std::ranges::copy(block.buffers, std::back_inserter(joined[index].buffers));
    } else {
      joined.push_back(std::move(block));
    }
    by_end.emplace(std::tuple(joined[index].last, joined[index].bytes, joined[index].place.id),
                   index);
  }
  return joined;
}

// In the order of their first use. A fused kernel writes a result over an operand that it has read
// for the last time, if all of its tiles read that operand at the same positions.
std::vector<Block> blocks_of(const KernelGraph& graph, const MemoryPlan& plan,
                             const std::vector<const Instruction*>& last_user) {
  std::vector<Block> blocks;
  std::vector<int> block_of(graph.buffers.size(), -1);
  for (const FusionGroup& group : plan.groups) {
    const auto can_give_way = [&](const Value& old, const Value& out, const Instruction& writer) {
      if (block_of[old.buffer] < 0 || last_user[old.buffer] != &writer ||
          graph.buffers[old.buffer].bytes != graph.buffers[out.buffer].bytes ||
          graph.buffers[old.buffer].place != graph.buffers[out.buffer].place) {
        return false;
      }
      bool is_alike = true;
      for (const Instruction& instruction : group.instructions) {
        instruction.for_each_use([&](const Value& value, bool /*is_output*/) {
          is_alike &= value.buffer != old.buffer || value.lies_like(out);
        });
      }
      return is_alike;
    };
    for (const Instruction& instruction : group.instructions) {
      instruction.for_each_use([&](const Value& value, bool is_output) {
        const Buffer& buffer = graph.buffers[value.buffer];
        int& index = block_of[value.buffer];
        if (buffer.kind != Buffer::Kind::kTemporary || plan.is_inner[value.buffer] || index >= 0) {
          return;
        }
        if (group.kind == FusionGroup::Kind::kChain && is_output && !instruction.overwrites &&
            buffer.bytes > kMostSmallBytes) {
          for (const Value& old : instruction.inputs) {
            if (index < 0 && can_give_way(old, value, instruction)) index = block_of[old.buffer];
          }
        }
        const Lifetime& life = plan.lifetimes[value.buffer];
        if (index < 0) {
          index = static_cast<int>(blocks.size());
          const int64_t padded = checked_add(buffer.bytes, kAlignment - 1);
          blocks.push_back({life.first, life.last, padded - padded % kAlignment, buffer.place, {}});
        }
        blocks[index].last = life.last;
        blocks[index].buffers.push_back(value.buffer);
      });
    }
  }
  return blocks;
}

}  // namespace

MemoryPlan::MemoryPlan(KernelGraph& graph, For use)
    : groups(group_for_fusion(graph, use == For::kSegment)),
      lifetimes(graph.buffers.size()),
      is_inner(graph.buffers.size()) {
  std::vector<const Instruction*> last_user(graph.buffers.size());
  for (int at = 0; at < static_cast<int>(groups.size()); ++at) {
    const FusionGroup& group = groups[at];
    for (const Instruction& instruction : group.instructions) {
      const bool is_tiled = group.kind == FusionGroup::Kind::kChain
                                ? !is_sum(instruction)
                                : group.kind == FusionGroup::Kind::kBands ||
                                      &instruction != group.instructions.data();
      instruction.for_each_use([&](const Value& value, bool is_output) {
        Lifetime& life = lifetimes[value.buffer];
        if (life.first < 0) {
          life.first = at;
          is_inner[value.buffer] =
              is_output && is_tiled && graph.buffers[value.buffer].kind == Buffer::Kind::kTemporary;
        }
        life.last = at;
        if (life.first != at) is_inner[value.buffer] = false;
        last_user[value.buffer] = &instruction;
      });
      instruction.for_each_write(
          [&](const Value& value) { lifetimes[value.buffer].last_write = at; });
    }
  }
  for (Block& block : blocks_of(graph, *this, last_user)) {
    const bool is_small = use == For::kBand || block.bytes <= kMostSmallBytes;
    (is_small && block.place.is_cpu() ? small : large).push_back(std::move(block));
  }
  small_bytes = place_in_order(small);
  large = handed_on(std::move(large));
}

}  // namespace oarlock::jit
