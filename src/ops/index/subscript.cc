// x[...]. Integers, slices and new axes make a view; index tensors then pick from it, by NumPy's
// rules.
#include <algorithm>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/scatter.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/index/gather.h"
#include "ops/shape/slicing.h"
#include "ops/tensor/in_place.h"

namespace oarlock {
namespace {

using Kind = Index::Kind;
constexpr std::string_view kOp = "index";

bool is_mask(const Index& index) {
  return index.kind == Kind::kTensor && index.tensor.dtype() == kBool;
}

bool masks_all_of(const Tensor& x, std::span<const Index> indices) {
  return indices.size() == 1 && is_mask(indices[0]) && indices[0].tensor.shape() == x.shape();
}

int axes_taken_by(const Index& index) {
  if (index.kind == Kind::kNewAxis || index.kind == Kind::kEllipsis) return 0;
  return is_mask(index) ? index.tensor.ndim() : 1;
}

AxisRange range_of(const Slice& slice, int64_t size) {
  check(slice.step != 0, kOp, "the step of a slice is zero");
  const bool forward = slice.step > 0;
  const int64_t lowest = forward ? 0 : -1;
  const auto bound = [&](std::optional<int64_t> given, bool at_low_end) {
    if (!given) return at_low_end ? lowest : size + lowest;
    return std::clamp(*given < 0 ? *given + size : *given, lowest, size + lowest);
  };
  const int64_t start = bound(slice.start, forward);
  const int64_t span = bound(slice.stop, !forward) - start;
  const bool is_empty = forward ? span <= 0 : span >= 0;
  return {start, is_empty ? 0 : (span - (forward ? 1 : -1)) / slice.step + 1, slice.step};
}

class Subscript {
 public:
  Subscript(const Tensor& x, std::span<const Index> entries) : x_(x) {
    int taken = 0;
    int ellipses = 0;
    for (const Index& entry : entries) {
      taken += axes_taken_by(entry);
      ellipses += entry.kind == Kind::kEllipsis ? 1 : 0;
    }
    if (taken > x.ndim())
      fail(ErrorKind::kOutOfRange, kOp, "{} indices are too many for the shape {}", taken,
           x.shape());
    if (ellipses > 1) fail(ErrorKind::kOutOfRange, kOp, "a subscript has {} ellipses", ellipses);
    for (const Index& entry : entries) add(entry, x.ndim() - taken);
  }

  // The view that the index tensors apply to; their axes are neighbours in it, from axis().
  Tensor view() const {
    Tensor view = slice_view(x_, ranges_);
    if (!new_axes_.empty()) view = unsqueeze(view, new_axes_);
    if (indices_.empty() || pick_groups_ == 1) return view;
    Dims perm = picked_axes_;
    for (int64_t axis = 0; axis < view.ndim(); ++axis) {
      if (std::find(picked_axes_.begin(), picked_axes_.end(), axis) == picked_axes_.end())
        perm.push_back(axis);
    }
    return transpose(view, perm);
  }
  const Tensors& indices() const { return indices_; }
  int64_t axis() const { return pick_groups_ == 1 ? picked_axes_[0] : 0; }

 private:
  void add(const Index& entry, int ellipsis_axes) {
    // Unlike in NumPy, integers have no say in where the picked axes go.
    if (entry.kind != Kind::kInteger) {
      const bool picks = entry.kind == Kind::kTensor;
      if (picks && !last_picked_) ++pick_groups_;
      last_picked_ = picks;
    }
    switch (entry.kind) {
      case Kind::kInteger:
        return add_integer(entry.integer);
      case Kind::kSlice:
        return keep(range_of(entry.slice, next_size()));
      case Kind::kNewAxis:
        return new_axes_.push_back(view_axis_++);
      case Kind::kEllipsis:
        for (int i = 0; i < ellipsis_axes; ++i) keep({0, next_size()});
        return;
      case Kind::kTensor:
        return is_mask(entry) ? add_mask(entry.tensor) : pick(entry.tensor);
    }
  }

