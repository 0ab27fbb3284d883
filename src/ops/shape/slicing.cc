// Taking parts of a tensor, and putting parts together.
#include "ops/shape/slicing.h"

#include <algorithm>

#include "dispatch/attach.h"
#include "dispatch/logical_layout.h"
#include "graph/node.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"

namespace oarlock {
namespace {

Attrs attrs_of(const AxisRanges& ranges) { return {ranges.data(), ranges.size() * kCellsPerRange}; }

AxisRanges ranges_of(const Attrs& attrs) {
  const auto* first = static_cast<const AxisRange*>(attrs.data());
  return {first, first + attrs.size() / kCellsPerRange};
}

void infer_slice(OpCall& call) {
  const TensorImpl& x = call.in(0).impl();
  const auto* ranges = static_cast<const AxisRange*>(call.attrs.data());
  Geometry view{.offset = x.offset};
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    const bool is_sliced = axis * kCellsPerRange < call.attrs.size();
    const AxisRange range = is_sliced ? ranges[axis] : AxisRange{0, x.shape[axis]};
    if (range.length != 0) view.offset += range.start * x.strides[axis];
    if (range.length == AxisRange::kDropAxis) continue;
    view.shape.push_back(range.length);
    view.strides.push_back(x.strides[axis] * (range.length > 1 ? range.step : 1));
  }
  call.add_view(view);
}

// The cells of `embed` are the result's rank, its shape, and then the ranges.
AxisRanges embedded_ranges(const Attrs& attrs) {
  const int skipped = 1 + static_cast<int>(attrs[0]);
  return ranges_of({static_cast<const int64_t*>(attrs.data()) + skipped, attrs.size() - skipped});
}

// The adjoint of a slice: a part, set into a larger tensor that is filled with a number.
const OpDef kEmbed{
    .name = "embed",
    .compose = [](Inputs inputs, Attrs attrs) -> Tensors {
      const Tensor& part = inputs[0];
      const Tensor whole =
          empty_on(part.place(), attrs.dims(1, static_cast<int>(attrs[0])), part.dtype());
      if (part.numel() < whole.numel()) whole.copy_(inputs[1]);
      slice_view(whole, embedded_ranges(attrs)).copy_(make_alias(part));
      return {whole};
    },
    .linear_in = {input(0) | input(1)},
    .amp = {AmpClass::kNever},
    .vjp = [](Vjp& c) { c.set(0, slice_view(c.g(), embedded_ranges(c.attrs))); },
};

Tensor embed(const Tensor& part, const Shape& shape, const AxisRanges& ranges,
             const Scalar& filler) {
  Dims cells = shape;
  cells.insert_at(0, shape.size());
  const Dims taken = attrs_of(ranges).dims();
  cells.append(taken.begin(), taken.end());
  return apply_composed(kEmbed, {part, number_for(filler, part.dtype(), "pad")}, cells)[0];
}

const OpDef kSlice{
    .name = "slice",
    .kind = OpKind::kView,
    .infer = infer_slice,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, embed(c.g(), c.shape(0), ranges_of(c.attrs), 0)); },
};

// The attribute cells are the axis, then the length of each piece.
void infer_split(OpCall& call) {
  Geometry piece = geometry_of(call.in(0));
  const int64_t axis = call.attrs[0];
  for (int i = 1; i < call.attrs.size(); ++i) {
    piece.shape[axis] = call.attrs[i];
    call.add_view(piece);
    piece.offset += call.attrs[i] * piece.strides[axis];
  }
}

void split_rule(Vjp& c) {
  const int64_t axis = c.attrs[0];
  Shape shape = c.shape(0);
  std::vector<Tensor> pieces;
  pieces.reserve(c.attrs.size() - 1);
  for (int i = 0; i + 1 < c.attrs.size(); ++i) {
    shape[axis] = c.attrs[i + 1];
    pieces.push_back(c.g(i).defined() ? c.g(i) : expand(zeros({}, c.dtype(0)), shape));
  }
  c.set(0, concat(pieces, axis));
}

