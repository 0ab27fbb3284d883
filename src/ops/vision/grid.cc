// Warping images by a grid of coordinates.
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/vision/sampling.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/arguments.h"
#include "ops/vision/operands.h"
#include "ops/vision/sample_points.h"

namespace oarlock {
namespace {

const OpDef kGridSample = composite("grid_sample", {.aliases = "grid_sampler"});
const OpDef kAffineGrid = composite("affine_grid");

Tensor grid_sample_by_names(const Tensor& x, const Tensor& grid, std::string_view mode,
                            std::string_view padding_mode, bool align_corners) {
  constexpr std::string_view kModes[] = {"bilinear", "nearest"};
  constexpr std::string_view kPaddings[] = {"zeros", "border", "reflection"};
  return grid_sample(x, grid,
                     {static_cast<GridMode>(find_choice("grid_sample", "mode", mode, kModes)),
                      static_cast<GridPadding>(
                          find_choice("grid_sample", "padding_mode", padding_mode, kPaddings)),
                      align_corners});
}

// The coordinates of the centres of `size` pixels.
Tensor centres(int64_t size, bool align_corners, DType dtype) {
  const double last = size <= 1 ? 0 : align_corners ? 1 : 1 - 1 / static_cast<double>(size);
  return linspace(-last, last, size, dtype);
}

const Exports kExports{
    "nn.functional.vision",
    {
        {"grid_sample", &grid_sample_by_names,
         "x|input, grid, mode='bilinear', padding_mode='zeros', align_corners=True, name=None",
         kFunction,
         "Reads images [N, C, H, W] at the points (x, y) of `grid`, [N, h, w, 2].\n\n"
         "Volumes have one more axis, and points (x, y, z). -1 and 1 are the centres of the outer "
         "pixels, or without `align_corners` their edges. `mode` is 'bilinear' or 'nearest'. "
         "Outside, `padding_mode` gives 'zeros', the 'border' or a 'reflection'. A point with a "
         "NaN reads as NaN."},
        {"affine_grid", &affine_grid, "theta, out_shape, align_corners=True, name=None", kFunction,
         "The grid with which `grid_sample` applies affine maps, [N, 2, 3] or [N, 3, 4].\n\n"
         "`out_shape` is that of the warped images, [N, C, H, W] or [N, C, D, H, W]."},
    }};

}  // namespace

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  constexpr std::string_view kOp = "grid_sample";
  return as_one_op(kGridSample, x, grid, [&](const Tensor& x, const Tensor& grid) {
    check(x.ndim() == 4 || x.ndim() == 5, kOp, "x {} must have 4 or 5 axes", x.shape());
    Shape wanted(x.ndim(), kAnySize);
    wanted[0] = x.shape(0);
    wanted.back() = x.ndim() - 2;
    check_shape(grid, kOp, "grid", wanted, "[images, ..., coordinates]");
    check_same_precision(grid, kOp, "grid", x);
    return sample_points(
        x, without_halves(grid), {},
        {.units = options.align_corners ? PointUnits::kCentres : PointUnits::kEdges,
         .outside = static_cast<Outside>(options.padding_mode),
         .nearest = options.mode == GridMode::kNearest});
  });
}

Tensor affine_grid(const Tensor& theta, const Shape& out_shape, bool align_corners) {
  constexpr std::string_view kOp = "affine_grid";
  return as_one_op(kAffineGrid, theta, [&](const Tensor& theta) {
    const int axes = out_shape.size() - 2;
    check(axes == 2 || axes == 3, kOp, "out_shape {} must have 4 or 5 sizes", out_shape);
    check_shape(theta, kOp, "theta", {kAnySize, axes, axes + 1}, "[images, axes, axes + 1]");
    const Tensor maps = wide_floats(theta, kOp);
    const Shape sizes(out_shape.begin() + 2, out_shape.end());
    Shape shape{theta.shape(0)};
    shape.append(sizes.begin(), sizes.end());
    shape.push_back(axes);
    checked_numel(shape, kOp);
    std::vector<Tensor> columns;
    for (int axis = axes - 1; axis >= 0; --axis) {
      Shape line(axes, 1);
      line[axis] = sizes[axis];
      columns.push_back(
          expand(reshape_exactly(centres(sizes[axis], align_corners, maps.dtype()), line), sizes));
    }
    columns.push_back(expand(ones({}, maps.dtype()), sizes));
    const Tensor homogeneous =
        reshape_exactly(stack(columns, -1), {checked_numel(sizes), axes + 1});
    return reshape_exactly(matmul(homogeneous, maps, false, true), shape).astype(theta.dtype());
  });
}

}  // namespace oarlock
