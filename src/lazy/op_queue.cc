#include "lazy/op_queue.h"

#include <pthread.h>

#include "core/interpreter.h"
#include "core/row_block.h"
#include "core/upcalls.h"
#include "op/kernel.h"

namespace oarlock {
namespace {

std::atomic<uint64_t> epoch = 0;

// A sentinel: the writer of storages that will never get their values. Never dereferenced.
OpQueue* nobody() { return reinterpret_cast<OpQueue*>(&epoch); }

// Another: the writer of storages that stand for a whole batch.
char batch_sentinel;
OpQueue* batch_writer() { return reinterpret_cast<OpQueue*>(&batch_sentinel); }

void mark_lost(Storage& storage) {
  storage.buffer = 0;
  storage.writer = nobody();
}

template <class Visit>
void for_each_operand(const OpCall& call, bool overwrites, const Visit& visit) {
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined()) visit(call.in(i), i < kFirstOutputBit && has_axis(call.op.writes, i));
  }
  if (overwrites) visit(call.out(), true);
}

// Runs the kernel's value checks now if their inputs are computed, so that an error comes from the
// op's own line. Returns whether the kernel can fail.
bool check_ahead(const OpCall& call) {
  if (call.op.kind == OpKind::kAllocation) return false;
  if (call.op.kind == OpKind::kCollective) return true;
  const KernelList& list = kernels_of(call.op);
  if (!list.checks_values && call.place.is_cpu() &&
      list.unconditional[static_cast<int>(call.dtype)] != nullptr) {
    return false;
  }
  const Kernel& kernel = find_kernel(call);
  // A device checks values in its kernels, and reports at the next read.
  if (kernel.check_values == nullptr) return !kernel.place.is_cpu() && list.checks_values;
  bool are_there = true;
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (!call.in(i).defined() || !has_axis(kernel.checked, std::min(i, kFirstOutputBit - 1)))
      continue;
    are_there &= call.in(i).place().is_cpu() && call.in(i).impl().storage->writer == nullptr;
  }
  if (are_there) check_values(kernel, call);
  return true;
}

}  // namespace

void mark_as_stand_in(Storage& storage) { storage.writer = batch_writer(); }
bool is_stand_in(const Tensor& x) { return x.impl().storage->writer == batch_writer(); }

bool is_lost(const Tensor& x) {
  if (x.is_selected_rows()) return is_lost(row_block(x).rows) || is_lost(row_block(x).values);
  return x.impl().storage->writer == nobody();
}

uint64_t trace_epoch() { return epoch.load(std::memory_order_relaxed); }
void advance_trace_epoch() { epoch.fetch_add(1, std::memory_order_relaxed); }

