// Pooling and its adjoints. Each lane computes one element of the result, so none share one.
#include "backends/portable/launch.h"
#include "op/attrs/window.h"

namespace oarlock::portable {
namespace {

// The walk gives the offsets in y and in the masks, that of the plane in x, the row and the column.
constexpr const char* kHelpers = R"(
#define LOCATE \
  I64 at[5] = {0}; \
  walk(i, at); \
  const int row = (int)at[3], column = (int)at[4]
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))
// Window o of an axis begins at START, and covers [FIRST, LAST) of the input.
#define START(axis, o) ((o) * axis##_stride - axis##_before)
#define FIRST(axis, o) MOST(START(axis, o), 0)
#define LAST(axis, o) LEAST(START(axis, o) + axis##_size, axis##_input)
#define DIVISOR(axis, o) \
  (exclusive ? LAST(axis, o) - FIRST(axis, o) \
             : LEAST(axis##_size, axis##_input + axis##_before - START(axis, o)))
#define SHARE(r, c) (1 / (y_t)DIVISOR(rows, r) * (1 / (y_t)DIVISOR(columns, c)))
#define EACH_TAP \
  for (I64 r = FIRST(rows, row); r < LAST(rows, row); ++r) \
    for (I64 c = FIRST(columns, column); c < LAST(columns, column); ++c)
#define WINDOWS_OVER(axis, o, p) \
  for (I64 o = over(MOST(p + axis##_before - axis##_size + axis##_stride, 0), axis##_stride); \
       o < axis##_output && START(axis, o) <= p; ++o)
#define EACH_WINDOW WINDOWS_OVER(rows, r, row) WINDOWS_OVER(columns, c, column)
#define X(r, c) x(at[2] + (r) * x_row + (c) * x_column)
)";

// NaN beats everything. A window of padding alone gives the lowest number, and the position -1.
constexpr Source kMaxPool{"max_pool", R"(
LOCATE;
y_t best = sizeof(y_t) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308;
I64 position = -1;
EACH_TAP {
  const y_t value = X(r, c);
  if (position < 0 || value > best || value != value) best = value, position = r * columns_input + c;
}
set_y(at[0], best);
set_masks(at[1], position);
)",
                          kHelpers};

constexpr Source kMaxPoolPick{"max_pool_pick", R"(
LOCATE;
const I64 position = masks(at[1]);
set_y(at[0], position < 0 ? 0 : X(position / columns_input, position % columns_input));
)",
                              kHelpers};

constexpr Source kMaxPoolGrad{"max_pool_grad", R"(
LOCATE;
y_t total = 0;
EACH_WINDOW {
  if (masks(at[1] + r * mask_row + c * mask_column) == row * columns_input + column) total += X(r, c);
}
set_y(at[0], total);
)",
                              kHelpers};

constexpr Source kAvgPool{"avg_pool", R"(
LOCATE;
double total = 0;
EACH_TAP total += X(r, c);
set_y(at[0], (y_t)total * SHARE(row, column));
)",
                          kHelpers};

constexpr Source kAvgPoolGrad{"avg_pool_grad", R"(
LOCATE;
y_t total = 0;
EACH_WINDOW total += X(r, c) * SHARE(r, c);
set_y(at[0], total);
)",
                              kHelpers};

// The walk gives the offset in y, that of the image in x, and the window along each axis.
constexpr Source kWindowArgmax{"window_argmax", R"(
I64 at[5] = {0};
walk(i, at);
const I64 depth = 2 * at[2], row = 2 * (depths + at[3]), column = 2 * (depths + rows + at[4]);
x_t best = 0;
I64 position = -1;
for (I64 d = bounds(depth); d < bounds(depth + 1); ++d)
  for (I64 r = bounds(row); r < bounds(row + 1); ++r)
    for (I64 c = bounds(column); c < bounds(column + 1); ++c) {
      const I64 here = (d * height + r) * width + c;
      const x_t value = x(at[1] + here);
      if (position < 0 || value > best || value != value) best = value, position = here;
    }
set_y(at[0], position);
)"};

void window_argmax_kernel(const OpCall& call) {
  const Tensor& x = call.in(0);
  const Tensor& y = call.out();
  std::array<Dims, 5> strides;
  strides.fill(Dims(y.ndim(), 0));
  strides[0] = y.strides();
  std::copy_n(x.strides().begin(), 2, strides[1].begin());
  for (int axis = 2; axis < y.ndim(); ++axis) strides[axis - y.ndim() + 5][axis] = 1;
  const auto size = [](const Tensor& t, int from_end) {
    return t.ndim() - from_end >= 2 ? t.shape(-from_end) : 1;
  };
  Launch launch(call.place, kWindowArgmax);
  launch.tensor("x", x).tensor("bounds", call.in(1)).tensor("y", y);
  launch.integer("depths", size(y, 3)).integer("rows", size(y, 2));
  launch.integer("height", size(x, 2)).integer("width", size(x, 1));
  launch.axes("walk", {y.shape(), strides, Axes::Order::kOfFirstOperand}).for_each(y.numel());
}

Dims of_plane(const Dims& strides) { return {strides[0], strides[1], 0, 0}; }

template <const Source& kSource>
void pool_kernel(const OpCall& call) {
  const auto& attrs = call.attrs.as<PoolAttrs>();
  const Tensor& x = call.in(0);
  const Tensor& y = call.out();
  const Tensor masks = call.inputs.size() > 1    ? call.in(1)
                       : call.outputs.size() > 1 ? call.out(1)
                                                 : Tensor();
  const Dims mask_strides = broadcast_strides(masks, y.ndim());
  const std::array strides = {y.strides(),
                              &kSource == &kMaxPoolGrad ? of_plane(mask_strides) : mask_strides,
                              of_plane(x.strides()), Dims{0, 0, 1, 0}, Dims{0, 0, 0, 1}};
  const WindowAxis& rows = attrs.window[1];
  const WindowAxis& columns = attrs.window[2];
  Launch launch(call.place, kSource);
  launch.tensor("x", x).tensor("y", y).tensor("masks", masks).integer("exclusive", attrs.exclusive);
  launch.integer("x_row", x.strides()[2]).integer("x_column", x.strides()[3]);
  launch.integer("mask_row", mask_strides[2]).integer("mask_column", mask_strides[3]);
  launch.integer("rows_input", rows.input).integer("columns_input", columns.input);
  launch.integer("rows_output", rows.output).integer("columns_output", columns.output);
  launch.integer("rows_size", rows.kernel).integer("columns_size", columns.kernel);
  launch.integer("rows_stride", rows.stride).integer("columns_stride", columns.stride);
  launch.integer("rows_before", rows.before).integer("columns_before", columns.before);
  launch.axes("walk", {y.shape(), strides, Axes::Order::kOfFirstOperand}).for_each(y.numel());
}

const RegisterPortable kKernels{
    {"max_pool2d", kAnyFloats, pool_kernel<kMaxPool>, kAllInputs},
    {"max_pool2d_pick", kAnyFloats, pool_kernel<kMaxPoolPick>, kAllInputs},
    {"max_pool2d_grad", kAnyFloats, pool_kernel<kMaxPoolGrad>, kAllInputs},
    {"window_argmax", kAnyFloats, window_argmax_kernel},
    {"avg_pool2d", kAnyFloats, pool_kernel<kAvgPool>, kAllInputs},
    {"avg_pool2d_grad", kAnyFloats, pool_kernel<kAvgPoolGrad>, kAllInputs},
};

}  // namespace
}  // namespace oarlock::portable
