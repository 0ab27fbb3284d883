#include "ops/elementwise/infer.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/shape/broadcast.h"

namespace oarlock {
namespace {

DType as_floating(DType dtype) { return is_inexact(dtype) ? dtype : kFloat32; }

// `result` maps the promoted dtype to the output's.
template <class ResultDType>
void infer_pair(OpCall& call, const ResultDType& result) {
  const Tensor& x = call.in(call.inputs.size() - 2);
  const Tensor& y = call.in(call.inputs.size() - 1);
  const DType dtype = x.dtype() == y.dtype() ? x.dtype() : promoted_dtype(x, y);
  // A 0-d int64 does not widen the result's dtype, but its value must not be truncated.
  const bool needs_int64 = is_integer(dtype) && (x.dtype() == kInt64 || y.dtype() == kInt64);
  call.set_kernel_dtype(needs_int64 ? kInt64 : dtype);
  add_elementwise_output(call, result(dtype));
}

// If all dense operands of the result's shape have one order of axes in memory, and that order is
// not row-major, returns one of them.
const Tensor* common_transposition(const OpCall& call, const Shape& shape) {
  const Tensor* model = nullptr;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.in(i);
    if (x.shape() != shape) continue;
    if (x.is_contiguous()) return nullptr;
    if (!is_dense(shape, x.strides())) continue;
    if (model != nullptr && !same_strides(shape, x.strides(), model->strides())) return nullptr;
    model = &x;
  }
  return model;
}

[[gnu::noinline]] void add_general_output(OpCall& call, DType dtype) {
  Shape shape = call.in(0).shape();
  for (int i = 1; i < call.inputs.size(); ++i) shape = broadcast_shapes(shape, call.in(i).shape());
  if (const Tensor* model = common_transposition(call, shape)) {
    return call.add_output(shape, model->strides(), dtype);
  }
  add_copied_output(call, shape, dtype);
}

}  // namespace

void add_copied_output(OpCall& call, const Shape& shape, DType dtype) {
  for (int i = 0; i < call.inputs.size() && (shape.size() == 4 || shape.size() == 5); ++i) {
    const Tensor& x = call.in(i);
    if (!x.is_contiguous() && x.shape() == shape && is_channels_last(x)) {
      return call.add_output(shape, channels_last_strides(shape), dtype);
    }
  }
  call.add_output(shape, dtype);
}

void add_elementwise_output(OpCall& call, DType dtype) {
  const Tensor* model = &call.in(0);
  bool are_alike = model->is_contiguous();
  for (int i = 1; i < call.inputs.size() && are_alike; ++i) {
    const Tensor& x = call.in(i);
    if (model->ndim() == 0) model = &x;
    are_alike = x.is_contiguous() && (x.ndim() == 0 || x.shape() == model->shape());
  }
  if (are_alike) [[likely]] {
    return call.add_output(make_meta_like(*model, dtype));
  }
  add_general_output(call, dtype);
}

void infer_unary(OpCall& call) { add_elementwise_output(call, call.in(0).dtype()); }

void infer_floating_unary(OpCall& call) {
  add_elementwise_output(call, as_floating(call.in(0).dtype()));
}

void infer_promoted(OpCall& call) {
  infer_pair(call, [](DType dtype) { return dtype; });
}

void infer_floating_promoted(OpCall& call) {
  add_elementwise_output(call, as_floating(promoted_dtype(call.in(0), call.in(1))));
}

void infer_comparison(OpCall& call) {
  infer_pair(call, [](DType /*dtype*/) { return kBool; });
}

void infer_real_result(OpCall& call) {
  call.set_kernel_dtype(call.in(0).dtype());
  add_elementwise_output(call, real_dtype(call.dtype));
}

void zero_rule(Vjp& c) {
  const Tensor& g = c.g();
  for (int i = 0; i < c.input_count(); ++i) {
    if (c.needs(i)) c.set(i, expand(zeros({}, g.dtype()).to(g.place()), g.shape()));
  }
}

}  // namespace oarlock
