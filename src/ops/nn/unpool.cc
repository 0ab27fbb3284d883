#include "oarlock/ops/unpool.h"

#include "oarlock/ops/indexing.h"
#include "ops/common.h"
#include "ops/nn/arguments.h"
#include "ops/nn/pool.h"
#include "ops/nn/window.h"

namespace oarlock {
namespace {

// From matrices of values and of their positions. The attribute is the length of a result's row.
const OpDef kMaxUnpool{
    .name = "max_unpool",
    .infer =
        [](OpCall& call) {
          call.add_output({call.in(0).shape(0), call.attrs[0]}, call.in(0).dtype());
        },
    .linear_in = {input(0)},
    .amp = {.aliases = "unpool unpool3d"},
    .saves = {input(1)},
    .vjp = [](Vjp& c) { c.set(0, take_along_axis(c.g(), c.in(1), 1)); },
};

Shape unpooled_shape(std::string_view op, const Tensor& x, const PerAxis& kernel_size,
                     const UnpoolOptions& options) {
  const int axes = x.ndim() - 2;
  const PerAxis& stride = options.stride.values.empty() ? kernel_size : options.stride;
  const Window window =
      make_transposed_window(op, x.shape(), {kernel_size, stride, options.padding}, {0}, {});
  Shape shape = window_shape(x.shape(0), x.shape(1), window, &WindowAxis::input, x.ndim());
  const Dims& sizes = options.output_size;
  if (sizes.empty()) return shape;
  check(sizes.size() == axes || sizes.size() == x.ndim(), op,
        "output_size {} must have {} or {} entries", sizes, axes, x.ndim());
  for (int back = 1; back <= axes; ++back) {
    int64_t& size = shape[x.ndim() - back];
    const int64_t wanted = sizes[sizes.size() - back];
    const int64_t step = window[kWindowAxes - back].stride;
    check(wanted > std::max<int64_t>(size - step, 0) && wanted < size + step, op,
          "output_size {} has {} where x {} gives {}, which differs by a stride or more", sizes,
          wanted, x.shape(), size);
    size = wanted;
  }
  return shape;
}

Tensor unpool(std::string_view op, int axes, const Tensor& x, const Tensor& indices,
              const PerAxis& kernel_size, const UnpoolOptions& options) {
  check_pool_rank(op, x, axes);
  check(indices.shape() == x.shape(), op, "the indices {} do not match x {}", indices.shape(),
        x.shape());
  check_type(indices.dtype() == kInt32 || indices.dtype() == kInt64, op,
             "the indices must be int32 or int64, not {}", indices.dtype());
  const Shape shape = unpooled_shape(op, x, kernel_size, options);
  const Shape rows{x.shape(0) * x.shape(1), product(x.shape(), 2, x.ndim())};
  const Dims length{checked_numel(Shape(shape.begin() + 2, shape.end()))};
  return reshape_exactly(
      apply(kMaxUnpool, {reshape_exactly(x, rows), reshape_exactly(indices, rows)}, length), shape);
}

template <int kAxes>
Tensor unpool_row(const Tensor& x, const Tensor& indices, const Dims& kernel_size,
                  const Dims& stride, const Dims& padding, std::string_view data_format,
                  const Dims& output_size) {
  find_choice({}, "data_format", data_format, formats_for(kAxes).first(1));
  return unpool({}, kAxes, x, indices, kernel_size, {stride, padding, output_size});
}

const Exports kExports{
    "nn.functional.pooling",
    {
        {"max_unpool1d", &unpool_row<1>,
         "x|input, indices, kernel_size, stride=None, padding=0, data_format='NCL', "
         "output_size=None, name=None",
         kFunction, "`max_unpool2d` for sequences."},
        {"max_unpool2d", &unpool_row<2>,
         "x|input, indices, kernel_size, stride=None, padding=0, data_format='NCHW', "
         "output_size=None, name=None",
         kFunction,
         "Zeros, with the elements of x at `indices`, which is the mask of `max_pool2d`.\n\n"
         "The result is the smallest that this pool would reduce to the shape of x, unless "
         "`output_size` gives its spatial sizes or its shape. Of elements with one position the "
         "last stays, and as in Paddle all get that position's gradient."},
        {"max_unpool3d", &unpool_row<3>,
         "x|input, indices, kernel_size, stride=None, padding=0, data_format='NCDHW', "
         "output_size=None, name=None",
         kFunction, "`max_unpool2d` for volumes."},
    }};

}  // namespace

Tensor max_unpool1d(const Tensor& x, const Tensor& indices, const PerAxis& kernel_size,
                    const UnpoolOptions& options) {
  return unpool("max_unpool1d", 1, x, indices, kernel_size, options);
}

Tensor max_unpool2d(const Tensor& x, const Tensor& indices, const PerAxis& kernel_size,
                    const UnpoolOptions& options) {
  return unpool("max_unpool2d", 2, x, indices, kernel_size, options);
}

Tensor max_unpool3d(const Tensor& x, const Tensor& indices, const PerAxis& kernel_size,
                    const UnpoolOptions& options) {
  return unpool("max_unpool3d", 3, x, indices, kernel_size, options);
}

}  // namespace oarlock
