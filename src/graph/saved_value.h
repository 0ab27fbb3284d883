#pragma once

#include <cstdint>
#include <string_view>

#include "oarlock/autograd/saved_tensors.h"
#include "oarlock/tensor.h"

namespace oarlock {

// Marks a pack hook that the user did not ask for, and so must not notice.
struct HiddenPacker {
  PackTensor pack;

  UnpackTensor operator()(const Tensor& x) const { return pack(x); }
};

// Whether a pack hook of the user's gets what this thread saves.
bool user_packs_saved_values();

// A value that a gradient rule reads. It has no history of its own, so it closes no cycle.
class SavedValue {
 public:
  SavedValue() = default;
  // Goes through this thread's SavedTensorHooks, if it has any.
  static SavedValue of(const Tensor& x);
  // Keeps this very handle.
  static SavedValue unpacked(Tensor x);
  static SavedValue unpacked(Tensor x, uint32_t version);

  // Undefined if nothing was saved. Fails, blaming `reader`, if the value was changed in place.
  Tensor read(std::string_view reader) const;
  bool is_packed() const { return packed_; }
  // Unchecked, and only for one that is not packed.
  const Tensor& tensor() const { return tensor_; }
  uint32_t version() const { return version_; }

 private:
  static SavedValue packed(const Tensor& x);
  Tensor unpack(std::string_view reader) const;

  // If packed, this has the value's shape and dtype, and its storage owns the way to unpack it.
  // That keeps nodes small.
  Tensor tensor_;
  uint32_t version_ = 0;
  bool packed_ = false;
};

}  // namespace oarlock
