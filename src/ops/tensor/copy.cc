// Copies: casts, clones, moves between places, and the write that all other writes build on.
#include "oarlock/ops/elementwise/copy.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops/elementwise/cast.h"
#include "op/attrs/copy.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/shape/views.h"
#include "ops/tensor/in_place.h"

namespace oarlock {
namespace {

void infer_copy(OpCall& call) {
  const auto& attrs = call.attrs.as<CopyAttrs>();
  const auto dtype = static_cast<DType>(attrs.dtype);
  if (attrs.place != CopyAttrs::kSamePlace) call.place = {static_cast<uint8_t>(attrs.place)};
  if (attrs.row_major != 0) return call.add_output(call.in(0).shape(), dtype);
  const Tensor& x = call.in(0);
  if (!x.is_contiguous()) return add_copied_output(call, x.shape(), dtype);
  add_elementwise_output(call, dtype);
}

const OpDef kCopy{
    .name = "copy",
    .kind = OpKind::kElementwise,
    .infer = infer_copy,
    .linear_in = {input(0)},
    .amp = {AmpClass::kNever},
    .tags = kTakesRowSparse | kOnlyConverts,
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

CopyAttrs as_dtype(DType dtype) { return {static_cast<int64_t>(dtype)}; }

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"cast", +[](const Tensor& x, DType dtype) { return apply(kCopy, {x}, as_dtype(dtype)); },
         "x|input, dtype", kFunction | kMethod, "A copy of x in the given dtype."},
        {"fill_", +[](const Tensor& x, const Scalar& value) { return x.copy_(value); },
         "x|input, value: no_grad", kMethod, "Sets every element to `value`."},
        {"zero_", +[](const Tensor& x) { return x.copy_(0); }, "x|input", kMethod,
         "Sets every element to zero."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"clone", &clone, "x|input, name=None", kFunction | kMethod,
         "A copy that gradients flow through."},
    },
};

const Exports kOtherExports{
    {"astype", &cast, "self, dtype", kMethod,
     "This tensor in another dtype; itself if it has that one."},
    {"set_value", +[](const Tensor& x, const Tensor& value) { x.set_value(value); }, "x, value",
     kInternal, "Overwrites the values, outside the graph."},
    {"contiguous",
     +[](const Tensor& x) { return logical_alias(x).is_contiguous() ? x : row_major_copy(x); },
     "self", kInternal, "This tensor if it is logically row-major, else a copy that is."},
    {"cpu", +[](const Tensor& x) { return x.to(Place{}); }, "self", kMethod,
     "This tensor on the CPU."},
    {"detach", +[](const Tensor& x) { return x.detach(); }, "self", kMethod,
     "The same memory, outside the graph."},
    {"copy_",
     +[](const Tensor& x, const Operand& other, bool /*blocking*/) { return assign(x, other); },
     "self, other, blocking=True", kInternal,
     "Overwrites the values with those of `other`, which gets their gradient."},
};

}  // namespace

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : apply(kCopy, {x}, as_dtype(dtype));
}

Tensor cast_with_values(const Tensor& x, const Tensor& values) {
  Tensor result = make_alias(values);
  attach_rule(kCopy, {x}, as_dtype(values.dtype()), result);
  return result;
}

Tensor clone(const Tensor& x) { return apply(kCopy, {x}, as_dtype(x.dtype())); }

Tensor row_major_copy(const Tensor& x) {
  return apply(kCopy, {x}, CopyAttrs{static_cast<int64_t>(x.dtype()), 1});
}

Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : row_major_copy(x); }

Tensor Tensor::to(Place target) const {
  if (place() == target) return *this;
  return apply(kCopy, {*this}, CopyAttrs{static_cast<int64_t>(dtype()), 0, target.id});
}

const Tensor& Tensor::copy_(const Operand& source) const {
  const Tensor value =
      source.is_tensor() ? source.tensor() : number_for(source.scalar(), dtype(), "copy_");
  const bool recorded = begin_recorded_write(*this, value, "copy_");
  apply_into(kCopy, *this, {value}, as_dtype(dtype()));
  if (recorded) take_history(*this, value);
  return *this;
}

void Tensor::set_value(const Tensor& value) const {
  check(value.shape() == shape() && value.dtype() == dtype(), "set_value",
        "a {} tensor of shape {} cannot take a {} value of shape {}", dtype(), shape(),
        value.dtype(), value.shape());
  const NoGrad no_grad;
  copy_(is_transformed() ? value.detach() : value);
}

}  // namespace oarlock