// The mutex's holder may be waiting for the GIL, so a thread that blocks here releases the GIL.
class OpQueue::Lock {
 public:
  explicit Lock(OpQueue& queue) : lock_(queue.mutex_, std::try_to_lock) {
    if (lock_.owns_lock()) return;
    const LongKernelScope scope;
    lock_.lock();
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

struct OpQueue::Pool {
  static inline constinit std::atomic<OpQueue*> first = nullptr;

  static OpQueue& take() {
    for (OpQueue* queue = first; queue != nullptr; queue = queue->next_) {
      if (!queue->taken_ && !queue->taken_.exchange(true)) return *queue;
    }
    auto* queue = new OpQueue;
    queue->next_ = first;
    while (!first.compare_exchange_weak(queue->next_, queue)) {
    }
    return *queue;
  }

  // After fork(), the other queues' threads are gone, perhaps in the middle of a flush.
  static void open_in_child() {
    for (OpQueue* queue = first; queue != nullptr; queue = queue->next_) {
      if (queue->mutex_.try_lock()) {
        queue->mutex_.unlock();
      } else {
        new (&queue->mutex_) std::mutex;
        queue->lazy_ = nullptr;
      }
    }
  }
  static inline const int kGuardsForks = pthread_atfork(nullptr, nullptr, open_in_child);
};

OpQueue::Scope::Scope(LazyContext& lazy) : queue_(Pool::take()) {
  const Lock lock(queue_);
  queue_.lazy_ = &lazy;
  lazy.queue = &queue_;
  thread_state.lazy = &lazy;
}

OpQueue::Scope::~Scope() {
  thread_state.lazy = nullptr;
  {
    const Lock lock(queue_);
    queue_.abandon();
    queue_.lazy_ = nullptr;
  }
  queue_.taken_ = false;
}

void OpQueue::wait_for(Storage& storage, bool for_writing) {
  // Another thread may rebind the tensor, and free the storage, while this one waits.
  const Ref<Storage> held = Ref<Storage>::share(&storage);
  while (OpQueue* writer = storage.writer.load(std::memory_order_acquire)) {
    if (writer == nobody()) {
      fail(ErrorKind::kPreconditionNotMet, {},
           "a tensor has no values: the static function that made it failed at an earlier op");
    }
    if (writer == batch_writer()) {
      fail(ErrorKind::kPreconditionNotMet, {},
           "a tensor that vmap batched has no values outside its function, or on another thread; "
           "return it from the function");
    }
    const Lock lock(*writer);
    if (storage.writer == writer) writer->flush_locked(kOtherThread);
  }
  if (!for_writing || storage.readers == 0) return;
  const LazyContext* own = thread_state.lazy;
  for (OpQueue* reader = Pool::first; reader != nullptr; reader = reader->next_) {
    if (own != nullptr && own->queue == reader) continue;
    const Lock lock(*reader);
    if (reader->input_numbers_.find(&storage) >= 0) reader->flush_locked(kOtherThread);
  }
}

bool OpQueue::defer(OpCall& call, bool overwrites) {
  bool any_shared = false;
  for_each_operand(call, overwrites, [&](const Tensor& x, bool is_written) {
    Storage& storage = *x.impl().storage;
    any_shared |= x.impl().storage->is_shared();
    const OpQueue* writer = storage.writer.load(std::memory_order_acquire);
    if (writer == this || (writer == nullptr && !is_written)) return;
    // This queue's own read does not count, or each optimizer step would lock every other queue.
    if (writer == nullptr && storage.readers == 1) {
      const Lock lock(*this);
      if (input_numbers_.find(&storage) >= 0) return;
    }
    wait_for(storage, is_written);
  });
  if (any_shared) {
    flush("it used memory that another library shares");
    return false;
  }
  const bool may_fail = check_ahead(call);
  lazy_->note_op();
  {
    const Lock lock(*this);
    const size_t length = segment_.key.size();
    try {
      append(call, overwrites, may_fail);
    } catch (...) {
      segment_.key.resize(length);
      throw;
    }
    if (!holds_much_data()) return true;
  }
  flush("it loaded much data, which eager code would have freed by now");
  return true;
}

// The queue keeps its inputs alive, so a loop over batches would otherwise retain them all.
bool OpQueue::holds_much_data() {
  constexpr int64_t kMostBytes = 32 << 20;
  if (new_input_bytes_ < kMostBytes) return false;
  new_input_bytes_ = 0;
  int64_t bytes = 0;
  for (const Binding& input : segment_.inputs) {
    if (input.storage->unique()) bytes += input.storage->bytes;
  }
  return bytes >= kMostBytes;
}

void OpQueue::append(OpCall& call, bool overwrites, bool may_fail) {
  Cells& key = segment_.key;
  put(key, &call.op);
  key.push_back((int64_t{call.inputs.size()} << 32) + (call.place.id << 16) +
                (static_cast<int>(call.dtype) << 8) + (may_fail ? 2 : 0) + (overwrites ? 1 : 0));
  key.push_back((int64_t{call.origin} << 32) + call.outputs.size());
  put(key, call.attrs);
  for (int i = 0; i < call.inputs.size(); ++i) {
    append(call.in(i), i < kFirstOutputBit && has_axis(call.op.writes, i));
  }
  for (const Tensor& result : call.outputs) {
    if (result.defined() && !overwrites) {
      allocate_later(result, call.place);
      Storage& storage = *made_.emplace_back(result.impl().storage);
      storage.buffer.store(~static_cast<int>(made_.size() - 1), std::memory_order_relaxed);
      storage.writer.store(this, std::memory_order_relaxed);
    }
    append(result, overwrites);
  }
  ++segment_.op_count;
}

[[gnu::always_inline]] inline void OpQueue::append(const Tensor& x, bool is_written) {
  if (!x.defined()) return put_absent_value(segment_.key);
  const TensorImpl& impl = x.impl();
  const Location location = locate_locked(impl.storage, byte_offset_of(impl));
  put(segment_.key, impl, location.buffer, location.byte_offset);
  if (OpQueue* none = nullptr; is_written && location.buffer >= 0) {
    impl.storage->writer.compare_exchange_strong(none, this);
  }
}

OpQueue::Location OpQueue::locate(const Ref<Storage>& storage, int64_t byte_offset) {
  if (storage->writer != this) wait_for(*storage, false);
  const Lock lock(*this);
  return locate_locked(storage, byte_offset);
}

[[gnu::always_inline]] inline OpQueue::Location OpQueue::locate_locked(const Ref<Storage>& storage,
                                                                       int64_t byte_offset) {
  if (storage->buffer < 0 && storage->writer.load(std::memory_order_relaxed) == this) {
    return {storage->buffer, 0};
  }
  const int number = input_numbers_.find(storage.get());
  return number >= 0 ? Location{number, segment_.inputs[number].byte_offset}
                     : add_input(storage, byte_offset);
}

OpQueue::Location OpQueue::add_input(const Ref<Storage>& storage, int64_t byte_offset) {
  int& number = input_numbers_[storage.get()];
  segment_.inputs.push_back({storage, byte_offset});
  number = static_cast<int>(segment_.inputs.size()) - 1;
  ++storage->readers;
  new_input_bytes_ += storage->bytes;
  return {number, byte_offset};
}

int OpQueue::input_count() {
  const Lock lock(*this);
  return static_cast<int>(segment_.inputs.size());
}

void OpQueue::flush(std::string_view reason) {
  if (!reason.empty()) lazy_->note_break(reason);
  const Lock lock(*this);
  flush_locked(reason);
}

void OpQueue::flush_locked(std::string_view reason) {
  try {
    // In a forked child, the queue's thread may be gone.
    if (lazy_ == nullptr) return abandon();
    finish_key();
    lazy_->run(segment_, reason);
  } catch (...) {
    abandon();
    throw;
  }
  clear();
}

void OpQueue::abandon() {
  for (const std::vector<Ref<Storage>>* storages : {&made_, &segment_.results}) {
    for (const Ref<Storage>& storage : *storages) {
      if (storage && storage->writer == this) mark_lost(*storage);
    }
  }
  clear();
}

// The key ends with the buffers: the inputs' places, then each new buffer's size and whether it is
// live, that is, still referenced from outside the queue.
void OpQueue::finish_key() {
  Cells& key = segment_.key;
  key.push_back(0);
  key.push_back(static_cast<int64_t>(segment_.inputs.size()));
  for (const Binding& input : segment_.inputs) key.push_back(input.storage->place.id);
  for (Ref<Storage>& storage : made_) {
    const bool is_result = !storage->unique();
    key.push_back(storage->bytes);
    key.push_back(storage->place.id * 2 + (is_result ? 1 : 0));
    if (is_result) segment_.results.push_back(std::move(storage));
    storage = {};
  }
}

void OpQueue::clear() {
  const auto disown = [&](Storage& storage) {
    OpQueue* self = this;
    storage.writer.compare_exchange_strong(self, nullptr);
  };
  for (const Ref<Storage>& storage : segment_.results) {
    storage->buffer.store(0, std::memory_order_relaxed);
    disown(*storage);
  }
  for (const Binding& input : segment_.inputs) {
    if (!input.storage) continue;
    if (input.storage->writer == this) disown(*input.storage);
    --input.storage->readers;
  }
  segment_.key.clear();
  segment_.inputs.clear();
  segment_.results.clear();
  segment_.op_count = 0;
  made_.clear();
  input_numbers_.clear();
  new_input_bytes_ = 0;
}

KernelGraph decode_segment(const Cells& key) {
  KernelGraph graph;
  CellReader reader(key);
  while (const OpDef* op = reader.op()) {
    Instruction& instruction = graph.instructions.emplace_back();
    const int64_t head = reader.number();
    instruction.op = op;
    instruction.place = {static_cast<uint8_t>(head >> 16)};
    instruction.dtype = static_cast<DType>(head >> 8 & 0xff);
    instruction.may_fail = (head & 2) != 0;
    instruction.overwrites = (head & 1) != 0;
    instruction.inputs.resize(head >> 32);
    const int64_t tail = reader.number();
    instruction.origin = static_cast<OriginId>(tail >> 32);
    instruction.outputs.resize(static_cast<uint32_t>(tail));
    instruction.attrs = reader.list();
    for (Value& value : instruction.inputs) value = reader.value();
    for (Value& value : instruction.outputs) value = reader.value();
  }
  const int inputs = reader.index();
  for (int i = 0; i < inputs; ++i) {
    graph.buffers.push_back({Buffer::Kind::kInput, {static_cast<uint8_t>(reader.number())}, i});
  }
  for (int results = 0; !reader.done();) {
    Buffer& buffer = graph.buffers.emplace_back();
    buffer.bytes = reader.number();
    const int64_t cell = reader.number();
    buffer.place = {static_cast<uint8_t>(cell / 2)};
    if (cell % 2 == 0) continue;
    buffer.kind = Buffer::Kind::kResult;
    buffer.port = results++;
  }
  for (Instruction& instruction : graph.instructions) {
    for (std::vector<Value>* values : {&instruction.inputs, &instruction.outputs}) {
      for (Value& value : *values) {
        if (value.defined() && value.buffer < 0) value.buffer = inputs + ~value.buffer;
      }
    }
  }
  return graph;
}

}  // namespace oarlock
