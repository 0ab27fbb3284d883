#include "autograd/saved_tensor.h"

#include "core/upcalls.h"
#include "lazy/context.h"
#include "oarlock/autograd.h"

namespace oarlock {
namespace {

using Packer = std::shared_ptr<const PackTensor>;

thread_local std::vector<Packer> packers;  // The innermost is last.

void update_state() { thread_state.packs_saved_values = !packers.empty() && *packers.back(); }

}  // namespace

SavedTensorHooks::SavedTensorHooks(PackTensor pack)
    : pack_(std::make_shared<PackTensor>(std::move(pack))) {
  packers.push_back(pack_);
  update_state();
}

// Guards need not end in order: a generator may leave a `with` block open.
SavedTensorHooks::~SavedTensorHooks() {
  std::erase(packers, pack_);
  update_state();
}

bool user_packs_saved_values() {
  return thread_state.packs_saved_values && packers.back()->target<HiddenPacker>() == nullptr;
}

UnpackTensor run_pack_hook(const Tensor& x) {
  note_effect("it packed a saved tensor");
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the next line grows the list.
  const Packer pack = packers.back();
  const SavedTensorHooks none(nullptr);
  const NoGrad no_grad;
  const Tensor alias = make_alias(x);
  if (logical_alias(x).is_contiguous()) start_alias_group(alias);
  UnpackTensor unpack = (*pack)(alias);
  check(static_cast<bool>(unpack), {}, "the pack hook returned an empty function");
  return unpack;
}

}  // namespace oarlock