const OpDef kSplit{
    .name = "split",
    .kind = OpKind::kView,
    .infer = infer_split,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .vjp = split_rule,
};

// One node for all the copies, so that each is an output of the op that made the others.
const OpDef kSplitCopy{
    .name = "split_copy",
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .vjp = split_rule,
};

// Images that mostly have their channels innermost keep them there, for the next convolution.
Tensor empty_like_most(Inputs tensors, Place place, const Shape& shape) {
  Tensor whole = empty_on(place, shape, tensors[0].dtype());
  int64_t votes = 0;
  for (int i = 0; i < tensors.size(); ++i) {
    const Tensor& x = tensors[i];
    if (shape.size() >= 4 && !x.is_contiguous() && x.strides()[1] == 1) votes += x.numel();
  }
  if (votes == 0 || votes < whole.numel() - votes || is_channels_last(whole)) return whole;
  whole = make_alias(whole, {shape, channels_last_strides(shape)});
  start_alias_group(whole);
  return whole;
}

Tensors join_along(Inputs tensors, Attrs attrs) {
  const int64_t along = attrs[0];
  Shape shape = tensors[0].shape();
  shape[along] = 0;
  Place place;
  for (int i = 0; i < tensors.size(); ++i) {
    shape[along] = checked_add(shape[along], tensors[i].shape()[along], "concat");
    place.id = std::max(place.id, tensors[i].place().id);
  }
  const Tensor whole = empty_like_most(tensors, place, shape);
  Geometry piece = geometry_of(whole);
  for (int i = 0; i < tensors.size(); ++i) {
    piece.shape[along] = tensors[i].shape()[along];
    make_alias(whole, piece).copy_(tensors[i]);
    piece.offset += piece.shape[along] * piece.strides[along];
  }
  return {whole};
}

const OpDef kConcat{
    .name = "concat",
    .compose = join_along,
    .linear_in = {kAllInputs},
    .axes = {.indices = cell(0)},
    .amp = {.aliases = "stack"},
    .vjp =
        [](Vjp& c) {
          const int64_t axis = c.attrs[0];
          Dims lengths;
          for (int i = 0; i < c.input_count(); ++i) lengths.push_back(c.shape(i)[axis]);
          std::vector<Tensor> pieces = split_sections(c.g(), lengths, axis);
          for (int i = 0; i < c.input_count(); ++i) c.set(i, std::move(pieces[i]));
        },
};

Tensor stack_one(const Tensor& x, const Tensor& first, int64_t axis) {
  check(x.shape() == first.shape(), "stack", "the shapes {} and {} differ", first.shape(),
        x.shape());
  return unsqueeze(x, {axis});
}

const Exports kExports{
    "tensor.manipulation",
    {
        {"narrow", &narrow, "input, dim, start, length", kFunction | kMethod,
         "A view of `length` elements along `dim`, from `start`."},
        {"split", &split_copies, "x, num_or_sections, axis=0, name=None", kFunction | kMethod,
         "Copies of the parts of x along `axis`: that many equal ones, or ones of the listed "
         "lengths, one of which may be -1."},
        {"chunk",
         +[](const Tensor& x, int64_t count, int64_t axis) {
           return split_copies(x, {.values = {count}}, axis);
         },
         "x|input, chunks, axis|dim=0, name=None", kFunction | kMethod,
         "Copies of `chunks` equal parts of x along `axis`."},
        {"unbind", &unbind, "input, axis|dim=0", kFunction | kMethod,
         "The views at each position of `axis`, without that axis."},
        {"concat",
         &concat,
         "x|input|tensors, axis|dim=0, name=None, *, out=None",
         kFunction,
         "Joins tensors of one dtype along an existing axis.",
         {.also = "cat, concatenate"}},
        {"stack", &stack, "x|input|tensors, axis|dim=0, name=None, *, out=None", kFunction,
         "Joins tensors of one shape and dtype along a new axis."},
        {"unstack", &unstack, "x|input, axis|dim=0, num=None", kFunction | kMethod,
         "Copies of the slices along `axis`."},
        {"hstack", &hstack, "x|input: arrays, name=None", kFunction,
         "Joins along axis 1, or vectors end to end."},
        {"vstack",
         &vstack,
         "x|input: arrays, name=None",
         kFunction,
         "Joins along axis 0, with vectors as rows.",
         {.also = "row_stack"}},
        {"slice", &slice, "input, axes, starts, ends", kFunction | kMethod,
         "A view of start:end on each of `axes`."},
        {"strided_slice", &strided_slice, "x|input, axes, starts, ends, strides, name=None",
         kFunction | kMethod, "A view of start:end:stride on each of `axes`."},
    },
};

}  // namespace

