#include "dispatch/attrs/random.h"
#include "ops/common.h"
#include "ops/generator.h"

namespace oarlock {
namespace {

// No mask is kept: the same stream drops the same elements of the gradient.
const OpDef kDropout{
    .name = "dropout",
    .infer = [](OpCall& call) { call.add_output(call.in(0).shape(), call.in(0).dtype()); },
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kDropout, {c.g(), c.in(1)}, c.attrs));
        },
};

}  // namespace

Tensor dropout(const Tensor& x, double p, const DropoutOptions& options) {
  check(p >= 0 && p <= 1, "dropout", "p must be between 0 and 1, got {}", p);
  if (p == 0) return x;
  check_type(is_floating(x.dtype()), "dropout", "needs a floating tensor, got {}", x.dtype());
  const uint32_t drawn_axes = axis_mask(options.axes, x.ndim(), "dropout");
  if (!options.training) return options.upscale_in_train ? x : x * (1 - p);

  const double factor = options.upscale_in_train ? 1 / (1 - p) : 1;
  const DropoutAttrs attrs{p, p < 1 ? factor : 0};
  if (options.axes.empty()) return apply(kDropout, {x, next_random_stream()}, attrs);
  Shape mask_shape = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!has_axis(drawn_axes, axis)) mask_shape[axis] = 1;
  }
  const Tensor all_kept = ones(mask_shape, x.dtype()).to(x.place());
  return x * apply(kDropout, {all_kept, next_random_stream()}, attrs);
}

namespace {

Tensor dropout_by_mode(const Tensor& x, double p, const Dims& axes, bool training, bool inplace,
                       std::string_view mode) {
  check(mode == "upscale_in_train" || mode == "downscale_in_infer", "dropout",
        "mode must be 'upscale_in_train' or 'downscale_in_infer', got '{}'", mode);
  Tensor result = dropout(x, p, {training, axes, mode == "upscale_in_train"});
  if (!inplace || result.is_same(x)) return result;
  return x.copy_(result);
}

const Exports kExports{
    {"dropout", &dropout_by_mode,
     "x, p=0.5, axis=None, training=True, inplace=False, mode='upscale_in_train', name=None",
     kFunctional,
     "Zeroes each element with probability `p`, if `training`.\n\n"
     "With `axis`, draws differ only along those axes. The mode 'upscale_in_train' divides the\n"
     "survivors by 1 - p; 'downscale_in_infer' instead multiplies by 1 - p when not training."},
};

}  // namespace
}  // namespace oarlock
