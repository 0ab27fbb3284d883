#include "graph/saved_value.h"

#include "autograd/dependence.h"
#include "core/check.h"
#include "core/tensor_impl.h"
#include "core/tools.h"
#include "dispatch/logical_layout.h"
#include "graph/origin.h"
#include "graph/shared_memory.h"
#include "lazy/context.h"
#include "oarlock/autograd.h"

namespace oarlock {
namespace {

using Packer = std::shared_ptr<const PackTensor>;

thread_local std::vector<Packer> packers;  // The innermost is last.

void update_mode() { thread_state.packs_saved_values = !packers.empty() && *packers.back(); }

}  // namespace

SavedTensorHooks::SavedTensorHooks(PackTensor pack)
    : pack_(std::make_shared<PackTensor>(std::move(pack))) {
  packers.push_back(pack_);
  update_mode();
}

// Guards need not end in order: a generator may leave a `with` block open.
SavedTensorHooks::~SavedTensorHooks() {
  std::erase(packers, pack_);
  update_mode();
}

bool user_packs_saved_values() {
  return thread_state.packs_saved_values && packers.back()->target<HiddenPacker>() == nullptr;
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
  note_effect("it packed a saved tensor");
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the next line grows the list.
  const Packer pack = packers.back();
  const SavedTensorHooks none(nullptr);
  const NoGrad no_grad;
  const Tensor alias = make_alias(x);
  if (logical_alias(x).is_contiguous()) start_alias_group(alias);
  auto unpack = std::make_unique<UnpackTensor>((*pack)(alias));
  check(static_cast<bool>(*unpack), {}, "the pack hook returned an empty function");
  SavedValue saved;
  saved.packed_ = true;
  saved.tensor_ = make_meta(x.shape(), x.dtype());
  TensorImpl& impl = saved.tensor_.impl();
  impl.place = x.place();
  // A hook may keep the very memory. The offset is free to say which that is.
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
    // A note from before the tools were last turned off may be of an older write.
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
