// Making and inspecting tensors below the level of ops: nothing here is recorded or traced.
#pragma once

#include <cstdint>

#include "core/shape.h"
#include "oarlock/tensor.h"

namespace oarlock {

using detail::Ref;
using detail::Storage;
using detail::TensorImpl;

Ref<Storage> allocate_storage(int64_t bytes, Place place);
// Host memory that someone else owns; `deleter(context)` runs when the last view of it goes.
Ref<Storage> foreign_storage(void* data, int64_t bytes, void (*deleter)(void*), void* context);

// A tensor that has a shape and a dtype, and no storage yet.
Tensor make_meta(const Shape& shape, DType dtype);
Tensor make_meta(const Geometry& geometry, DType dtype);
Tensor make_meta_like(const Tensor& contiguous_model, DType dtype);
// Gives such a tensor uninitialised memory.
void allocate(const Tensor& meta, Place place);
// The same in two steps: a storage now, and its memory when that is needed.
void allocate_later(const Tensor& meta, Place place);
Ref<Storage> storage_for_later(int64_t bytes, Place place);
void give_memory(Storage& storage);

// A contiguous, uninitialised host tensor. Kernels use it for scratch space.
Tensor make_host_tensor(const Shape& shape, DType dtype);
// A 0-d host tensor.
Tensor make_scalar(const Scalar& value, DType dtype);
// Another handle on the memory of `x`, with no history.
Tensor make_alias(const Tensor& x);
Tensor make_alias(const Tensor& x, const Geometry& geometry);
// The geometry counts elements of `dtype`.
Tensor make_alias(const Tensor& x, const Geometry& geometry, DType dtype);

inline Geometry geometry_of(const Tensor& x) { return {x.shape(), x.strides(), x.impl().offset}; }
// Whether `x` is [N, C, ...] and dense with C innermost. It may be contiguous as well.
bool is_channels_last(const Tensor& x);
// Whether nobody else can see the memory of `x`, so that it may be overwritten or kept.
bool is_sole_owner(const Tensor& x);
// The bytes of its storage between which `x` lies.
Extent byte_extent(const TensorImpl& x);
// False only if a write to one cannot change the other.
bool may_share_memory(const Tensor& a, const Tensor& b);

// The first element of a tensor that is known to be on the CPU.
template <class T = void>
T* host_data(const Tensor& x) {
  const TensorImpl& impl = x.impl();
  void* first = static_cast<char*>(impl.storage->handle) + impl.offset * item_size(impl.dtype);
  return static_cast<T*>(first);
}

inline void bump_version(const Tensor& x) {
  x.impl().storage->version.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace oarlock
