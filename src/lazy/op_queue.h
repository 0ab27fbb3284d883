// Deferred execution. While a thread records, apply() infers each op, gives its results storages
// that have no values yet, and writes the op on a tape. Whoever needs such a value, on any thread,
// first makes the recorder flush.
#pragma once

#include <mutex>

#include "core/pointer_index.h"
#include "lazy/cells.h"
#include "lazy/context.h"

namespace oarlock {

// The ops between two flushes. Equal tapes are the same program.
struct Segment {
  Cells key;
  std::vector<Binding> inputs;
  std::vector<Ref<Storage>> results;  // What the ops made and someone still holds.
  int op_count = 0;
};

// Input i is buffer i, and the recorder's buffer ~k is buffer (inputs + k).
KernelGraph decode_segment(const Cells& key);

namespace detail {

class OpQueue {
 public:
  // Makes this thread record until it is destroyed. Ops that were not flushed by then are lost.
  class Scope {
   public:
    explicit Scope(LazyContext& lazy);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    OpQueue& queue_;
  };

  // False if the call must run at once, which it then can.
  bool defer(OpCall& call, bool overwrites);
  void flush(std::string_view reason);

  // A buffer of the current segment: i for input i, and ~k for the kth that the ops made.
  struct Location {
    int buffer;
    int64_t byte_offset;
  };
  // Makes `storage` an input, from `byte_offset` on, unless it is known.
  Location locate(const Ref<Storage>& storage, int64_t byte_offset);
  int input_count();

  static constexpr std::string_view kOtherThread = "another thread used one of its tensors";
  // Flushes the recorders with ops that write `storage`, and with `for_writing` those that read it.
  static void wait_for(Storage& storage, bool for_writing);

 private:
  struct Pool;
  class Lock;

  Location locate_locked(const Ref<Storage>& storage, int64_t byte_offset);
  Location add_input(const Ref<Storage>& storage, int64_t byte_offset);
  void append(OpCall& call, bool overwrites, bool may_fail);
  void append(const Tensor& x, bool is_written);
  bool holds_much_data();
  void flush_locked(std::string_view reason);
  void finish_key();
  // Using a result whose op never ran is an error.
  void abandon();
  void clear();

  std::mutex mutex_;
  LazyContext* lazy_ = nullptr;
  Segment segment_;
  std::vector<Ref<Storage>> made_;
  PointerIndex input_numbers_;
  int64_t new_input_bytes_ = 0;  // Since holds_much_data() last looked.
  OpQueue* next_ = nullptr;  // Recorders are never freed, since other threads may point to them.
  std::atomic<bool> taken_ = true;
};

}  // namespace detail

using detail::OpQueue;

// Whether the op that makes `x` never ran, since an earlier one failed.
bool is_lost(const Tensor& x);

inline void wait_to_read(const Tensor& x) {
  Storage& storage = *x.impl().storage;
  if (storage.writer.load(std::memory_order_acquire) != nullptr) [[unlikely]] {
    OpQueue::wait_for(storage, false);
  }
}

inline void wait_to_write(const Tensor& x) {
  Storage& storage = *x.impl().storage;
  if (storage.writer.load(std::memory_order_acquire) != nullptr || storage.readers != 0)
      [[unlikely]] {
    OpQueue::wait_for(storage, true);
  }
}

// Ends the current segment, if this thread records, because it is about to do `what`.
inline void graph_break(std::string_view what) {
  if (LazyContext* lazy = thread_state.lazy) [[unlikely]] {
    lazy->queue->flush(what);
  }
}

}  // namespace oarlock
