// More ways to cut tensors apart and to join them: composites of slicing.
#include "oarlock/ops/shape/parts.h"

#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/shape/slicing.h"

namespace oarlock {
namespace {

std::vector<Tensor> split_either_way(const Tensor& x, const IntOrList& parts, int64_t axis) {
  return parts.is_list ? tensor_split_at(x, parts.values, axis)
                       : tensor_split(x, parts.values[0], axis);
}

template <int kAxis, int kLeastRank>
std::vector<Tensor> split_on(const Tensor& x, const IntOrList& parts) {
  check(x.ndim() >= kLeastRank, {}, "the shape {} has fewer than {} axes", x.shape(), kLeastRank);
  return split_either_way(x, parts, x.ndim() > kAxis ? kAxis : 0);
}

constexpr const char* kSplitParameters =
    "x|input, num_or_indices|indices_or_sections|indices|sections, name=None";

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"tensor_split", &split_either_way,
         "x|input, num_or_indices|indices_or_sections|indices|sections, axis|dim=0, name=None",
         kFunction | kMethod,
         "The parts of x along `axis`: copies of that many of nearly equal length, or views "
         "between the listed positions."},
        {"hsplit", &split_on<1, 1>, kSplitParameters, kFunction | kMethod,
         "tensor_split along axis 1, or of a vector."},
        {"vsplit", &split_on<0, 2>, kSplitParameters, kFunction | kMethod,
         "tensor_split along axis 0, of two axes or more."},
        {"dsplit", &split_on<2, 3>, kSplitParameters, kFunction | kMethod,
         "tensor_split along axis 2."},
        {"crop", &crop, "x, shape=None, offsets=None, name=None", kFunction,
         "A copy of the box of that shape that starts at `offsets`. A size of -1 reaches to the "
         "end."},
        {"column_stack", &column_stack, "x|tensors: arrays, name=None", kFunction,
         "Joins along axis 1, with vectors as columns."},
        {"dstack", &dstack, "x|tensors: arrays, name=None", kFunction,
         "Joins along axis 2, with vectors as [1, N, 1] and matrices as [M, N, 1]."},
        {"block_diag", &block_diag, "inputs, name=None", kFunction,
         "The matrices from corner to corner among zeros, with vectors as rows."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"split_with_sizes", &split_sections, "self, split_sizes, dim=0", kMethod,
         "Views of the parts of the listed lengths."},
    },
};

const OpDef kBlockDiag = composite("block_diag");

}  // namespace

std::vector<Tensor> tensor_split(const Tensor& x, int64_t count, int64_t axis) {
  const int64_t size = x.shape(existing_axis(x, axis, "tensor_split"));
  check(count > 0 && count <= kMostPieces, "tensor_split", "{} parts are not between 1 and {}",
        count, kMostPieces);
  Dims lengths(count, size / count);
  for (int64_t i = 0; i < size % count; ++i) ++lengths[i];
  return split_copies(x, {.is_list = true, .values = lengths}, axis);
}

std::vector<Tensor> tensor_split_at(const Tensor& x, const Dims& cuts, int64_t axis) {
  const int64_t size = x.shape(existing_axis(x, axis, "tensor_split"));
  std::vector<Tensor> parts;
  parts.reserve(cuts.size() + 1);
  for (int i = 0; i <= cuts.size(); ++i) {
    parts.push_back(
        slice(x, {axis}, {i > 0 ? cuts[i - 1] : 0}, {i < cuts.size() ? cuts[i] : size}));
  }
  return parts;
}

Tensor crop(const Tensor& x, const Dims& shape, const Dims& offsets) {
  const Dims sizes = shape.empty() ? Dims(x.ndim(), -1) : shape;
  const Dims starts = offsets.empty() ? Dims(x.ndim(), 0) : offsets;
  bool fits = sizes.size() == x.ndim() && starts.size() == x.ndim();
  AxisRanges box;
  for (int axis = 0; fits && axis < x.ndim(); ++axis) {
    const int64_t room = starts[axis] < 0 ? -1 : x.shape(axis) - starts[axis];
    box.push_back({starts[axis], sizes[axis] == -1 ? room : sizes[axis]});
    fits = box.back().length >= 0 && box.back().length <= room;
  }
  check(fits, "crop", "a box of shape {} at {} does not lie in the shape {}", sizes, starts,
        x.shape());
  return clone(slice_view(x, box));
}

Tensor column_stack(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> columns = tensors;
  for (Tensor& x : columns) {
    if (x.ndim() < 2) x = reshape_exactly(x, {x.numel(), 1});
  }
  return concat(columns, 1);
}

Tensor dstack(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> layers = with_rank(tensors, 2);
  for (Tensor& x : layers) {
    if (x.ndim() == 2) x = unsqueeze(x, {2});
  }
  return concat(layers, 2);
}

Tensor block_diag(const std::vector<Tensor>& blocks) {
  return as_one_op(kBlockDiag, with_rank(blocks, 2), [](const std::vector<Tensor>& matrices) {
    int64_t width = 0;
    for (const Tensor& x : matrices) {
      check(x.ndim() == 2, "block_diag", "the shape {} has more than two axes", x.shape());
      width = checked_add(width, x.shape(1), "block_diag");
    }
    std::vector<Tensor> bands;
    bands.reserve(matrices.size());
    int64_t left = 0;
    for (const Tensor& x : matrices) {
      bands.push_back(pad(x, {0, left}, {0, width - left - x.shape(1)}, 0));
      left += x.shape(1);
    }
    return concat(bands);
  });
}

}  // namespace oarlock
