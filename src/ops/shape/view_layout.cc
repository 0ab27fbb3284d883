#include "ops/shape/view_layout.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/shape/strided.h"

namespace oarlock {
namespace {

// A copy of `x`, laid out as the base is, so that the view's geometry applies to it.
Tensor lay_out(const Tensor& x, const ViewLayout& layout) {
  return make_alias(empty_on(x.place(), {layout.length()}, x.dtype()), layout.base).copy_(x);
}

// A gradient may be wider than its tensor, and then keeps its dtype.
DType view_dtype_over(DType dtype, const ViewLayout& layout) {
  return is_complex(dtype) == is_complex(layout.view_dtype) ? dtype : layout.view_dtype;
}

Tensors copy_from_view(Inputs inputs, Attrs attrs) {
  const Tensor& x = inputs[0];
  const ViewLayout layout = ViewLayout::decode(attrs);
  const DType dtype = view_dtype_over(x.dtype(), layout);
  const bool is_laid_out =
      dtype == x.dtype() && same_strides(x.shape(), x.strides(), layout.base.strides);
  const Tensor source = is_laid_out ? x : lay_out(x, layout);
  Geometry view = layout.view;
  view.offset += source.impl().offset - layout.base.offset;
  return {clone(make_alias(source, view, dtype))};
}

Tensors copy_with_view(Inputs inputs, Attrs attrs) {
  const ViewLayout layout = ViewLayout::decode(attrs);
  const Tensor result = lay_out(inputs[0], layout);
  make_alias(result, layout.view, view_dtype_over(result.dtype(), layout)).copy_(inputs[1]);
  return {result};
}

}  // namespace

ViewLayout ViewLayout::of(const TensorImpl& view, const TensorImpl& base) {
  const int64_t base_item = item_size(base.dtype);
  const int64_t view_item = item_size(view.dtype);
  int64_t byte_offset = (base.offset + extent_of(base.shape, base.strides).begin) * base_item;
  byte_offset -= byte_offset % view_item;
  return {{base.shape, base.strides, base.offset - byte_offset / base_item},
          {view.shape, view.strides, view.offset - byte_offset / view_item},
          view.dtype};
}

ViewLayout ViewLayout::decode(const Attrs& cells) {
  int next = 0;
  const auto read = [&] {
    const int rank = static_cast<int>(cells[next]);
    const int at = std::exchange(next, next + 2 + 2 * rank);
    return Geometry{cells.dims(at + 2, rank), cells.dims(at + 2 + rank, rank), cells[at + 1]};
  };
  return {read(), read(), static_cast<DType>(cells[cells.size() - 1])};
}

Dims ViewLayout::encode() const {
  Dims cells;
  for (const Geometry* geometry : {&base, &view}) {
    cells.push_back(geometry->shape.size());
    cells.push_back(geometry->offset);
    cells.append(geometry->shape.begin(), geometry->shape.end());
    cells.append(geometry->strides.begin(), geometry->strides.end());
  }
  cells.push_back(static_cast<int64_t>(view_dtype));
  return cells;
}

ViewLayout ViewLayout::stacked(int64_t count, DType base_dtype) const {
  const int64_t base_item = item_size(base_dtype);
  const int64_t view_item = item_size(view_dtype_over(base_dtype, *this));
  const int64_t bytes = ceil_div(length() * base_item, view_item) * view_item;
  ViewLayout all = *this;
  all.base.shape.insert_at(0, count);
  all.base.strides.insert_at(0, bytes / base_item);
  all.view.shape.insert_at(0, count);
  all.view.strides.insert_at(0, bytes / view_item);
  return all;
}

const OpDef kReadView{
    .name = "read_view",
    .compose = copy_from_view,
    .linear_in = {input(0)},
    .amp = {AmpClass::kNever},
    .vjp =
        [](Vjp& c) {
          ViewLayout layout = ViewLayout::decode(c.attrs);
          for (int axis = 0; axis < layout.view.shape.size(); ++axis) {
            int64_t& size = layout.view.shape[axis];
            if (layout.view.strides[axis] == 0 && size > 1) size = 1;
          }
          const Tensor g = sum_to(c.g(), layout.view.shape);
          if (layout.view_dtype == c.dtype(0) &&
              may_overlap_itself(g.shape(), layout.view.strides)) {
            c.set(0, view_of_vector(add_into_vector(g, layout.view, layout.length()), layout.base));
          } else {
            c.set(0, write_view(zeros(c.shape(0), c.dtype(0)), g, layout));
          }
        },
};

const OpDef kWriteView{
    .name = "write_view",
    .compose = copy_with_view,
    .linear_in = {input(0) | input(1)},
    .amp = {AmpClass::kNever},
    .vjp =
        [](Vjp& c) {
          const ViewLayout layout = ViewLayout::decode(c.attrs);
          if (c.needs(0)) c.set(0, write_view(c.g(), number_for(0, c.g().dtype(), {}), layout));
          if (c.needs(1)) c.set(1, read_view(c.g(), layout));
        },
};

Tensor read_view(const Tensor& x, const ViewLayout& layout) {
  return apply_composed(kReadView, {x}, layout.encode())[0];
}

Tensor write_view(const Tensor& x, const Tensor& value, const ViewLayout& layout) {
  return apply_composed(kWriteView, {x, value}, layout.encode())[0];
}

}  // namespace oarlock
