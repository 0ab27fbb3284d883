// Deferred execution. While a static function runs, apply() infers each op, gives its results
// storages that have no memory yet, and appends the op to the thread's OpQueue. Each such storage
// points to that queue, so any thread that needs its values can flush it. A flush hands a Segment
// to the queue's LazyContext (context.h). The segment's key (cells.h) finds its compiled form, and
// on a miss is decoded to a KernelGraph (kernel_graph.h) for src/jit to compile.
#pragma once

#include <mutex>

#include "core/pointer_index.h"
#include "lazy/cells.h"
#include "lazy/context.h"

namespace oarlock {

// The ops between two flushes. Segments with equal keys share their compiled form.
struct Segment {
  Cells key;
  std::vector<Binding> inputs;
  std::vector<Ref<Storage>> results;  // The new storages that are still referenced.
  int op_count = 0;
};

// Input i becomes buffer i, and the queue's buffer ~k becomes buffer (inputs + k).
KernelGraph decode_segment(const Cells& key);

namespace detail {

class OpQueue {
 public:
  // Defers this thread's ops while it lives. Ops that were not flushed by its end are dropped.
  class Scope {
   public:
    explicit Scope(LazyContext& lazy);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    OpQueue& queue_;
  };

  // False if the caller must run the op now; its operands are then computed.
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
  // Flushes the queue that writes `storage`, and with `for_writing` also those that read it.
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
  // Drops the queued ops, and marks their results so that reading one is an error.
  void abandon();
  void clear();

  std::mutex mutex_;
  LazyContext* lazy_ = nullptr;
  Segment segment_;
  std::vector<Ref<Storage>> made_;
  PointerIndex input_numbers_;
  int64_t new_input_bytes_ = 0;  // Since holds_much_data() last looked.
  OpQueue* next_ = nullptr;      // Queues are pooled, never freed: other threads may point to them.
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

// Flushes this thread's queue, if any. `what` is the reason that explain() reports.
inline void graph_break(std::string_view what) {
  if (LazyContext* lazy = thread_state.lazy) [[unlikely]] {
    lazy->queue->flush(what);
  }
}

// Under vmap, a storage without values stands in for a batch. Reading or writing it is an error.
void mark_as_stand_in(Storage& storage);
bool is_stand_in(const Tensor& x);

}  // namespace oarlock
