#include "dispatch/trace.h"

#include "core/row_block.h"
#include "dispatch/execute.h"
#include "dispatch/mode.h"

namespace oarlock {

Trace::Trace(Function function, const std::vector<Tensor>& inputs) {
  check(thread_mode.trace == nullptr, "trace", "this thread is recording a trace already");
  for (const Tensor& x : inputs) inputs_.push_back(note(x, /*capture=*/false));
  struct Stop {
    ~Stop() { thread_mode.trace = nullptr; }
  } const stop;
  thread_mode.trace = this;
  for (const Tensor& result : function(inputs)) outputs_.push_back(note(result, /*capture=*/true));
  buffer_numbers_.clear();
  alive_.clear();
}

Trace::Value Trace::note(const Tensor& x, bool capture) {
  if (!x.defined()) return {};
  check_dense(x, "trace");
  const Ref<Storage>& storage = x.impl().storage;
  const auto [entry, is_new] = buffer_numbers_.try_emplace(storage.get(), alive_.size());
  if (is_new) {
    alive_.push_back(storage);
    captured_.push_back(capture ? storage : Ref<Storage>());
  }
  return {entry->second, geometry_of(x), x.dtype(), x.place()};
}

void Trace::append(const OpCall& call, bool outputs_are_fresh) {
  Instruction instruction{&call.op, call.attrs.dims(), call.dtype, call.place, outputs_are_fresh};
  for (int i = 0; i < call.inputs.size(); ++i) instruction.inputs.push_back(note(call.in(i), true));
  for (const Tensor& x : call.outputs) instruction.outputs.push_back(note(x, !outputs_are_fresh));
  instructions_.push_back(std::move(instruction));
}

Tensor Trace::materialize(const Value& value, const Buffers& buffers) {
  if (value.buffer < 0) return {};
  Tensor x = make_meta(value.geometry, value.dtype);
  x.impl().storage = buffers[value.buffer];
  x.impl().place = value.place;
  return x;
}

void Trace::bind_inputs(const std::vector<Tensor>& inputs, Buffers& buffers) const {
  check(inputs.size() == inputs_.size(), "replay", "the trace has {} inputs, not {}",
        inputs_.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_dense(inputs[i], "replay");
    const TensorImpl& x = inputs[i].impl();
    const Value& traced = inputs_[i];
    check(x.shape == traced.geometry.shape && x.strides == traced.geometry.strides &&
              x.offset == traced.geometry.offset && x.dtype == traced.dtype &&
              x.place == traced.place,
          "replay", "input {} ({} {}) is not laid out as when it was traced ({} {})", i, x.dtype,
          x.shape, traced.dtype, traced.geometry.shape);
    for (size_t j = 0; j < i; ++j) {
      const bool shares = inputs[j].impl().storage.get() == x.storage.get();
      check(shares == (inputs_[j].buffer == traced.buffer), "replay",
            "inputs {} and {} do not share memory as they did when traced", j, i);
    }
    buffers[traced.buffer] = x.storage;
  }
}

std::vector<Tensor> Trace::replay(const std::vector<Tensor>& inputs) const {
  Buffers buffers = captured_;
  bind_inputs(inputs, buffers);
  for (const Instruction& instruction : instructions_) {
    Tensors operands;
    for (const Value& value : instruction.inputs) {
      operands.push_back(materialize(value, buffers));
      if (value.buffer >= 0 && has_axis(instruction.op->writes, operands.size() - 1)) {
        bump_version(operands.back());
      }
    }
    const TensorRefs references(operands.begin(), operands.end());
    OpCall call(*instruction.op, references, instruction.attrs);
    call.set_kernel_dtype(instruction.dtype);
    call.place = instruction.place;
    for (const Value& value : instruction.outputs) call.add_output(materialize(value, buffers));
    execute(call);
    for (int i = 0; i < call.outputs.size(); ++i) {
      if (!call.out(i).defined()) continue;
      buffers[instruction.outputs[i].buffer] = call.out(i).impl().storage;
      if (!instruction.outputs_are_fresh) bump_version(call.out(i));
    }
  }
  std::vector<Tensor> results;
  results.reserve(outputs_.size());
  for (const Value& value : outputs_) results.push_back(materialize(value, buffers));
  return results;
}

}  // namespace oarlock
