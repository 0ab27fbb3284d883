#include "core/packed_weights.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "core/arena.h"
#include "core/flags.h"
#include "core/locks.h"

namespace oarlock {
namespace {

// Beside the bits of WeightUse.
constexpr uint8_t kHasPackings = 0x80;
constexpr uint8_t kIsBarred = 0x40;
// A flat buffer may hold many weights, but a search must stay short.
constexpr size_t kMostPerStorage = 64;

struct Packing {
  uint32_t version;
  Dims layout;
  Ref<Storage> memory;
};

// mutex_of(packings) guards it. Never destroyed: tensors may be freed while the process exits.
auto* const packings = new std::unordered_map<const Storage*, std::vector<Packing>>;
std::atomic<int64_t> kept_bytes = 0;

Storage* cacheable_storage(const Tensor& weight) {
  Storage* storage = weight.impl().storage.get();
  if (storage->owner == Storage::Owner::kBorrowed) storage = storage->lender;
  return storage->owner == Storage::Owner::kAllocator && !storage->is_shared() ? storage : nullptr;
}

// The caller holds the mutex.
const Packing* find(const std::vector<Packing>& kept, const Dims& layout) {
  const auto found = std::ranges::find(kept, layout, &Packing::layout);
  return found != kept.end() ? &*found : nullptr;
}

}  // namespace

Ref<Storage> kept_packing(const Tensor& weight, WeightUse use, const Dims& layout, int64_t bytes,
                          FunctionRef<void(void*)> pack) {
  Storage* storage = cacheable_storage(weight);
  if (storage == nullptr) return {};
  const uint32_t version = storage->version;
  const auto bit = static_cast<uint8_t>(use);
  const uint8_t earlier = storage->weight_uses.fetch_or(bit);
  if ((earlier & bit) == 0 || (earlier & kIsBarred) != 0) return {};
  if ((earlier & kHasPackings) != 0) {
    std::unique_lock lock(mutex_of(packings));
    const std::vector<Packing>& kept = (*packings)[storage];
    if (!kept.empty() && kept.front().version != version) {
      lock.unlock();
      drop_packings(*storage);
      return {};
    }
    if (const Packing* found = find(kept, layout)) return found->memory;
    if (kept.size() >= kMostPerStorage) return {};
  }
  if (bytes > (flags::packed_weights_mb << 20) - kept_bytes) return {};

  const ArenaScope outside(false);  // It would pin a gap among the activations.
  Ref<Storage> memory = allocate_storage(bytes, Place{});
  pack(memory->handle);
  const std::lock_guard lock(mutex_of(packings));
  std::vector<Packing>& kept = (*packings)[storage];
  storage->weight_uses |= kHasPackings;
  if (find(kept, layout) == nullptr && (kept.empty() || kept.front().version == version)) {
    kept.push_back({version, layout, memory});
    kept_bytes += bytes;
  }
  return memory;
}

void drop_packings(Storage& storage) noexcept {
  if ((storage.weight_uses.fetch_and(kIsBarred) & kHasPackings) == 0) return;
  std::unique_lock lock(mutex_of(packings));
  const auto dropped = packings->extract(&storage);
  lock.unlock();
  if (dropped.empty()) return;
  for (const Packing& packing : dropped.mapped()) kept_bytes -= packing.memory->bytes;
}

void bar_packings(Storage& storage) noexcept {
  storage.weight_uses |= kIsBarred;
  drop_packings(storage);
}

int64_t packed_weight_bytes() { return kept_bytes; }

}  // namespace oarlock
