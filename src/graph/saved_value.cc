#include "graph/saved_value.h"

#include "core/check.h"
#include "core/thread_state.h"
#include "core/tools.h"
#include "core/upcalls.h"
#include "graph/origin.h"
#include "graph/shared_memory.h"
#include "oarlock/autograd.h"

namespace oarlock {
namespace {

std::atomic<uint64_t> last_serial = 0;

}  // namespace

// Serials are odd, and so differ from all addresses.
uint64_t storage_id(Storage& storage) {
  if (storage.owner == Storage::Owner::kForeign) return reinterpret_cast<uintptr_t>(&storage);
  const std::atomic_ref serial(storage.serial);
  uint64_t found = serial.load(std::memory_order_relaxed);
  if (found != 0) return found;
  const uint64_t fresh = last_serial.fetch_add(2, std::memory_order_relaxed) + 1;
  return serial.compare_exchange_strong(found, fresh) ? fresh : found;
}

SavedValue SavedValue::of(const Tensor& x) {
  // Nobody else holds a scalar operand, so it can gain no history.
  if (x.impl().weak) return unpacked(x);
  if (thread_state.packs_saved_values) [[unlikely]] {
    return packed(x);
  }
  if (x.impl().storage->is_shared() && !x.is_selected_rows()) [[unlikely]] {
    return unpacked(snapshot_of(x));
  }
  return unpacked(make_alias(x));
}

SavedValue SavedValue::unpacked(Tensor x) {
  const uint32_t version = x.inplace_version();
  return unpacked(std::move(x), version);
}

SavedValue SavedValue::unpacked(Tensor x, uint32_t version) {
  SavedValue saved;
  saved.version_ = version;
  saved.tensor_ = std::move(x);
  return saved;
}

SavedValue SavedValue::packed(const Tensor& x) {
  auto unpack = std::make_unique<UnpackTensor>(run_pack_hook(x));
  SavedValue saved;
  saved.packed_ = true;
  saved.tensor_ = make_meta(x.shape(), x.dtype());
  TensorImpl& impl = saved.tensor_.impl();
  impl.place = x.place();
  // If the hook returns this same memory, its version is checked.
  impl.offset = static_cast<int64_t>(storage_id(*x.impl().storage));
  saved.version_ = x.inplace_version();
  const auto destroy = [](void* context) { delete static_cast<UnpackTensor*>(context); };
  impl.storage = foreign_storage(nullptr, 0, destroy, nullptr);
  impl.storage->foreign_context = unpack.release();
  return saved;
}

Tensor SavedValue::read(std::string_view reader) const {
  if (packed_) return unpack(reader);
  if (tensor_.defined() && tensor_.inplace_version() != version_) {
    // While the tools are off, `last_write` is not kept up to date.
    const OriginId write = is_on(kOpByOp) ? tensor_.impl().storage->last_write.load() : 0;
    fail(ErrorKind::kPreconditionNotMet, reader,
         "a {} tensor of shape {} that its gradient needs was changed in place: it was saved at "
         "version {} and is now at version {}. Clone it before changing it{}",
         tensor_.dtype(), tensor_.shape(), version_, tensor_.inplace_version(),
         write == 0 ? "" : "\nIt was last changed here:" + describe_briefly(origin_at(write)));
  }
  if (tensor_.defined() && tensor_.impl().storage->exported) [[unlikely]] {
    check_unchanged_by_others(tensor_, reader);
  }
  return tensor_;
}

Tensor SavedValue::unpack(std::string_view reader) const try {
  const NoGrad no_grad;
  const Tensor value = (*static_cast<UnpackTensor*>(tensor_.impl().storage->foreign_context))();
  check(value.defined(), {}, "the unpack hook returned no tensor");
  check(value.shape() == tensor_.shape() && value.dtype() == tensor_.dtype(), {},
        "a {} tensor of shape {} was packed, and the unpack hook returned a {} one of shape {}",
        tensor_.dtype(), tensor_.shape(), value.dtype(), value.shape());
  const bool is_same =
      static_cast<int64_t>(storage_id(*value.impl().storage)) == tensor_.impl().offset;
  if (is_same && value.inplace_version() > version_) return unpacked(value, version_).read(reader);
  return make_alias(value);
} catch (Error& error) {
  error.blame(reader);
  throw;
}

}  // namespace oarlock
