#pragma once

#include <cstdint>
#include <string_view>

#include "core/tensor_impl.h"
#include "oarlock/autograd/saved_tensors.h"

namespace oarlock {

// A number that no other storage will ever have. For foreign memory it is the storage's address,
// which is unique only while the storage lives.
uint64_t storage_id(Storage& storage);

// A value that a gradient rule reads. It has no history of its own, so it closes no cycle.
class SavedValue {
 public:
  SavedValue() = default;
  // Goes through this thread's SavedTensorHooks, if it has any.
  static SavedValue of(const Tensor& x);
  // Keeps the handle `x` itself, and calls no hook.
  static SavedValue unpacked(Tensor x);
  static SavedValue unpacked(Tensor x, uint32_t version);

  // Undefined if nothing was saved. Fails, blaming `reader`, if the value was changed in place.
  Tensor read(std::string_view reader) const;
  bool is_packed() const { return packed_; }
  // The value, without the check of its version. Only if it is not packed.
  const Tensor& tensor() const { return tensor_; }
  uint32_t version() const { return version_; }

 private:
  static SavedValue packed(const Tensor& x);
  Tensor unpack(std::string_view reader) const;

  // If packed, this has only the value's shape and dtype. To keep nodes small, its storage then
  // owns
  // the unpack function, and its offset is the storage_id() of the value.
  Tensor tensor_;
  uint32_t version_ = 0;
  bool packed_ = false;
};

}  // namespace oarlock
