// Reading and writing a view's elements in any tensor that has the shape of its base, such as the
// base's gradient or tangent.
#pragma once

#include "ops/common.h"

namespace oarlock {

// A view and its base, each in its own elements, with offsets counted from just below the base.
// The dtypes differ if one is complex and the other its parts.
struct ViewLayout {
  static ViewLayout of(const TensorImpl& view, const TensorImpl& base);
  static ViewLayout decode(const Attrs& cells);
  Dims encode() const;

  // Of the memory that holds the base.
  int64_t length() const { return base.offset + extent_of(base.shape, base.strides).end; }
  // For `count` bases of that dtype, along a new leading axis.
  ViewLayout stacked(int64_t count, DType base_dtype) const;

  Geometry base;
  Geometry view;
  DType view_dtype;
};

extern const OpDef kReadView;
extern const OpDef kWriteView;

// A copy of the elements of `x` that the view shows.
Tensor read_view(const Tensor& x, const ViewLayout& layout);
// A copy of `x` with `value` in those elements.
Tensor write_view(const Tensor& x, const Tensor& value, const ViewLayout& layout);

}  // namespace oarlock
