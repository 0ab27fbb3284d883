// The records behind a Tensor handle. They are visible so that accessors inline; programs must not
// rely on anything in oarlock::detail.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "oarlock/dtype.h"
#include "oarlock/runtime.h"
#include "oarlock/small_vector.h"

namespace oarlock::detail {

struct Counted {
  std::atomic<uint32_t> references{1};

  bool unique() const { return references.load(std::memory_order_acquire) == 1; }
  void retain() { references.fetch_add(1, std::memory_order_relaxed); }
  // True when the last reference went. A sole owner skips the locked instruction.
  bool drop() { return unique() || references.fetch_sub(1, std::memory_order_acq_rel) == 1; }
};

struct Storage;
struct TensorImpl;
struct Node;
struct GradSlot;
class OpQueue;
void retain(Node* node) noexcept;
void release(Node* node) noexcept;
void retain(GradSlot* slot) noexcept;
void release(GradSlot* slot) noexcept;
void orphan(GradSlot* slot) noexcept;
inline void retain(Storage* storage) noexcept;
inline void release(Storage* storage) noexcept;
inline void retain(TensorImpl* impl) noexcept;
inline void release(TensorImpl* impl) noexcept;

// An owning intrusive pointer.
template <class T>
class Ref {
 public:
  Ref() = default;
  static Ref adopt(T* pointer) {
    Ref ref;
    ref.pointer_ = pointer;
    return ref;
  }
  static Ref share(T* pointer) {
    if (pointer) retain(pointer);
    return adopt(pointer);
  }
  Ref(const Ref& other) : pointer_(other.pointer_) {
    if (pointer_) retain(pointer_);
  }
  Ref(Ref&& other) noexcept : pointer_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Ref() {
    if (pointer_) release(pointer_);
  }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  T& operator*() const { return *pointer_; }
  explicit operator bool() const { return pointer_ != nullptr; }
  T* leak() { return std::exchange(pointer_, nullptr); }

 private:
  T* pointer_ = nullptr;
};

// A buffer. `handle` is a host address only on the CPU; elsewhere only its device understands it.
struct Storage : Counted {
  // kBorrowed stands in for `lender` while a compiled segment reads that.
  enum class Owner : uint8_t { kInline, kAllocator, kDevice, kForeign, kBorrowed };

  std::atomic<uint32_t> version{0};  // Raised by every write, through any view.
  Place place;
  Owner owner = Owner::kInline;
  bool exported = false;             // Another library can see the memory.
  std::atomic<bool> watched{false};  // A static function reads it without running its code.
  // Negative while the op that makes it is deferred: its number in the queue.
  std::atomic<int32_t> buffer{0};
  void* handle = nullptr;  // Null until a deferred op has run.
  int64_t bytes = 0;
  void (*foreign_deleter)(void* context) = nullptr;
  union {
    void* foreign_context = nullptr;
    Storage* lender;
    uint64_t serial;  // If not foreign: zero, or the number that storage_id() gave it.
  };
  std::atomic<OpQueue*> writer{nullptr};   // Whose deferred ops write it.
  std::atomic<uint32_t> last_write{0};     // Its origin, if a debugging tool noted that.
  std::atomic<uint16_t> readers{0};        // The queues that hold it as an input.
  std::atomic<bool> reinterpreted{false};  // Its views differ in dtype.
  std::atomic<uint8_t> weight_uses{0};     // See core/packed_weights.h.

  // With another library, in either direction.
  bool is_shared() const { return exported || owner == Owner::kForeign; }
};

struct TensorImpl : Counted {
  DType dtype = kFloat32;
  Place place;
  bool contiguous = true;
  bool requires_grad = false;
  bool weak = false;  // Made from a Scalar: yields to the other operand in type promotion.
  // `storage` holds some rows and their indices, not elements.
  bool row_sparse = false;
  // Programs see other strides than these; see dispatch/logical_layout.h.
  std::atomic<bool> has_logical_layout{false};
  bool detached = false;  // User code got it without history; see autograd/dependence.h.
  uint32_t slot = 0;      // Which output of `node` this is.
  int64_t numel = 1;
  int64_t offset = 0;  // In elements, as are the strides.
  Ref<Storage> storage;
  Ref<Node> node;
  Ref<GradSlot> grad_slot;     // Leaves only.
  Ref<TensorImpl> base;        // For a view: the tensor whose history a write through it changes.
  uint64_t base_sequence = 0;  // The base's node when `node` was made; another means it is stale.
  Dims shape;
  Dims strides;
};

void destroy(Storage* storage) noexcept;
void destroy(TensorImpl* impl) noexcept;
void leave_alias_group(TensorImpl& impl) noexcept;

inline void retain(Storage* storage) noexcept { storage->retain(); }
inline void release(Storage* storage) noexcept {
  if (storage->drop()) destroy(storage);
}
inline void retain(TensorImpl* impl) noexcept { impl->retain(); }
inline void release(TensorImpl* impl) noexcept {
  if (impl->drop()) destroy(impl);
}

}  // namespace oarlock::detail
