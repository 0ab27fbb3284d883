#include "dispatch/observed_op.h"

#include "lazy/op_queue.h"

namespace oarlock {

ObservedOp::ObservedOp(OpCall& call) : call_(call) {
  if (is_on(kOpByOp)) {
    graph_break(kToolIsOn);
    at_once_.emplace();
  }
  call.origin = current_origin();
  if (timeline_records_shapes()) shapes_ = describe_operands(call);
  whole_.emplace(Event::Kind::kOp, call.op.name, call.origin).detail = shapes_;
  inference_.emplace(Event::Kind::kInference, call.op.name);
}

void ObservedOp::end_inference() {
  inference_.reset();
  if (at_once_) debug_observer().see_op(call_);
}

void ObservedOp::run_kernel(bool overwrites, Work kernel) {
  if (thread_state.lazy != nullptr) return kernel();  // It only defers the op.
  const auto timed = [&] {
    const Span span(Event::Kind::kKernel, call_.op.name);
    kernel();
  };
  if (at_once_) {
    debug_observer().run_kernel(call_, overwrites, timed);
  } else {
    timed();
  }
  if (overwrites || !whole_) return;
  for (const Tensor& result : call_.outputs) {
    if (result.defined()) whole_->event.bytes += result.impl().storage->bytes;
  }
}

void ObservedOp::record(const OpCall& call) {
  const Span span(Event::Kind::kNodeCreation, call.op.name);
  show_node(record_node(call), call.origin);
}

std::string describe_operands(const OpCall& call) {
  std::string text;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.in(i);
    if (i > 0) text += ", ";
    text += x.defined() ? fmt::format("{}{}", x.dtype(), x.shape()) : "none";
  }
  return text;
}

}  // namespace oarlock
