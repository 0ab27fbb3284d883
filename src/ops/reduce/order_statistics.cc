// Medians, quantiles and modes. Kernels only find positions; gradients come from picking those.
#include "oarlock/ops/reduce/order_statistics.h"

#include <algorithm>
#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"
#include "ops/index/positions.h"
#include "ops/reduce/reduced_axes.h"

namespace oarlock {
namespace {

// Takes a matrix whose rows are not empty, and some ranks for each row. It gives what argsort has
// at those ranks, in linear time.
const OpDef kSelectRanks{
    .name = "select_ranks",
    .infer =
        [](OpCall& call) {
          call.set_kernel_dtype(call.in(0).dtype());
          call.add_output(call.in(1).shape(), kInt64);
        },
    .samples = kAllInputs,
    .vjp = NoRule::kNotDifferentiable,
};

// A column of positions, for a matrix whose rows are not empty.
const OpDef kMode{
    .name = "mode",
    .infer =
        [](OpCall& call) {
          call.set_kernel_dtype(call.in(0).dtype());
          call.add_output({call.in(0).shape(0), 1}, kInt64);
        },
    .samples = kAllInputs,
    .vjp = NoRule::kNotDifferentiable,
};

// The elements that make each result, as a row of a matrix.
struct Samples {
  Samples(const Tensor& x, const Dims& axes, bool keepdim, std::string_view op) {
    check_ordered(x, op);
    const int64_t mask = axis_mask(axes, x.ndim(), op);
    shape = reduced_shape(x.shape(), {mask, keepdim ? 1 : 0});
    rows = reshape_exactly(transpose(x, reduced_axes_last(x.ndim(), mask)),
                           {product(shape, 0, shape.size()), reduced_count(x.shape(), mask)});
  }

  Tensor pick(const Tensor& positions) const {
    return take_along_axis(rows, positions, 1, /*broadcast=*/false);
  }
  Tensor shaped(const Tensor& column) const { return reshape_exactly(column, shape); }

  Tensor rows;
  Shape shape;  // Of the result.
};

enum class Nan : uint8_t { kWins, kIsSkipped };

// Samples with their numbers in order, and NaN after those.
class Ranking : public Samples {
 public:
  Ranking(const Tensor& x, const Dims& axes, bool keepdim, Nan nan, std::string_view op)
      : Samples(x, axes, keepdim, op), nan_(nan) {
    if (rows.shape(1) == 0) {
      check(is_floating(x.dtype()), op, "there are no integers to choose from in the shape {}",
            x.shape());
      rows = pad(rows, {0, 0}, {0, 1}, NAN);
    }
    count_ = is_floating(x.dtype()) ? rows.shape(1) - sum(isnan(rows), {1}, true)
                                    : full({rows.shape(0), 1}, rows.shape(1), kInt64);
  }

  // How many numbers each row has.
  const Tensor& count() const { return count_; }
  Tensor last_rank() const { return maximum(count_ - 1, 0); }

  // If NaN wins, a row that has one gives the first for every rank.
  Tensor positions(const Tensor& ranks) const {
    const Tensor wanted = nan_ == Nan::kWins ? where(count_ < rows.shape(1), count_, ranks) : ranks;
    if (rows.place().is_cpu()) return apply(kSelectRanks, {rows, wanted});
    return take_along_axis(argsort(rows), wanted, 1);
  }

  // The values at one rank of each row. Equal elements share the gradient, as they do in max.
  Tensor shared(const Tensor& positions) const {
    Tensor values = pick(positions);
    if (!may_be_differentiated({rows})) return values;
    return max(where((rows == values) | (isnan(values) & isnan(rows)), rows, -HUGE_VAL), {1}, true);
  }

