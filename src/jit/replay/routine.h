// A segment with its inputs bound, which can run again without the code that queued it.
#pragma once

#include "jit/compile/compiled_segment.h"
#include "lazy/op_queue.h"

namespace oarlock::jit {

struct Routine {
  Routine() = default;
  // Call it while the segment is being flushed.
  Routine(const Segment& segment, bool device_graph);

  // The inputs for which `is_constant` holds never change.
  void compile(const std::vector<bool>& is_constant);

  Cells key;
  bool device_graph = false;
  std::vector<Binding> inputs;    // The caller fills in those that are empty.
  std::vector<int> result_ports;  // For each buffer that the ops made; -1 if it is no result.
  std::shared_ptr<const CompiledSegment> compiled;
};

// One run of a routine.
struct Frame {
  explicit Frame(const Routine& routine) : routine(routine), inputs(routine.inputs) {}

  void run();
  // `buffer` is the queue's number (OpQueue::Location).
  Binding at(int buffer) const {
    return buffer >= 0 ? inputs[buffer] : Binding{results[routine.result_ports[~buffer]]};
  }
  Tensor tensor(const Value& value) const {
    return value.defined() ? make_tensor(value, at(value.buffer)) : Tensor();
  }

  const Routine& routine;
  std::vector<Binding> inputs;
  std::vector<Ref<Storage>> results;
};

// Encodes `x` as a Value of the queue's current segment, and returns its buffer.
int put_located(Cells& cells, const Tensor& x, OpQueue& queue);
// The same, with `bindings` as the buffers. A storage that is not among them is appended.
void put_bound(Cells& cells, const Tensor& x, std::vector<Binding>& bindings);

}  // namespace oarlock::jit