  void add_integer(int64_t index) {
    const int64_t size = next_size();
    if (index < -size || index >= size) {
      fail(ErrorKind::kOutOfRange, kOp, "{} is out of range for axis {} of the shape {}", index,
           ranges_.size(), x_.shape());
    }
    ranges_.push_back({index < 0 ? index + size : index, AxisRange::kDropAxis});
  }

  void add_mask(const Tensor& mask) {
    if (mask.ndim() == 0) {  // Picks from a new axis, once or not at all.
      indices_.push_back(flatten(nonzero(flatten(mask))));
      picked_axes_.push_back(view_axis_);
      return new_axes_.push_back(view_axis_++);
    }
    if (!std::equal(mask.shape().begin(), mask.shape().end(),
                    x_.shape().begin() + ranges_.size())) {
      fail(ErrorKind::kOutOfRange, kOp,
           "a mask of shape {} does not match the shape {} from axis {}", mask.shape(), x_.shape(),
           ranges_.size());
    }
    for (const Tensor& column : unbind(nonzero(mask), 1)) pick(column);
  }

  void pick(const Tensor& index) {
    indices_.push_back(index);
    picked_axes_.push_back(view_axis_);
    keep({0, next_size()});
  }

  void keep(const AxisRange& range) {
    ranges_.push_back(range);
    ++view_axis_;
  }

  int64_t next_size() const { return x_.shape()[ranges_.size()]; }

  const Tensor& x_;
  AxisRanges ranges_;
  Dims new_axes_;
  Tensors indices_;
  Dims picked_axes_;
  int64_t view_axis_ = 0;
  int pick_groups_ = 0;  // Runs of neighbouring entries that pick.
  bool last_picked_ = false;
};

// Leading axes of length 1 may go beyond the rank of the selection.
Tensor without_leading_ones(const Tensor& value) {
  const int64_t* first = std::find_if(value.shape().begin(), value.shape().end(),
                                      [](int64_t size) { return size != 1; });
  return first == value.shape().begin() ? value
                                        : reshape_exactly(value, Shape(first, value.shape().end()));
}

}  // namespace

Tensor get_item(const Tensor& x, std::span<const Index> indices) {
  // Flat positions spare a division for each axis.
  if (masks_all_of(x, indices) && x.ndim() > 1) {
    return gather_slices(flatten(x), {flatten(nonzero(flatten(indices[0].tensor)))}, {0});
  }
  const Subscript subscript(x, indices);
  if (subscript.indices().empty()) return subscript.view();
  return gather_slices(subscript.view(), subscript.indices(), {subscript.axis()});
}

void set_item(const Tensor& x, std::span<const Index> indices, const Operand& value) {
  // One number under a mask needs no list of positions, whose length would depend on the data.
  if (masks_all_of(x, indices) && !value.is_tensor()) {
    const Tensor number = number_for(value.scalar(), x.dtype(), kOp);
    begin_recorded_write(x, number, "index_put");
    x.copy_(where(indices[0].tensor, number, x));
    return;
  }
  const Subscript subscript(x, indices);
  const Tensor values = value.is_tensor() ? without_leading_ones(value.tensor())
                                          : number_for(value.scalar(), x.dtype(), kOp);
  if (subscript.indices().empty()) {
    subscript.view().copy_(values);
  } else {
    put_slices(subscript.view(), subscript.indices(), values, {subscript.axis()});
  }
}

Tensor index_put_(const Tensor& x, const std::vector<Tensor>& indices, const Tensor& value,
                  bool accumulate) {
  check(!indices.empty(), "index_put", "the list of indices is empty");
  const std::vector<Index> entries(indices.begin(), indices.end());
  const Subscript subscript(x, entries);
  // A write through a view would copy the whole gradient several times.
  const Tensor view = subscript.view();
  put_slices(view.ndim() == x.ndim() ? x : view, subscript.indices(), without_leading_ones(value),
             {.axis = subscript.axis(), .accumulate = accumulate ? 1 : 0});
  return x;
}

}  // namespace oarlock