int existing_axis(const Tensor& x, int64_t axis, std::string_view op) {
  check(x.ndim() > 0, op, "a 0-d tensor has no axis {}", axis);
  return normalize_axis(axis, x.ndim(), op);
}

std::vector<Tensor> split_copies(const Tensor& x, const IntOrList& parts, int64_t axis) {
  std::vector<Tensor> pieces;
  {
    const GradMode mode(is_grad_enabled() && is_transformed());
    pieces =
        parts.is_list ? split_sections(x, parts.values, axis) : split(x, parts.values[0], axis);
    for (Tensor& piece : pieces) piece = clone(piece);
  }
  if (is_transformed()) return pieces;
  Dims cells = {existing_axis(x, axis, "split")};
  for (const Tensor& piece : pieces) cells.push_back(piece.shape(axis));
  attach_rule_to_all(kSplitCopy, {x}, cells, pieces);
  return pieces;
}

std::vector<Tensor> with_rank(const std::vector<Tensor>& tensors, int rank) {
  std::vector<Tensor> raised = tensors;
  for (Tensor& x : raised) {
    if (x.ndim() < rank) x = unsqueeze(x, Dims(rank - x.ndim(), 0));
  }
  return raised;
}

AxisRanges whole_axes(const Shape& shape, int count) {
  AxisRanges ranges;
  for (int axis = 0; axis < count; ++axis) ranges.push_back({0, shape[axis]});
  return ranges;
}

Tensor slice_view(const Tensor& x, const AxisRanges& ranges) {
  return apply(kSlice, {x}, attrs_of(ranges));
}

Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length) {
  const int along = existing_axis(x, axis, "narrow");
  const int64_t size = x.shape()[along];
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail(ErrorKind::kOutOfRange, "narrow", "{} elements from {} do not fit an axis of length {}",
         length, start, size);
  }
  AxisRanges ranges = whole_axes(x.shape(), along);
  ranges.push_back({first, length});
  return slice_view(x, ranges);
}

std::vector<Tensor> split(const Tensor& x, int64_t count, int64_t axis) {
  const int64_t size = x.shape()[existing_axis(x, axis, "split")];
  check(count <= kMostPieces, "split", "{} pieces are more than the limit of {}", count,
        kMostPieces);
  check(count > 0 && size % count == 0, "split",
        "an axis of length {} does not split into {} equal pieces", size, count);
  return split_sections(x, Dims(count, size / count), axis);
}

std::vector<Tensor> split_sections(const Tensor& x, const Dims& sections, int64_t axis) {
  Dims cells = {existing_axis(x, axis, "split")};
  const int64_t size = x.shape()[cells[0]];
  int64_t rest = size;
  int open = 0;
  for (const int64_t length : sections) {
    const bool is_open = length == -1 && open == 0;
    if (is_open) open = cells.size();
    check(is_open || (length >= 0 && length <= rest), "split", "the lengths {} do not add up to {}",
          sections, size);
    if (!is_open) rest -= length;
    cells.push_back(length);
  }
  if (open != 0) cells[open] = std::exchange(rest, 0);
  check(rest == 0 && !sections.empty(), "split", "the lengths {} do not add up to {}", sections,
        size);
  Tensors pieces = apply_all(kSplit, {x}, cells);
  return {std::make_move_iterator(pieces.begin()), std::make_move_iterator(pieces.end())};
}

