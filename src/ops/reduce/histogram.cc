// Histograms.
#include "oarlock/ops/reduce/histogram.h"

#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/sorting.h"
#include "ops/autocast/one_op.h"
#include "ops/index/positions.h"

namespace oarlock {
namespace {

// Takes the elements, the two ends of the range, and optional weights. All but the elements are
// float64, as the result is. The attribute is the number of bins.
const OpDef kHistogram{
    .name = "histogram",
    .infer =
        [](OpCall& call) {
          call.set_kernel_dtype(call.in(0).dtype());
          call.add_output({call.attrs[0]}, kFloat64);
        },
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kHistogramEdges = composite("histogram_bin_edges", {AmpClass::kNever});
const OpDef kHistogramdd = composite("histogramdd", {AmpClass::kFloat32});

void check_bins(int64_t bins, std::string_view op) {
  check(bins >= 1, op, "bins={} is not positive", bins);
}

// A range is a float64 vector of its two ends.
Tensor given_range(double low, double high, std::string_view op) {
  check(low <= high && std::isfinite(high - low), op, "[{}, {}] is no finite range", low, high);
  return to_tensor({low, high});
}

Tensor range_of(const Tensor& x) {
  if (x.numel() == 0) return zeros({2}, kFloat64);
  return cast(stack({min(make_alias(x)), max(make_alias(x))}), kFloat64);
}

// A range of no width gets `margin` on either side.
Tensor with_width(const Tensor& range, double margin) {
  return where(range[0] == range[1], range + to_tensor({-margin, margin}), range);
}

// The last edge is exact, so that the largest element is never beyond it.
Tensor even_edges(const Tensor& range, int64_t bins) {
  const Tensor steps = arange(bins, {}, 1, kFloat64) * ((range[1] - range[0]) / bins);
  return concat({steps + range[0], narrow(range, 0, 1, 1)});
}

// One vector for each coordinate.
std::vector<Tensor> coordinates_of(const Tensor& x) {
  check_ordered(x, "histogramdd");
  check(x.ndim() >= 2 && x.shape(-1) > 0, "histogramdd",
        "the shape {} is not that of points with coordinates along the last axis", x.shape());
  return unbind(flatten(make_alias(x), 0, -2), 1);
}

const Exports kExports{
    "tensor.linalg",
    {
        {"histogram",
         +[](const Tensor& x, int64_t bins, double min, double max, const Tensor& weight,
             bool density) {
           return histogram(x, {bins, min, max, weight, density});
         },
         "input, bins=100, min=0.0, max=0.0, weight=None, density=False, name=None",
         kFunction | kMethod,
         "How many elements lie in each of `bins` equal parts of [min, max], by default their own "
         "range.\n\nWith `weight` or `density` the result is float32, and else int64."},
        {"histogram_bin_edges", &histogram_bin_edges,
         "input, bins=100, min=0.0, max=0.0, name=None", kFunction | kMethod,
         "The edges of the bins of a histogram, in float32."},
        {"histogramdd", &histogramdd, "x, edges, density=False, weights=None", kInternal,
         "The histogram of points, between the given edges."},
        {"histogramdd_edges", &histogramdd_edges, "x, bins, ranges=None", kInternal,
         "Edges for histogramdd that make bins of one width."},
    },
};

}  // namespace

Tensor histogram(const Tensor& x, const HistogramOptions& options) {
  constexpr std::string_view kOp = "histogram";
  return as_one_op(kHistogram, x, [&](const Tensor& x) {
    check_ordered(x, kOp);
    check_bins(options.bins, kOp);
    Tensor weight;
    if (options.weight.defined()) {
      check_ordered(options.weight, kOp);
      check(options.weight.shape() == x.shape(), kOp,
            "weights of shape {} do not match the shape {}", options.weight.shape(), x.shape());
      weight = cast(make_alias(options.weight), kFloat64);
    }
    const Tensor range = options.min == options.max ? with_width(range_of(x), 1)
                                                    : given_range(options.min, options.max, kOp);
    const Tensor totals = apply(kHistogram, {x, range, weight}, Dims{options.bins});
    if (!options.density) return cast(totals, weight.defined() ? kFloat32 : kInt64);
    return cast(totals / (sum(totals) * (range[1] - range[0]) / options.bins), kFloat32);
  });
}

Tensor histogram_bin_edges(const Tensor& x, int64_t bins, double min, double max) {
  constexpr std::string_view kOp = "histogram_bin_edges";
  return as_one_op(kHistogramEdges, x, [&](const Tensor& x) {
    check_ordered(x, kOp);
    check_bins(bins, kOp);
    const Tensor range = min == 0 && max == 0 ? range_of(x) : given_range(min, max, kOp);
    return cast(even_edges(with_width(range, 0.5), bins), kFloat32).to(x.place());
  });
}

std::vector<Tensor> histogramdd_edges(const Tensor& x, const Dims& bins,
                                      const std::vector<double>& ranges) {
  constexpr std::string_view kOp = "histogramdd";
  return as_one_op(kHistogramdd, x, [&](const Tensor& x) {
    std::vector<Tensor> edges = coordinates_of(x);
    check(bins.size() == 1 || bins.size() == std::ssize(edges), kOp,
          "bins={} do not match {} coordinates", bins, edges.size());
    check(ranges.empty() || ranges.size() == 2 * edges.size(), kOp,
          "{} ends of ranges do not match {} coordinates", ranges.size(), edges.size());
    for (size_t i = 0; i < edges.size(); ++i) {
      const int64_t count = bins[bins.size() == 1 ? 0 : static_cast<int>(i)];
      check_bins(count, kOp);
      const Tensor range =
          ranges.empty() ? range_of(edges[i]) : given_range(ranges[2 * i], ranges[2 * i + 1], kOp);
      const DType dtype = is_floating(x.dtype()) ? x.dtype() : kFloat32;
      edges[i] = cast(even_edges(range, count), dtype).to(x.place());
    }
    return edges;
  });
}

Tensor histogramdd(const Tensor& x, const std::vector<Tensor>& edges, bool density,
                   const Tensor& weights) {
  constexpr std::string_view kOp = "histogramdd";
  const auto body = [&](const Tensor& x, const std::vector<Tensor>& edges, const Tensor& weights) {
    const std::vector<Tensor> coordinates = coordinates_of(x);
    check(edges.size() == coordinates.size(), kOp,
          "{} vectors of edges do not match {} coordinates", edges.size(), coordinates.size());
    const int64_t count = coordinates[0].numel();
    Shape shape;
    Tensor cell = zeros({}, kInt64);
    Tensor is_inside = ones({}, kBool);
    for (size_t i = 0; i < edges.size(); ++i) {
      check(edges[i].ndim() == 1 && edges[i].numel() >= 2, kOp,
            "edges of shape {} are not a vector of two or more", edges[i].shape());
      check_ordered(edges[i], kOp);
      const int64_t bins = edges[i].numel() - 1;
      const Tensor own = cast(make_alias(edges[i]), kFloat64);
      const Tensor values = cast(coordinates[i], kFloat64);
      is_inside = is_inside & (values >= own[0]) & (values <= own[-1]);
      cell = cell * bins + searchsorted(narrow(own, 0, 1, bins - 1), values, /*right=*/true);
      shape.push_back(bins);
    }
    if (weights.defined()) {
      check_ordered(weights, kOp);
      check(weights.shape() == Shape(x.shape().begin(), x.shape().end() - 1), kOp,
            "weights of shape {} do not match points of shape {}", weights.shape(), x.shape());
    }
    const Tensor terms =
        weights.defined() ? where(is_inside, cast(reshape_exactly(weights, {count}), kFloat64), 0)
                          : cast(is_inside, kFloat64);
    const Tensor empty = zeros({checked_numel(shape, kOp)}, kFloat64);
    Tensor totals = reshape_exactly(index_add(empty, cell, 0, terms), shape);
    // As in Paddle, float32 and float64 points give their dtype. Narrower ones would overflow.
    const bool is_whole =
        !is_floating(x.dtype()) && !density && !(weights.defined() && is_floating(weights.dtype()));
    const DType dtype = is_whole ? kInt64 : x.dtype() == kFloat64 ? kFloat64 : kFloat32;
    if (!density) return cast(totals, dtype);
    totals = totals / sum(totals);
    for (int i = 0; i < shape.size(); ++i) {
      Shape along(shape.size(), 1);
      along[i] = shape[i];
      totals = totals / reshape_exactly(diff(cast(make_alias(edges[i]), kFloat64)), along);
    }
    return cast(totals, dtype);
  };
  return as_one_op(kHistogramdd, x, edges, weights, body);
}

}  // namespace oarlock