 private:
  Nan nan_;
  Tensor count_;
};

const OpDef kMedian = composite("median");

// In `dtype`, which is floating.
Tensor mean_of_middles(const Tensor& x, const Dims& axes, bool keepdim, Nan nan, DType dtype) {
  const Ranking order(cast(x, dtype), axes, keepdim, nan, "median");
  const Tensor last = order.last_rank();
  const Tensor positions = order.positions(floor_divide(concat({last, last + 1}, 1), 2));
  const Tensor low = order.shared(narrow(positions, 1, 0, 1));
  const Tensor high = order.shared(narrow(positions, 1, 1, 1));
  const Tensor total = low + high;
  return order.shaped(where(isinf(total), low / 2 + high / 2, total / 2));
}

Tensor lower_middle(const Tensor& x, const Dims& axes, bool keepdim, Nan nan) {
  const Ranking order(x, axes, keepdim, nan, "median");
  return order.shaped(order.shared(order.positions(floor_divide(order.last_rank(), 2))));
}

Ranked find_lower_middle(const Tensor& x, int64_t axis, bool keepdim, Nan nan) {
  const Ranking order(x, {axis}, keepdim, nan, "median");
  const Tensor position = order.positions(floor_divide(order.last_rank(), 2));
  const Tensor index = nan == Nan::kWins ? position : where(order.count() == 0, -1, position);
  return {order.shaped(order.pick(position)), order.shaped(index)};
}

// One column for each of `fractions`.
Tensor interpolate_ranks(const Ranking& order, const Tensor& fractions, Interpolation how) {
  Tensor rank = cast(order.last_rank(), kFloat64) * fractions;
  if (how != Interpolation::kLinear && order.rows.dtype() != kFloat64) {
    // As in Paddle, 0.29 of 100 is rank 29, not just below it. float32 holds halves up to 2^23.
    rank = where(rank < 0x1p23, cast(cast(rank, kFloat32), kFloat64), rank);
  }
  const auto at = [&](const Tensor& whole) {
    return order.pick(order.positions(cast(whole, kInt64)));
  };
  if (how == Interpolation::kLower) return at(floor(rank));
  if (how == Interpolation::kHigher) return at(ceil(rank));
  if (how == Interpolation::kNearest) return at(round(rank));
  const Tensor below = floor(rank);
  const std::vector<Tensor> ends = split(without_halves(at(concat({below, ceil(rank)}, 1))), 2, 1);
  if (how == Interpolation::kMidpoint) return ends[0] / 2 + ends[1] / 2;
  const Tensor weight = cast(rank - below, ends[0].dtype());
  // Infinities give no NaN unless they differ: a weight of zero takes the lower end as it is.
  const Tensor is_plain = isfinite(ends[1] - ends[0]);
  const Tensor blend = where(weight == 0, ends[0], ends[0] * (1 - weight) + ends[1] * weight);
  return where(is_plain, lerp(ends[0], ends[1], weight), blend);
}

const OpDef kQuantile = composite("quantile");

Tensor find_quantiles(const Tensor& x, const std::vector<double>& q, const Dims& axes, bool keepdim,
                      Interpolation how, Nan nan) {
  return as_one_op(kQuantile, x, [&](const Tensor& x) {
    check_type(x.dtype() != kBool, "quantile", "needs numbers, not bools");
    check(!q.empty(), "quantile", "q is empty");
    for (const double one : q)
      check(one >= 0 && one <= 1, "quantile", "q={} is outside [0, 1]", one);
    const bool blends = how == Interpolation::kLinear || how == Interpolation::kMidpoint;
    const Tensor source = blends && is_integer(x.dtype()) ? cast(x, kFloat32) : x;
    const Ranking order(source, axes, keepdim, nan, "quantile");
    const Tensor values = cast(interpolate_ranks(order, to_tensor(q), how), source.dtype());
    Shape shape;
    if (q.size() > 1) shape.push_back(std::ssize(q));
    shape.append(order.shape.begin(), order.shape.end());
    return reshape_exactly(transpose(values, {1, 0}), shape);
  });
}

// ---- Python's forms

template <Nan kNan>
TensorOrTuple median_by_mode(const Tensor& x, const IntOrList& axis, bool keepdim,
                             std::string_view mode) {
  const Dims& axes = axis.values;
  if (mode == "avg") return (kNan == Nan::kWins ? median : nanmedian)(x, axes, keepdim);
  check(mode == "min", "median", "mode is 'avg' or 'min', not '{}'", mode);
  if (axis.is_list) return lower_middle(x, axes, keepdim, kNan);
  const Ranked found = find_lower_middle(x, axes[0], keepdim, kNan);
  return std::vector{found.values, found.indices};
}

TensorOrTuple median_along(const Tensor& x, std::optional<int64_t> axis, bool keepdim,
                           std::string_view mode) {
  return median_by_mode<Nan::kWins>(x, {!axis, axis ? Dims{*axis} : Dims{}}, keepdim, mode);
}

Interpolation interpolation_named(std::string_view name) {
  if (name == "linear") return Interpolation::kLinear;
  if (name == "lower") return Interpolation::kLower;
  if (name == "higher") return Interpolation::kHigher;
  if (name == "nearest") return Interpolation::kNearest;
  check(name == "midpoint", "quantile",
        "interpolation is 'linear', 'lower', 'higher', 'nearest' or 'midpoint', not '{}'", name);
  return Interpolation::kMidpoint;
}

template <Nan kNan>
Tensor quantile_by_name(const Tensor& x, const std::vector<double>& q, const Dims& axes,
                        bool keepdim, std::string_view interpolation) {
  return find_quantiles(x, q, axes, keepdim, interpolation_named(interpolation), kNan);
}

constexpr const char* kQuantileParameters =
    "x|input, q, axis|dim=None, keepdim=False, interpolation='linear', name=None, *, out=None";

const Exports kStatExports{
    "tensor.stat",
    {
        {"median", &median_along, "x, axis=None, keepdim=False, mode='avg', name=None, *, out=None",
         kFunction | kMethod,
         "The middle value along `axis`, or of all. NaN wins.\n\n"
         "Of two middle values, mode 'avg' gives the mean as a float, and 'min' the lower one and, "
         "with an axis, its position. PyTorch's keywords `input` and `dim` make 'min' the "
         "default."},
        {"median_with_dim",
         &median_along,
         "x, *, dim, keepdim=False, mode='min', name=None, out=None",
         kInternal,
         "The second form of median.",
         {.overload_of = "median", .selected_by = "dim"}},
        {"median_of_input",
         &median_along,
         "*, input, axis|dim=None, keepdim=False, mode='min', name=None, out=None",
         kInternal,
         "The third form of median.",
         {.overload_of = "median", .selected_by = "input"}},
        {"nanmedian", &median_by_mode<Nan::kIsSkipped>,
         "x, axis=None, keepdim=False, mode='avg', name=None", kFunction | kMethod,
         "As median, but skips NaN, keeps the dtype, and also takes a list of axes."},
        {"quantile", &quantile_by_name<Nan::kWins>, kQuantileParameters, kFunction | kMethod,
         "The value below which the fraction `q` of the elements lie, over the given axes or "
         "all.\n\n"
         "Several fractions make the first axis of the result. NaN wins."},
        {"nanquantile", &quantile_by_name<Nan::kIsSkipped>, kQuantileParameters,
         kFunction | kMethod, "As quantile, but skips NaN."},
    },
};

const Exports kSearchExports{
    "tensor.search",
    {
        {"mode",
         +[](const Tensor& x, int64_t axis, bool keepdim) {
           const Ranked found = mode(x, axis, keepdim);
           return std::vector{found.values, found.indices};
         },
         "x|input, axis|dim=-1, keepdim=False, name=None -> Ranked(values, indices)",
         kFunction | kMethod,
         "The smallest of the most frequent values along `axis`, and its last position."},
    },
};

}  // namespace

Tensor median(const Tensor& x, const Dims& axes, bool keepdim) {
  return as_one_op(kMedian, x, [&](const Tensor& x) {
    check_ordered(x, "median");
    return mean_of_middles(x, axes, keepdim, Nan::kWins, std::max(x.dtype(), kFloat32));
  });
}

Tensor nanmedian(const Tensor& x, const Dims& axes, bool keepdim) {
  return as_one_op(kMedian, x, [&](const Tensor& x) {
    check_ordered(x, "nanmedian");
    const bool is_float = is_floating(x.dtype());
    const Tensor middle = mean_of_middles(x, axes, keepdim, Nan::kIsSkipped,
                                          is_float ? std::max(x.dtype(), kFloat32) : kFloat64);
    check(is_float || x.numel() > 0 || middle.numel() == 0, "nanmedian",
          "there are no integers to choose from in the shape {}", x.shape());
    return cast(middle, x.dtype());
  });
}

Ranked lower_median(const Tensor& x, int64_t axis, bool keepdim) {
  return find_lower_middle(x, axis, keepdim, Nan::kWins);
}

Ranked lower_nanmedian(const Tensor& x, int64_t axis, bool keepdim) {
  return find_lower_middle(x, axis, keepdim, Nan::kIsSkipped);
}

Tensor quantile(const Tensor& x, const std::vector<double>& q, const Dims& axes, bool keepdim,
                Interpolation interpolation) {
  return find_quantiles(x, q, axes, keepdim, interpolation, Nan::kWins);
}

Tensor nanquantile(const Tensor& x, const std::vector<double>& q, const Dims& axes, bool keepdim,
                   Interpolation interpolation) {
  return find_quantiles(x, q, axes, keepdim, interpolation, Nan::kIsSkipped);
}

Ranked mode(const Tensor& x, int64_t axis, bool keepdim) {
  const Samples samples(x, {axis}, keepdim, "mode");
  check(samples.rows.shape(1) > 0, "mode", "an empty axis of the shape {} has no mode", x.shape());
  const Tensor position = apply(kMode, {samples.rows});
  return {samples.shaped(samples.pick(position)), samples.shaped(position)};
}

}  // namespace oarlock
