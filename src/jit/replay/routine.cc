#include "jit/replay/routine.h"

#include <algorithm>

namespace oarlock::jit {

Routine::Routine(const Segment& segment, bool device_graph)
    : key(segment.key), device_graph(device_graph), inputs(segment.inputs) {
  for (int port = 0; const Ref<Storage>& result : segment.results) {
    result_ports.resize(~result->buffer, -1);
    result_ports.push_back(port++);
  }
}

void Routine::compile(const std::vector<bool>& is_constant) {
  KernelGraph graph = decode_segment(key);
  for (size_t i = 0; i < inputs.size(); ++i) {
    Buffer& buffer = graph.buffers[i];
    if (!is_constant[i] || !buffer.place.is_cpu()) continue;
    buffer = {.kind = Buffer::Kind::kConstant,
              .byte_offset = inputs[i].byte_offset,
              .constant = inputs[i].storage};
  }
  compiled = std::make_shared<CompiledSegment>(std::move(graph), device_graph ? 1 : 0);
}

void Frame::run() {
  for (const Binding& input : inputs) {
    if (input.storage->writer != nullptr) OpQueue::wait_for(*input.storage, false);
  }
  for (const auto& [port, count] : routine.compiled->input_writes()) {
    Storage& storage = *inputs[port].storage;
    if (storage.readers != 0) OpQueue::wait_for(storage, true);
    storage.version.fetch_add(count, std::memory_order_relaxed);
  }
  results = routine.compiled->make_results();
  routine.compiled->run(inputs, results);
}

int put_located(Cells& cells, const Tensor& x, OpQueue& queue) {
  if (!x.defined()) {
    put_absent_value(cells);
    return Value::kAbsent;
  }
  const OpQueue::Location location = queue.locate(x.impl().storage, byte_offset_of(x.impl()));
  put(cells, x.impl(), location.buffer, location.byte_offset);
  return location.buffer;
}

void put_bound(Cells& cells, const Tensor& x, std::vector<Binding>& bindings) {
  if (!x.defined()) return put_absent_value(cells);
  const TensorImpl& impl = x.impl();
  const auto is_its = [&](const Binding& other) {
    return other.storage.get() == impl.storage.get();
  };
  const size_t buffer = std::ranges::find_if(bindings, is_its) - bindings.begin();
  if (buffer == bindings.size()) bindings.push_back({impl.storage, byte_offset_of(impl)});
  put(cells, impl, static_cast<int>(buffer), bindings[buffer].byte_offset);
  cells.push_back(impl.place.id);
}

}  // namespace oarlock::jit
