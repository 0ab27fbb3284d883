#include "core/tensor_impl.h"

#include "core/allocator.h"
#include "core/check.h"
#include "core/device.h"
#include "core/element.h"
#include "core/packed_weights.h"
#include "core/row_block.h"

namespace oarlock {
namespace {

constexpr int64_t kMostInlineBytes = 256;
constexpr int64_t kStorageHeader = 64;
static_assert(sizeof(Storage) <= kStorageHeader && sizeof(TensorImpl) <= 200);

[[gnu::always_inline]] inline Ref<Storage> make_storage(Storage::Owner owner, void* handle,
                                                        int64_t bytes) {
  const int64_t payload = owner == Storage::Owner::kInline ? bytes : 0;
  char* block = static_cast<char*>(allocate_block(kStorageHeader + payload));
  auto* storage = new (block) Storage;
  storage->owner = owner;
  storage->handle = owner == Storage::Owner::kInline ? block + kStorageHeader : handle;
  storage->bytes = bytes;
  return Ref<Storage>::adopt(storage);
}

[[gnu::always_inline]] inline Tensor make_impl(DType dtype) {
  auto* impl = new (allocate_block(sizeof(TensorImpl))) TensorImpl;
  impl->dtype = dtype;
  return Tensor(Ref<TensorImpl>::adopt(impl));
}

[[gnu::always_inline]] inline Tensor make_impl_like(const TensorImpl& model, DType dtype) {
  Tensor result = make_impl(dtype);
  TensorImpl& impl = result.impl();
  impl.contiguous = model.contiguous;
  impl.numel = model.numel;
  impl.shape = model.shape;
  impl.strides = model.strides;
  return result;
}

bool is_row_major(const Shape& shape, const Dims& strides) {
  int64_t expected = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

// References from op queues do not count: a queue orders any write after its own ops.
bool has_holders(const Storage& storage, uint32_t count) {
  const auto queues = [&] {
    return storage.readers + (storage.writer != nullptr && storage.buffer < 0 ? 1U : 0U);
  };
  const uint32_t before = queues();
  return storage.references == count + before && (before == 0 || queues() == before);
}

Extent addresses_of(const TensorImpl& x) {
  const Extent bytes = byte_extent(x);
  const auto start = reinterpret_cast<intptr_t>(x.storage->handle);
  return {start + bytes.begin, start + bytes.end};
}

}  // namespace

void detail::destroy(Storage* storage) noexcept {
  int64_t payload = 0;
  if (storage->owner == Storage::Owner::kInline) {
    payload = storage->bytes;
  } else if (storage->owner == Storage::Owner::kForeign) {
    storage->foreign_deleter(storage->foreign_context);
  } else if (storage->handle != nullptr && storage->owner == Storage::Owner::kAllocator) {
    forget_packings(*storage);
    free_buffer(storage->handle, storage->bytes);
  } else if (storage->handle != nullptr && storage->owner == Storage::Owner::kDevice) {
    device_at(storage->place).free(storage->handle);
  }
  free_block(storage, kStorageHeader + payload);
}

void detail::destroy(TensorImpl* impl) noexcept {
  if (impl->has_logical_layout.load(std::memory_order_acquire)) leave_alias_group(*impl);
  if (impl->grad_slot) orphan(impl->grad_slot.get());
  impl->~TensorImpl();
  free_block(impl, sizeof(TensorImpl));
}

// The owner is set now, since other threads may read it while a deferred op allocates the memory.
Ref<Storage> storage_for_later(int64_t bytes, Place place) {
  using enum Storage::Owner;
  const Storage::Owner on_host = bytes <= kMostInlineBytes ? kInline : kAllocator;
  Ref<Storage> storage = make_storage(place.is_cpu() ? on_host : kDevice, nullptr, bytes);
  storage->place = place;
  return storage;
}

void give_memory(Storage& storage) {
  if (storage.handle != nullptr || storage.bytes == 0) return;
  const Place place = storage.place;
  storage.handle =
      place.is_cpu() ? allocate_buffer(storage.bytes) : device_at(place).allocate(storage.bytes);
}

Ref<Storage> allocate_storage(int64_t bytes, Place place) {
  Ref<Storage> storage = storage_for_later(bytes, place);
  give_memory(*storage);
  return storage;
}

Ref<Storage> foreign_storage(void* data, int64_t bytes, void (*deleter)(void*), void* context) {
  Ref<Storage> storage = make_storage(Storage::Owner::kForeign, data, bytes);
  storage->foreign_deleter = deleter;
  storage->foreign_context = context;
  return storage;
}

Tensor make_meta(const Shape& shape, DType dtype) {
  Tensor result = make_impl(dtype);
  TensorImpl& impl = result.impl();
  impl.numel = checked_numel(shape);
  impl.shape = shape;
  impl.strides = contiguous_strides(shape);
  return result;
}

Tensor make_meta(const Geometry& geometry, DType dtype) {
  Tensor result = make_impl(dtype);
  TensorImpl& impl = result.impl();
  impl.numel = checked_numel(geometry.shape);
  impl.shape = geometry.shape;
  impl.strides = geometry.strides;
  impl.offset = geometry.offset;
  impl.contiguous = impl.numel == 0 || is_row_major(impl.shape, impl.strides);
  return result;
}

Tensor make_meta_like(const Tensor& contiguous_model, DType dtype) {
  return make_impl_like(contiguous_model.impl(), dtype);
}

void allocate_later(const Tensor& meta, Place place) {
  TensorImpl& impl = meta.impl();
  const Extent extent =
      impl.contiguous ? Extent{0, impl.numel} : extent_of(impl.shape, impl.strides);
  impl.storage = storage_for_later((extent.end - extent.begin) * item_size(impl.dtype), place);
  impl.offset = -extent.begin;
  impl.place = place;
}

void allocate(const Tensor& meta, Place place) {
  TensorImpl& impl = meta.impl();
  const int64_t bytes = impl.numel * item_size(impl.dtype);
  if (impl.contiguous && place.is_cpu() && bytes <= kMostInlineBytes) {
    impl.storage = make_storage(Storage::Owner::kInline, nullptr, bytes);
    impl.offset = 0;
    impl.place = place;
    return;
  }
  allocate_later(meta, place);
  give_memory(*meta.impl().storage);
}

Tensor make_host_tensor(const Shape& shape, DType dtype) {
  Tensor result = make_meta(shape, dtype);
  allocate(result, Place{});
  return result;
}

Tensor make_scalar(const Scalar& value, DType dtype) {
  Tensor result = make_impl(dtype);
  result.impl().storage = make_storage(Storage::Owner::kInline, nullptr, item_size(dtype));
  store_scalar(value, result.impl().storage->handle, dtype);
  return result;
}

Tensor make_alias(const Tensor& x) {
  const TensorImpl& source = x.impl();
  Tensor result = make_impl_like(source, source.dtype);
  TensorImpl& impl = result.impl();
  impl.offset = source.offset;
  impl.storage = source.storage;
  impl.place = source.place;
  impl.weak = source.weak;
  impl.row_sparse = source.row_sparse;
  return result;
}

Tensor make_alias(const Tensor& x, const Geometry& geometry) {
  check_dense(x, {});
  Tensor result = make_meta(geometry, x.dtype());
  result.impl().storage = x.impl().storage;
  result.impl().place = x.place();
  return result;
}

Tensor make_alias(const Tensor& x, const Geometry& geometry, DType dtype) {
  Tensor result = make_alias(x, geometry);
  result.impl().dtype = dtype;
  if (dtype != x.dtype()) x.impl().storage->reinterpreted = true;
  return result;
}

bool is_channels_last(const Tensor& x) {
  return x.ndim() >= 2 && same_strides(x.shape(), x.strides(), channels_last_strides(x.shape()));
}

bool is_sole_owner(const Tensor& x) {
  const TensorImpl& impl = x.impl();
  const Storage& storage = *impl.storage;
  if (impl.row_sparse) [[unlikely]] {
    return impl.unique() && storage.unique() && is_sole_owner(row_block(x).values);
  }
  // A view holds its base, which holds the storage too.
  const bool owns_base =
      impl.base && impl.base->unique() && impl.base->storage.get() == impl.storage.get();
  const uint32_t own_references = owns_base ? 2 : 1;
  return impl.unique() && has_holders(storage, own_references) &&
         storage.owner != Storage::Owner::kForeign &&
         storage.bytes == impl.numel * item_size(impl.dtype) &&
         (impl.contiguous || !may_overlap_itself(impl.shape, impl.strides));
}

Extent byte_extent(const TensorImpl& x) {
  const Extent extent = x.contiguous ? Extent{0, x.numel} : extent_of(x.shape, x.strides);
  const int64_t item = item_size(x.dtype);
  return {(x.offset + extent.begin) * item, (x.offset + extent.end) * item};
}

bool may_share_memory(const Tensor& a, const Tensor& b) {
  const TensorImpl& x = a.impl();
  const TensorImpl& y = b.impl();
  // Two storages can overlap only if another library shares them. The address of any other storage
  // is not read, since another thread may be allocating it.
  const bool is_one = x.storage.get() == y.storage.get();
  if (!is_one && !(x.storage->is_shared() && y.storage->is_shared())) return false;
  const Extent first = is_one ? byte_extent(x) : addresses_of(x);
  const Extent second = is_one ? byte_extent(y) : addresses_of(y);
  return first.begin < second.end && second.begin < first.end;
}

void Tensor::fail_undefined() {
  fail(ErrorKind::kInvalidArgument, {}, "a tensor is needed, and this one is undefined");
}

int64_t Tensor::shape(int64_t axis) const {
  check(ndim() > 0, "shape", "a 0-d tensor has no axis {}", axis);
  return shape()[normalize_axis(axis, ndim(), "shape")];
}

}  // namespace oarlock
