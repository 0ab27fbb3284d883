// Views that read a tensor's memory as another dtype.
#include "oarlock/ops/shape/reinterpret.h"
#include "dispatch/logical_layout.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/shape/views.h"

namespace oarlock {
namespace {

// Converts the offset and strides of `view` from elements of `from` bytes to elements of `to`
// bytes. Returns false if they are not whole numbers then.
bool change_unit(Geometry& view, int64_t from, int64_t to) {
  bool is_whole = true;
  const auto convert = [&](int64_t& count, bool matters) {
    is_whole &= !matters || count * from % to == 0;
    count = count * from / to;
  };
  const bool has_elements = product(view.shape, 0, view.shape.size()) > 0;
  convert(view.offset, has_elements);
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    convert(view.strides[axis], has_elements && view.shape[axis] > 1);
  }
  return is_whole;
}

// A view of `dtype` with the axes of `view`, and then one of `length` neighbouring elements.
void add_regrouped_view(OpCall& call, Geometry view, DType dtype, std::optional<int64_t> length) {
  const Tensor& x = call.in(0);
  if (!change_unit(view, item_size(x.dtype()), item_size(dtype))) return;
  if (length) {
    view.shape.push_back(*length);
    view.strides.push_back(1);
  }
  call.outputs.push_back(make_alias(x, view, dtype));
}

// The geometry of x less its last axis, or nothing if that axis is not contiguous.
std::optional<Geometry> without_last_axis(const Tensor& x) {
  Geometry rows = geometry_of(x);
  if (x.numel() > 0 && x.shape(-1) > 1 && rows.strides.back() != 1) return std::nullopt;
  rows.shape.pop_back();
  rows.strides.pop_back();
  return rows;
}

// In the next three, the attribute is the result's dtype.
void infer_bit_cast(OpCall& call) {
  const Tensor& x = call.in(0);
  const auto dtype = static_cast<DType>(call.attrs[0]);
  if (item_size(dtype) == item_size(x.dtype())) {
    return add_regrouped_view(call, geometry_of(x), dtype, {});
  }
  const int64_t bytes = x.ndim() > 0 ? item_size(x.dtype()) * x.shape(-1) : 0;
  check(x.ndim() > 0 && bytes % item_size(dtype) == 0, "bit_cast",
        "the last axis of a {} tensor of shape {} holds no whole number of {}", x.dtype(),
        x.shape(), dtype);
  if (const auto rows = without_last_axis(x))
    add_regrouped_view(call, *rows, dtype, bytes / item_size(dtype));
}

void infer_as_complex(OpCall& call) {
  const auto dtype = static_cast<DType>(call.attrs[0]);
  if (const auto rows = without_last_axis(call.in(0))) add_regrouped_view(call, *rows, dtype, {});
}

void infer_as_real(OpCall& call) {
  add_regrouped_view(call, geometry_of(call.in(0)), static_cast<DType>(call.attrs[0]), 2);
}

const OpDef kBitCast{
    .name = "bit_cast",
    .kind = OpKind::kView,
    .infer = infer_bit_cast,
    .tags = kLeadingBatch,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kAsComplex{
    .name = "as_complex",
    .kind = OpKind::kView,
    .infer = infer_as_complex,
    .linear_in = {input(0)},
    .tags = kLeadingBatch,
    .vjp = [](Vjp& c) { c.set(0, as_real(c.g())); },
};

const OpDef kAsReal{
    .name = "as_real",
    .kind = OpKind::kView,
    .infer = infer_as_real,
    .linear_in = {input(0)},
    // A view, or a copy in its place, would refuse the engine's writes.
    .tags = kLeadingBatch,
    .vjp = [](Vjp& c) { c.set(0, clone(as_complex(c.g()))); },
};

// Memory from another library may be aligned for its own dtype only.
bool is_aligned(const Tensor& x, DType dtype) {
  const Storage& storage = *x.impl().storage;
  const int64_t alignment = item_size(dtype) / (is_complex(dtype) ? 2 : 1);
  return storage.owner != Storage::Owner::kForeign ||
         reinterpret_cast<intptr_t>(storage.handle) % alignment == 0;
}

Tensor reinterpret(const OpDef& op, const Tensor& x, DType dtype) {
  const Dims attrs = {static_cast<int64_t>(dtype)};
  Tensor view = is_aligned(x, dtype) ? view_if_possible(op, x, attrs) : Tensor();
  if (!view.defined()) {
    view = apply(op, {row_major_copy(x)}, attrs);
    view.impl().base = {};
    refuse_writes(view,
                  "this tensor is a copy, since the strides of its source allow no view of another "
                  "dtype, so a write to it would be lost; clone the source first");
  } else if (const LazyContext* lazy = thread_state.lazy; lazy != nullptr && !is_stand_in(view)) {
    // A program counts offsets from the first element that it saw, in whole elements.
    const TensorImpl& impl = view.impl();
    if (lazy->queue->locate(impl.storage, byte_offset_of(impl)).byte_offset % kWidestItem != 0) {
      graph_break("it viewed a slice of an input as another dtype");
    }
  }
  return view;
}

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"as_complex", &as_complex, "x|input, name=None", kFunction | kMethod,
         "A view of a last axis of real and imaginary parts as complex numbers."},
        {"as_real", &as_real, "x|input, name=None", kFunction | kMethod,
         "A view with the real and imaginary parts along a new last axis."},
        {"view_as_complex", &as_complex, "input", kFunction | kMethod, "As as_complex."},
        {"view_as_real", &as_real, "input", kFunction | kMethod, "As as_real."},
    },
};

const Exports kOtherExports{
    {"bit_cast", &bit_cast, "x, dtype", kInternal, "A view of the bytes as another dtype."},
};

}  // namespace

Tensor bit_cast(const Tensor& x, DType dtype) {
  if (dtype == x.dtype()) return x;
  Tensor view = reinterpret(kBitCast, x.detach(), dtype);
  view.impl().base = {};  // No gradient passes between the bits of two dtypes.
  return view;
}

Tensor as_complex(const Tensor& x) {
  check_type(x.dtype() == kFloat32 || x.dtype() == kFloat64, "as_complex",
             "the parts are float32 or float64, not {}", x.dtype());
  check(x.ndim() > 0 && x.shape(-1) == 2, "as_complex", "the shape {} does not end in 2",
        x.shape());
  return reinterpret(kAsComplex, x, x.dtype() == kFloat32 ? kComplex64 : kComplex128);
}

Tensor as_real(const Tensor& x) {
  check_type(is_complex(x.dtype()), "as_real", "needs complex numbers, not {}", x.dtype());
  return reinterpret(kAsReal, x, x.dtype() == kComplex64 ? kFloat32 : kFloat64);
}

}  // namespace oarlock