std::vector<Tensor> unbind(const Tensor& x, int64_t axis) {
  const int64_t size = x.shape()[existing_axis(x, axis, "unbind")];
  if (size == 0) return {};
  std::vector<Tensor> pieces = split(x, size, axis);
  for (Tensor& piece : pieces) piece = squeeze(piece, {axis});
  return pieces;
}

Tensor concat(const std::vector<Tensor>& tensors, int64_t axis) {
  return as_one_op(kConcat, tensors, [&](const std::vector<Tensor>& tensors) {
    check(!tensors.empty(), "concat", "the list of tensors is empty");
    const Tensor& first = tensors[0];
    const int along = existing_axis(first, axis, "concat");
    Shape shape = first.shape();
    for (const Tensor& x : tensors) {
      check(x.dtype() == first.dtype(), "concat", "the dtypes {} and {} differ", first.dtype(),
            x.dtype());
      if (x.ndim() == first.ndim()) shape[along] = x.shape()[along];
      check(x.shape() == shape, "concat", "the shapes {} and {} differ in more than axis {}",
            first.shape(), x.shape(), axis);
    }
    return apply_composed(kConcat, TensorRefs(tensors.begin(), tensors.end()), Dims{along})[0];
  });
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t axis) {
  check(!tensors.empty(), "stack", "the list of tensors is empty");
  std::vector<Tensor> pieces;
  pieces.reserve(tensors.size());
  for (const Tensor& x : tensors) pieces.push_back(stack_one(x, tensors[0], axis));
  return concat(pieces, axis);
}

Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Scalar& value) {
  check(before.size() == x.ndim() && after.size() == x.ndim(), "pad",
        "the paddings {} and {} do not match the shape {}", before, after, x.shape());
  Shape shape = x.shape();
  AxisRanges ranges;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    check(before[axis] >= 0 && after[axis] >= 0, "pad",
          "the paddings {} and {} hold a negative one", before, after);
    ranges.push_back({before[axis], shape[axis]});
    shape[axis] = checked_add(shape[axis], checked_add(before[axis], after[axis], "pad"), "pad");
  }
  return embed(x, shape, ranges, value);
}

Tensor slice(const Tensor& x, const Dims& axes, const Dims& starts, const Dims& ends) {
  return strided_slice(x, axes, starts, ends, Dims(axes.size(), 1));
}

Tensor strided_slice(const Tensor& x, const Dims& axes, const Dims& starts, const Dims& ends,
                     const Dims& steps) {
  check(x.ndim() > 0, "slice", "a 0-d tensor has no axis to slice");
  check(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
        "slice", "the axes {}, starts {}, ends {} and strides {} differ in number", axes, starts,
        ends, steps);
  axis_mask(axes, x.ndim(), "slice");
  std::vector<Index> ranges(x.ndim(), Slice());
  for (int i = 0; i < axes.size(); ++i) {
    ranges[normalize_axis(axes[i], x.ndim(), "slice")] = Slice(starts[i], ends[i], steps[i]);
  }
  return get_item(x, ranges);
}

std::vector<Tensor> unstack(const Tensor& x, int64_t axis, std::optional<int64_t> count) {
  std::vector<Tensor> slices = unbind(x, axis);
  check(!count || *count == std::ssize(slices), "unstack", "num={}, but the axis has the length {}",
        count.value_or(0), slices.size());
  for (Tensor& part : slices) part = clone(part);
  return slices;
}

Tensor hstack(const std::vector<Tensor>& tensors) {
  return concat(with_rank(tensors, 1), !tensors.empty() && tensors[0].ndim() > 1 ? 1 : 0);
}

Tensor vstack(const std::vector<Tensor>& tensors) { return concat(with_rank(tensors, 2)); }

}  // namespace oarlock
