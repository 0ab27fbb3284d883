// Weights in the layouts that kernels read, kept from call to call.
//
// A packing is kept once it is asked for a second time without a write in between, so a weight that
// is being trained costs no memory. It goes when its storage is written or freed. Memory that
// another library can write is never cached. A kernel must give the same bits either way.
#pragma once

#include "core/function_ref.h"
#include "core/tensor_impl.h"

namespace oarlock {

// Uses of a weight that are counted apart.
enum class WeightUse : uint8_t { kForward = 1, kTransposed = 2 };

// `bytes` that `pack` has filled, now or in an earlier call with the same `layout`, which must hold
// all that `pack` depends on but the storage's contents. Null, with nothing done, if none is kept.
Ref<Storage> kept_packing(const Tensor& weight, WeightUse use, const Dims& layout, int64_t bytes,
                          FunctionRef<void(void*)> pack);

void drop_packings(Storage& storage) noexcept;
// Call it after a write. The version is raised before one, so it cannot tell that it has ended.
inline void forget_packings(Storage& storage) noexcept {
  if (storage.weight_uses.load(std::memory_order_relaxed) != 0) drop_packings(storage);
}

// For good, because its address has been handed out.
void bar_packings(Storage& storage) noexcept;

// Of all packings that are kept.
int64_t packed_weight_bytes();

}  // namespace oarlock
