#include "oarlock/ops/channels.h"

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/pool.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/nn/arguments.h"
#include "ops/nn/widened.h"
#include "ops/nn/window.h"

namespace oarlock {
namespace {

const OpDef kLocalResponseNorm = composite("local_response_norm", {.aliases = "lrn"});

// Whether images have their channels last.
bool check_images(std::string_view op, const Tensor& x, const DataFormat& data_format) {
  check(x.ndim() == 4, op, "x {} must have 4 axes", x.shape());
  return is_channels_last(op, data_format, formats_for(2));
}

void check_groups(std::string_view op, int64_t channels, int64_t groups) {
  check(groups > 0 && channels % groups == 0, op, "groups={} must divide the {} channels", groups,
        channels);
}

// [all before `axis`, the axis, all after it]
Shape around(const Tensor& x, int axis) {
  return {product(x.shape(), 0, axis), x.shape(axis), product(x.shape(), axis + 1, x.ndim())};
}

Tensor interleave(const Tensor& x, int axis, int64_t groups) {
  const Shape sizes = around(x, axis);
  const Tensor runs = reshape_exactly(x, {sizes[0], groups, sizes[1] / groups, sizes[2]});
  return reshape_exactly(swapaxes(runs, 1, 2).clone(), x.shape());
}

// `clips` is [clips, frames, ...]. Each frame gets the values of the one `distance` before it.
Tensor delayed(const Tensor& clips, int64_t distance) {
  Dims widths(clips.ndim(), 0);
  widths[1] = 1;
  return narrow(pad(clips, widths, widths), 1, 1 - distance, clips.shape(1));
}

const Exports kVisionExports{
    "nn.functional.vision",
    {
        {"channel_shuffle",
         +[](const Tensor& x, int64_t groups, std::string_view data_format) {
           return channel_shuffle(x, groups, DataFormat(data_format));
         },
         "x|input, groups, data_format='NCHW', name=None", kFunction,
         "Cuts the channels of images into `groups` runs, and interleaves those."},
    },
};

const Exports kExtensionExports{
    "nn.functional.extension",
    {
        {"temporal_shift",
         +[](const Tensor& x, int64_t frames, double ratio, std::string_view data_format) {
           return temporal_shift(x, frames, ratio, DataFormat(data_format));
         },
         "x, seg_num, shift_ratio=0.25, name=None, data_format='NCHW'", kFunction,
         "Exchanges channels between the frames of clips of `seg_num` images.\n\n"
         "The first `shift_ratio` of the channels come from the frame before, and as many from the "
         "frame after. Past the ends of a clip are zeros."},
    },
};

const Exports kActivationExports{
    "nn.functional.activation",
    {
        {"maxout", &maxout, "x, groups, axis=1, name=None", kFunction,
         "The maximum of each run of `groups` channels of images, along `axis`: 1 or the last."},
    },
};

const Exports kNormExports{
    "nn.functional.norm",
    {
        {"local_response_norm",
         +[](const Tensor& x, int64_t size, double alpha, double beta, double k,
             std::string_view data_format) {
           return local_response_norm(x, size, alpha, beta, k, DataFormat(data_format));
         },
         "x|input, size, alpha=0.0001, beta=0.75, k=1.0, data_format='NCHW', name=None", kFunction,
         "x / (k + alpha * m) ** beta, where m is the mean square of `size` neighbouring "
         "channels.\n\n"
         "Channels past the ends count as zeros. An even window has one more before than after."},
    },
};

}  // namespace

Tensor channel_shuffle(const Tensor& x, int64_t groups, const DataFormat& data_format) {
  const bool channels_last = check_images("channel_shuffle", x, data_format);
  check_groups("channel_shuffle", x.shape(channels_last ? 3 : 1), groups);
  return interleave(x, channels_last ? 3 : 1, groups);
}

Tensor temporal_shift(const Tensor& x, int64_t frames, double ratio,
                      const DataFormat& data_format) {
  constexpr std::string_view kOp = "temporal_shift";
  const int axis = check_images(kOp, x, data_format) ? 4 : 2;
  check(frames > 0 && x.shape(0) % frames == 0, kOp, "seg_num={} must divide the {} images", frames,
        x.shape(0));
  check(ratio >= 0 && ratio <= 0.5, kOp, "shift_ratio must lie in [0, 0.5], got {}", ratio);
  const Tensor clips =
      reshape_exactly(x, {x.shape(0) / frames, frames, x.shape(1), x.shape(2), x.shape(3)});
  const int64_t channels = clips.shape(axis);
  // In float32, so that a share such as 0.3 of 10 channels is cut where Paddle cuts it.
  const float share = static_cast<float>(channels) * static_cast<float>(ratio);
  const auto first = static_cast<int64_t>(share);
  const auto second = std::min(static_cast<int64_t>(2 * share), channels);
  const std::vector<Tensor> parts =
      split_sections(clips, {first, second - first, channels - second}, axis);
  return reshape_exactly(concat({delayed(parts[0], 1), delayed(parts[1], -1), parts[2]}, axis),
                         x.shape());
}

Tensor maxout(const Tensor& x, int64_t groups, int64_t axis) {
  check_floating(x, "maxout");
  check(x.ndim() == 4, "maxout", "x {} must have 4 axes", x.shape());
  check(axis == 1 || axis == 3 || axis == -1, "maxout", "axis must be 1, 3 or -1, got {}", axis);
  const int along = axis == 1 ? 1 : 3;
  check_groups("maxout", x.shape(along), groups);
  const Shape sizes = around(x, along);
  Shape shape = x.shape();
  shape[along] /= groups;
  return reshape_exactly(
      max_pool2d(reshape_exactly(x, {sizes[0], 1, sizes[1], sizes[2]}), {groups, 1}), shape);
}

Tensor local_response_norm(const Tensor& x, int64_t size, double alpha, double beta, double k,
                           const DataFormat& data_format) {
  constexpr std::string_view kOp = "local_response_norm";
  const bool channels_last = is_channels_last(kOp, data_format, kGroupNormFormats);
  check(x.ndim() >= 3, kOp, "x {} must have at least 3 axes", x.shape());
  check(size > 0, kOp, "size must be positive, got {}", size);
  const auto body = [&](const Tensor& x) {
    const Shape sizes = around(x, channels_last ? x.ndim() - 1 : 1);
    const Tensor squares = reshape_exactly(square(x), {sizes[0], 1, sizes[1], sizes[2]});
    const Tensor means =
        avg_pool2d(squares, {size, 1}, {.stride = 1, .padding = {size / 2, (size - 1) / 2, 0, 0}},
                   /*exclusive=*/false);
    return x * pow(reshape_exactly(means, x.shape()) * alpha + k, -beta);
  };
  return computed_wide(kLocalResponseNorm, body, x);
}

}  // namespace oarlock
